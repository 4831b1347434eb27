-- Each object's catalog, OID, identity, schema, extension and trait. The parameters match a provider's roles and extensions.
--
-- pg_identify_object names an object as it is now, whatever the snapshot, and on 13 fails for one that has gone. So the kinds
-- that migrations and applications create and drop all the time are named here, in its words.
WITH provider_roles AS (
    SELECT oid FROM pg_roles WHERE rolname ~ ?
), schemas AS (
    SELECT tableoid, oid, nspname FROM pg_namespace WHERE nspname !~ '^(pg_toast|pg_temp_|information_schema$)'
), relations AS NOT MATERIALIZED (
    SELECT c.tableoid, c.oid, relkind, nspname, format('%I.%I', nspname, relname) AS name
    FROM pg_class c JOIN schemas n ON n.oid = relnamespace WHERE c.oid >= 16384 AND nspname <> 'pgtandem'
), others (catalog, oid, namespace) AS (
    @OTHERS@
    UNION ALL SELECT 'pg_user_mapping'::regclass, umid, 0 FROM pg_user_mappings
), named (catalog, oid, identity, schema, trait) AS (
    SELECT tableoid, oid, format('schema %I', nspname), nspname, CASE nspname WHEN 'pgtandem' THEN 'OURS' END
    FROM schemas WHERE nspname <> 'pg_catalog'
    UNION ALL
    SELECT r.tableoid, r.oid, CASE relkind
            WHEN 'r' THEN 'table' WHEN 'p' THEN 'table' WHEN 'i' THEN 'index' WHEN 'I' THEN 'index' WHEN 'S' THEN 'sequence'
            WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' WHEN 'f' THEN 'foreign table'
            ELSE 'relation' END || ' ' || name, nspname,
        -- A partitioned index is not valid for as long as a partition lacks its own, and is carried all the same.
        CASE WHEN relkind = 'i' AND NOT indisvalid THEN 'INVALID' END
    FROM relations r LEFT JOIN pg_index ON indexrelid = r.oid WHERE relkind <> 'c'
    UNION ALL
    -- Only later versions list NOT NULL here, and they name a partition's share of its parent's key in different ways.
    SELECT c.tableoid, c.oid, format('table constraint %I on %s', conname, name), nspname, CASE contype WHEN 'f' THEN 'FOREIGN_KEY' END
    FROM pg_constraint c JOIN relations r ON r.oid = conrelid WHERE contype <> 'n' AND conparentid = 0
    UNION ALL
    SELECT c.tableoid, c.oid, format('domain constraint %I on %I.%I', conname, nspname, typname), nspname, NULL
    FROM pg_constraint c JOIN pg_type t ON t.oid = contypid JOIN schemas n ON n.oid = typnamespace WHERE contype <> 'n' AND c.oid >= 16384
    UNION ALL
    SELECT t.tableoid, t.oid, format('trigger %I on %s', tgname, name), nspname, CASE WHEN tgname ~ '^pgtandem_fence' THEN 'OURS' END
    FROM pg_trigger t JOIN relations r ON r.oid = tgrelid WHERE NOT tgisinternal AND tgparentid = 0
    UNION ALL
    SELECT w.tableoid, w.oid, format('rule %I on %s', rulename, name), nspname, NULL
    FROM pg_rewrite w JOIN relations r ON r.oid = ev_class WHERE ev_type <> '1'
    UNION ALL
    SELECT p.tableoid, p.oid, format('policy %I on %s', polname, name), nspname, NULL
    FROM pg_policy p JOIN relations r ON r.oid = polrelid
    UNION ALL
    SELECT tableoid, oid, format('extension %I', extname), '', CASE WHEN extname ~ ? THEN 'PROVIDERS' END FROM pg_extension
    UNION ALL
    -- On 13 only a superuser may read a subscription's OID.
    SELECT 'pg_subscription'::regclass, (row_number() OVER ())::oid, format('subscription %I', subname), '', 'PUBLISHING'
    FROM pg_subscription WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())
    UNION ALL
    SELECT catalog, o.oid,
        CASE WHEN type = 'type' AND (SELECT typtype = 'c' FROM pg_type t WHERE t.oid = o.oid) THEN 'composite type' ELSE type END || ' ' || identity,
        coalesce(nspname, ''), CASE
            WHEN type IN ('event trigger', 'publication') AND identity ~ '^pgtandem_' THEN 'OURS'
            WHEN type = 'publication' THEN 'PUBLISHING'
            WHEN type = 'collation' AND nspname = 'pg_catalog' THEN 'SYSTEM_COLLATION'
            WHEN type = 'user mapping' AND o.oid IN (SELECT umid FROM pg_user_mappings WHERE umuser IN (TABLE provider_roles)) THEN 'PROVIDERS'
            WHEN type = 'default acl' THEN (
                SELECT CASE WHEN defaclrole IN (TABLE provider_roles) OR (
                        SELECT bool_and(grantee IN (TABLE provider_roles)) FROM aclexplode(defaclacl)
                        WHERE grantee <> defaclrole AND (grantee <> 0 OR defaclnamespace <> 0))
                    THEN 'PROVIDERS' ELSE 'DEFAULT_PRIVILEGES' END
                FROM pg_default_acl d WHERE d.oid = o.oid)
            END
    FROM (
        SELECT catalog, others.oid, nspname FROM others LEFT JOIN schemas n ON n.oid = namespace
        WHERE (namespace = 0 OR nspname <> 'pgtandem')
            -- What the server makes for another object: a row, array or multirange type, a range's constructors.
            AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = others.oid AND deptype = 'i')
            -- An operator that another has only named as its commutator or negator.
            AND (catalog, others.oid) NOT IN (SELECT tableoid, oid FROM pg_operator WHERE oid >= 16384 AND oprcode = 0)
        OFFSET 0
    ) o, pg_identify_object(catalog, o.oid, 0)
    WHERE identity !~ '\mpg_temp(_\d+)*\.'
)
SELECT catalog, named.oid, identity, schema, coalesce(extname, ''),
    CASE WHEN extname IS NULL AND (schema = 'repack' OR starts_with(identity, 'trigger repack_trigger on '))
        AND EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_repack') THEN 'REPACK' ELSE coalesce(trait, 'NONE') END
FROM named
LEFT JOIN (pg_depend JOIN pg_extension e ON e.oid = refobjid AND deptype = 'e') ON classid = catalog AND objid = named.oid
ORDER BY identity COLLATE "C"
