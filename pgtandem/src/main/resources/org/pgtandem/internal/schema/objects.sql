-- The database's own objects, each with a version that changes whenever one of its catalog rows is written or deleted.
-- A relation's rows include those of its columns, indexes, constraints, triggers, rules and policies. This takes no lock.
WITH objects (catalog, oid, owner, written) AS (
    SELECT c.tableoid, c.oid, relowner, c.xmin FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S', 'c') AND @IS_USERS@
    UNION ALL SELECT * FROM (
        SELECT tableoid, oid, proowner, xmin FROM pg_proc WHERE oid >= 16384
        UNION ALL SELECT tableoid, oid, typowner, xmin FROM pg_type WHERE oid >= 16384 AND typtype IN ('d', 'e', 'r')
        UNION ALL SELECT tableoid, oid, nspowner, xmin FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$|pgtandem$)'
        UNION ALL SELECT tableoid, oid, 0, xmin FROM pg_event_trigger WHERE evtname !~ '^pgtandem'
        UNION ALL SELECT tableoid, oid, 0, xmin FROM pg_extension WHERE oid >= 16384 AND extname !~ @PROVIDERS_EXTENSIONS@
        UNION ALL SELECT tableoid, oid, 0, xmin FROM pg_default_acl WHERE pg_get_userbyid(defaclrole) !~ @PROVIDERS_ROLES@ AND (
            SELECT bool_and(grantee = defaclrole) OR bool_or(grantee <> defaclrole AND pg_get_userbyid(grantee) !~ @PROVIDERS_ROLES@)
            FROM aclexplode(defaclacl)) IS NOT FALSE
        UNION ALL SELECT tableoid, oid, stxowner, xmin FROM pg_statistic_ext
        UNION ALL SELECT tableoid, oid, oprowner, xmin FROM pg_operator WHERE oid >= 16384
        UNION ALL SELECT tableoid, oid, 0, xmin FROM pg_cast WHERE oid >= 16384
        UNION ALL SELECT tableoid, oid, collowner, xmin FROM pg_collation WHERE collnamespace <> 'pg_catalog'::regnamespace
        UNION ALL SELECT tableoid, oid, cfgowner, xmin FROM pg_ts_config WHERE oid >= 16384
        UNION ALL SELECT tableoid, oid, dictowner, xmin FROM pg_ts_dict WHERE oid >= 16384
        UNION ALL SELECT tableoid, oid, opcowner, xmin FROM pg_opclass WHERE oid >= 16384
        UNION ALL SELECT tableoid, oid, conowner, xmin FROM pg_conversion WHERE oid >= 16384
        UNION ALL SELECT tableoid, oid, fdwowner, xmin FROM pg_foreign_data_wrapper
        UNION ALL SELECT tableoid, oid, srvowner, xmin FROM pg_foreign_server) others (catalog, oid)
    WHERE NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = others.oid AND deptype IN ('e', 'i'))
), parts (catalog, oid, part_catalog, part, written) AS (
    SELECT catalog, oid, catalog, oid, written FROM objects
    UNION ALL SELECT 'pg_class'::regclass, indrelid, c.tableoid, c.oid, c.xmin FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE c.oid >= 16384
    UNION ALL SELECT CASE conrelid WHEN 0 THEN 'pg_type' ELSE 'pg_class' END::regclass, greatest(conrelid, contypid), tableoid, oid, xmin FROM pg_constraint
    UNION ALL SELECT 'pg_class'::regclass, tgrelid, tableoid, oid, xmin FROM pg_trigger WHERE NOT tgisinternal AND tgname !~ '^pgtandem_fence'
    UNION ALL SELECT 'pg_class'::regclass, ev_class, tableoid, oid, xmin FROM pg_rewrite
    UNION ALL SELECT 'pg_class'::regclass, polrelid, tableoid, oid, xmin FROM pg_policy
), versions (catalog, oid, version) AS (
    SELECT catalog, oid, count(*) || '/' || sum(written::text::int8) FROM (
        SELECT catalog, oid, written FROM parts
        UNION ALL SELECT catalog, oid, d.xmin FROM parts JOIN pg_description d ON classoid = part_catalog AND objoid = part
        UNION ALL SELECT 'pg_class'::regclass, attrelid, xmin FROM pg_attribute WHERE attrelid >= 16384 AND attnum > 0
        UNION ALL SELECT 'pg_class'::regclass, adrelid, xmin FROM pg_attrdef
        UNION ALL SELECT 'pg_class'::regclass, indrelid, xmin FROM pg_index WHERE indisvalid
        UNION ALL SELECT 'pg_class'::regclass, inhrelid, xmin FROM pg_inherits
        UNION ALL SELECT 'pg_class'::regclass, seqrelid, xmin FROM pg_sequence
        UNION ALL SELECT 'pg_class'::regclass, seqrelid, unnest(ARRAY[d.xmin, (SELECT xmin FROM pg_attribute WHERE attrelid = refobjid AND attnum = refobjsubid)])
        FROM pg_sequence JOIN pg_depend d ON classid = 'pg_class'::regclass AND objid = seqrelid AND refobjsubid > 0
        UNION ALL SELECT 'pg_class'::regclass, typrelid, unnest(t.xmin || ARRAY(SELECT xmin FROM pg_description WHERE objoid = t.oid AND classoid = t.tableoid))
        FROM objects JOIN pg_class c ON catalog = c.tableoid AND c.oid = objects.oid AND relkind = 'c' JOIN pg_type t ON t.oid = reltype
        UNION ALL SELECT 'pg_class'::regclass, ftrelid, xmin FROM pg_foreign_table
        UNION ALL SELECT 'pg_type'::regclass, enumtypid, xmin FROM pg_enum
        UNION ALL SELECT 'pg_proc'::regclass, aggfnoid::oid, xmin FROM pg_aggregate
        UNION ALL SELECT 'pg_ts_config'::regclass, mapcfg, xmin FROM pg_ts_config_map) catalog_rows
    GROUP BY 1, 2
)
SELECT catalog, oid, type, identity, coalesce('schema ' || schema, ''), CASE owner WHEN 0 THEN '' ELSE pg_get_userbyid(owner) END, version
FROM objects JOIN versions USING (catalog, oid), pg_identify_object(catalog, oid, 0)
WHERE coalesce(schema, '') !~ '^(pg_temp|pgtandem$)' AND identity IS NOT NULL
