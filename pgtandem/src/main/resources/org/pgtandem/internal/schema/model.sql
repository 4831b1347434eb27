-- The objects with the given OIDs, and their parts. ModelReader reads the rows, and Property explains the keys.
--
-- A property that is null or false is left out. "tokens" has the token of each property whose text contains the names of
-- other objects. "also" is a second catalog row that has dependencies or a comment of the object. Catalogs are named by
-- their OIDs, which never change: 826 pg_default_acl, 1247 pg_type, 1255 pg_proc, 1259 pg_class, 2604 pg_attrdef,
-- 2606 pg_constraint, 2608 pg_depend, 2611 pg_inherits, 2615 pg_namespace, 2618 pg_rewrite, 2620 pg_trigger,
-- 3079 pg_extension, 3256 pg_policy, 3381 pg_statistic_ext and 3501 pg_enum.
WITH wanted AS (SELECT unnest(?::oid[]) AS oid
), relations AS (SELECT c.* FROM pg_class c JOIN wanted USING (oid) WHERE relkind IN ('r', 'p', 'v', 'm', 'S', 'c')
), described (root_catalog, root, catalog, oid, number, parent, kind, namespace, name, owner, acl, options, properties, tokens, also_catalog, also, needs) AS (
    SELECT 1259::oid, r.oid, 1259::oid, r.oid, 0::int8, NULL::text,
        CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED_VIEW' WHEN 'S' THEN 'SEQUENCE' WHEN 'c' THEN 'COMPOSITE' ELSE 'TABLE' END,
        relnamespace, relname::text, relowner,
        CASE relkind WHEN 'c' THEN (SELECT coalesce(typacl, acldefault('T', typowner)) FROM pg_type WHERE oid = reltype) ELSE relacl END,
        reloptions || ARRAY(SELECT 'toast.' || unnest(reloptions) FROM pg_class WHERE oid = r.reltoastrelid),
        jsonb_build_object(
            'definition', CASE WHEN rule.oid IS NOT NULL THEN pg_get_viewdef(r.oid) ELSE (
                SELECT format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %sCYCLE',
                    seqincrement, seqmin, seqmax, seqstart, seqcache, CASE WHEN NOT seqcycle THEN 'NO ' END)
                FROM pg_sequence WHERE seqrelid = r.oid) END,
            'type', (SELECT seqtypid::regtype FROM pg_sequence WHERE seqrelid = r.oid),
            'partition key', pg_get_partkeydef(r.oid), 'unlogged', relpersistence = 'u' AND relkind <> 'p',
            'access method', (SELECT amname FROM pg_am WHERE oid = relam AND amname <> 'heap'),
            'row security', relrowsecurity, 'forced row security', relforcerowsecurity,
            'replica identity', CASE WHEN relkind IN ('r', 'p') THEN CASE relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' WHEN 'i' THEN 'INDEX' END END,
            'last column', CASE WHEN relkind IN ('r', 'p') THEN relnatts END,
            'identity', CASE attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END,
            'of table', attrelid::regclass, 'of column', attname),
        jsonb_build_object('definition', md5(ev_action::text), 'partition key', '', 'of table', '', 'of column', ''),
        CASE relkind WHEN 'c' THEN 1247 ELSE 2618 END::oid, CASE relkind WHEN 'c' THEN reltype ELSE rule.oid END, NULL::text[]
    FROM relations r LEFT JOIN pg_rewrite rule ON ev_class = r.oid AND rulename = '_RETURN' LEFT JOIN LATERAL (
        SELECT attrelid, attname, attidentity FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
        WHERE relkind = 'S' AND classid = 1259 AND objid = r.oid AND refclassid = 1259 AND deptype = 'i') identity_column ON true

    UNION ALL SELECT 1259, r.oid, 1259, r.oid, attnum, '1259/' || r.oid || '/0', 'COLUMN', 0, attname, 0, attacl, attoptions,
        jsonb_build_object(
            'type', format_type(atttypid, atttypmod), 'collation', nullif(attcollation, typcollation)::regcollation,
            'not null', CASE WHEN attnotnull THEN CASE WHEN k.convalidated IS FALSE THEN 'NOT VALID' ELSE '' END END, 'not null name', conname,
            'not null local', conislocal AND coninhcount > 0,
            'generated', CASE attgenerated WHEN 's' THEN 'STORED' WHEN 'v' THEN 'VIRTUAL' END,
            'definition', CASE WHEN d.oid IS NOT NULL THEN pg_get_expr(adbin, adrelid) END,
            'missing value', CASE WHEN atthasmissing THEN attmissingval::text END,
            'statistics', nullif(attstattarget, -1),
            'storage', CASE nullif(attstorage, typstorage) WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END,
            'type storage', CASE nullif(typstorage, attstorage) WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END,
            'compression', CASE @COMPRESSION@ WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END,
            'inherited', attinhcount > 0, 'local', attislocal),
        jsonb_build_object('type', atttypid || ':' || atttypmod, 'collation', attcollation, 'definition', md5(adbin::text), 'missing value', ''),
        2604, d.oid, NULL
    FROM relations r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped AND relkind <> 'S'
        CROSS JOIN LATERAL (SELECT typcollation, typstorage FROM pg_type WHERE oid = atttypid OFFSET 0) t
        LEFT JOIN LATERAL (SELECT oid, adbin, adrelid FROM pg_attrdef WHERE adrelid = r.oid AND adnum = attnum AND attgenerated <> '' OFFSET 0) d ON true
        LEFT JOIN LATERAL (SELECT conname, convalidated, conislocal, coninhcount FROM pg_constraint WHERE conrelid = r.oid AND contype = 'n' AND conkey[1] = attnum LIMIT 1) k ON true

    UNION ALL SELECT 1259, adrelid, 2604, adrelid, adnum, '1259/' || adrelid || '/' || adnum, 'DEFAULT', 0, '', 0, NULL, NULL,
        jsonb_build_object('definition', pg_get_expr(adbin, adrelid)), jsonb_build_object('definition', md5(adbin::text)), 2604, d.oid, NULL
    FROM relations r JOIN pg_attrdef d ON adrelid = r.oid JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum AND attgenerated = ''

    UNION ALL SELECT 1259, inhrelid, 2611, inhrelid, inhparent::int8, '1259/' || inhrelid || '/0', 'INHERITANCE', 0,
        (row_number() OVER (PARTITION BY inhrelid ORDER BY inhseqno))::text, 0, NULL, NULL,
        jsonb_build_object('of table', inhparent::regclass, 'definition', pg_get_expr(relpartbound, 0)),
        jsonb_build_object('of table', '', 'definition', md5(relpartbound::text)), 0, 0, ARRAY['1259/' || inhparent || '/0']
    FROM relations r JOIN pg_inherits ON inhrelid = r.oid

    UNION ALL SELECT 1259, r.oid, 2608, r.oid, 0, '1259/' || r.oid || '/0', 'SEQUENCE_OWNERSHIP', 0, '', 0, NULL, NULL,
        jsonb_build_object('definition', attrelid::regclass || '.' || quote_ident(attname)), jsonb_build_object('definition', attrelid || '/' || attnum),
        0, 0, ARRAY['1259/' || attrelid || '/' || attnum]
    FROM relations r JOIN pg_depend ON relkind = 'S' AND classid = 1259 AND objid = r.oid AND refclassid = 1259 AND deptype = 'a'
        JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid

    -- An index whose concurrent build or drop is unfinished, or has failed, counts as absent.
    UNION ALL SELECT 1259, indrelid, 1259, indexrelid, 0, '1259/' || indrelid || '/0', 'INDEX', 0, i.relname, 0, NULL, i.reloptions,
        jsonb_build_object('definition', pg_get_indexdef(indexrelid), 'unique', indisunique OR indisexclusion, 'clustered', indisclustered,
            'replica identity', indisreplident AND r.relreplident = 'i', 'inherited', i.relispartition,
            'of constraint', EXISTS (SELECT FROM pg_constraint WHERE conrelid = indrelid AND conindid = indexrelid AND contype IN ('p', 'u', 'x'))),
        '{"definition": ""}', 0, 0, NULL
    FROM relations r JOIN pg_index ON indrelid = r.oid JOIN pg_class i ON i.oid = indexrelid WHERE indisvalid OR i.relkind = 'I'

    UNION ALL SELECT 1259, indrelid, 2611, indexrelid, 0, '1259/' || indexrelid || '/0', 'INDEX_ATTACHMENT', 0, '', 0, NULL, NULL,
        jsonb_build_object('definition', inhparent::regclass), jsonb_build_object('definition', inhparent), 0, 0, ARRAY['1259/' || inhparent || '/0']
    FROM relations r JOIN pg_index ON indrelid = r.oid JOIN pg_inherits ON inhrelid = indexrelid
    WHERE indisvalid OR r.relkind = 'p'

    -- A foreign key to a partitioned table has a further row for each partition of that table, which is left out.
    UNION ALL SELECT catalog, root, 2606, c.oid, 0, catalog || '/' || root || '/0', 'CONSTRAINT', 0, conname, 0, NULL, NULL,
        jsonb_build_object('definition', regexp_replace(pg_get_constraintdef(c.oid), ' NOT VALID$', ''), 'type', contype,
            'not valid', NOT convalidated AND to_jsonb(c) ->> 'conenforced' IS DISTINCT FROM 'false',
            'inherited', coninhcount > 0 OR conparentid <> 0, 'local', conislocal),
        jsonb_build_object('definition', concat(condeferrable, condeferred, to_jsonb(c) ->> 'conenforced')), 0, 0, NULL
    FROM wanted, LATERAL (
        SELECT 1259, conrelid, oid FROM pg_constraint WHERE conrelid = wanted.oid
        UNION ALL SELECT 1247, contypid, oid FROM pg_constraint WHERE contypid = wanted.oid) found (catalog, root, id)
        JOIN pg_constraint c ON c.oid = id
    WHERE contype NOT IN ('n', 't') AND (catalog = 1247 OR root IN (SELECT oid FROM relations))
        AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = c.conparentid AND p.conrelid = c.conrelid)

    UNION ALL SELECT 1259, tgrelid, 2620, t.oid, 0, '1259/' || tgrelid || '/0', 'TRIGGER', 0, tgname, 0, NULL, NULL,
        jsonb_build_object('definition', pg_get_triggerdef(t.oid), 'state', nullif(tgenabled, 'O'), 'inherited', tgparentid <> 0),
        jsonb_build_object('definition', md5(concat_ws(' ', tgfoid, tgtype, tgargs, tgattr, tgqual, tgoldtable, tgnewtable))), 0, 0, NULL
    FROM relations r JOIN pg_trigger t ON tgrelid = r.oid
    WHERE (NOT tgisinternal OR tgparentid <> 0 AND tgconstrindid = 0) AND tgname !~ '^pgtandem_fence'

    UNION ALL SELECT 1259, ev_class, 2618, w.oid, 0, '1259/' || ev_class || '/0', 'RULE', 0, rulename, 0, NULL, NULL,
        jsonb_build_object('definition', pg_get_ruledef(w.oid), 'state', nullif(ev_enabled, 'O')),
        jsonb_build_object('definition', md5(concat(ev_type, is_instead, ev_qual, ev_action))), 0, 0, NULL
    FROM relations r JOIN pg_rewrite w ON ev_class = r.oid WHERE rulename <> '_RETURN'

    UNION ALL SELECT 1259, polrelid, 3256, p.oid, 0, '1259/' || polrelid || '/0', 'POLICY', 0, polname, 0, NULL, NULL,
        jsonb_build_object('definition', concat_ws(' ', CASE WHEN NOT polpermissive THEN 'AS RESTRICTIVE' END,
            'FOR', CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
            'TO', (SELECT string_agg(CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END, ', ') FROM unnest(polroles) role),
            'USING (' || pg_get_expr(polqual, polrelid) || ')', 'WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')'),
            'roles', ARRAY(SELECT pg_get_userbyid(role) FROM unnest(polroles) role WHERE role <> 0)::text),
        jsonb_build_object('definition', md5(concat(polroles, polqual, ' ', polwithcheck)), 'roles', ''), 0, 0, NULL
    FROM relations r JOIN pg_policy p ON polrelid = r.oid

    UNION ALL SELECT 1247, t.oid, 1247, t.oid, 0, NULL, CASE typtype WHEN 'd' THEN 'DOMAIN' WHEN 'e' THEN 'ENUM' ELSE 'RANGE' END,
        typnamespace, typname, typowner, coalesce(typacl, acldefault('T', typowner)), NULL,
        jsonb_build_object('type', format_type(nullif(typbasetype, 0), typtypmod), 'not null', CASE WHEN typnotnull THEN '' END,
            'collation', (SELECT nullif(t.typcollation, typcollation)::regcollation FROM pg_type WHERE oid = t.typbasetype)),
        '{"type": "", "collation": ""}', 0, 0, NULL
    FROM pg_type t JOIN wanted USING (oid) WHERE typtype IN ('d', 'e', 'r')

    UNION ALL SELECT 1247, oid, 2604, oid, 0, '1247/' || oid || '/0', 'DEFAULT', 0, '', 0, NULL, NULL,
        jsonb_build_object('definition', pg_get_expr(typdefaultbin, 0)), jsonb_build_object('definition', md5(typdefaultbin::text)), 1247, oid, NULL
    FROM pg_type JOIN wanted USING (oid) WHERE typtype = 'd' AND typdefaultbin IS NOT NULL

    UNION ALL SELECT 1247, enumtypid, 3501, e.oid, 0, '1247/' || enumtypid || '/0', 'LABEL', 0, enumlabel, 0, NULL, NULL,
        jsonb_build_object('position', enumsortorder), '{"position": ""}', 0, 0, NULL
    FROM pg_enum e JOIN wanted ON wanted.oid = enumtypid

    UNION ALL SELECT 1255, oid, 1255, oid, 0, NULL, 'ROUTINE', pronamespace, proname, proowner, coalesce(proacl, acldefault('f', proowner)), NULL,
        jsonb_build_object('definition', CASE WHEN prokind <> 'a' THEN pg_get_functiondef(oid) END, 'arguments', oidvectortypes(proargtypes)),
        jsonb_build_object('definition', md5((to_jsonb(p) - '{proname, pronamespace, proowner, proacl}'::text[])::text), 'arguments', ''), 0, 0, NULL
    FROM pg_proc p JOIN wanted USING (oid)

    UNION ALL SELECT 2615, oid, 2615, oid, 0, NULL, 'SCHEMA', 0, nspname, nspowner, nspacl, NULL, '{}', '{}', 0, 0, NULL
    FROM pg_namespace JOIN wanted USING (oid)

    UNION ALL SELECT 3079, oid, 3079, oid, 0, NULL, 'EXTENSION', extnamespace, extname, 0, NULL, NULL, jsonb_build_object('version', extversion), '{}', 0, 0, NULL
    FROM pg_extension JOIN wanted USING (oid)

    UNION ALL SELECT 826, oid, 826, oid, 0, NULL, 'DEFAULT_PRIVILEGES', 0, '', 0, ARRAY(SELECT item FROM unnest(defaclacl) item
            WHERE (SELECT bool_and(grantee <> defaclrole) FROM aclexplode(ARRAY[item]))), NULL,
        jsonb_build_object('definition', 'FOR ROLE ' || defaclrole::regrole || coalesce(' IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace, ''),
            'type', CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS' WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS' ELSE 'LARGE OBJECTS' END,
            'local', defaclnamespace <> 0, 'roles', ARRAY[pg_get_userbyid(defaclrole)]::text),
        '{"definition": "", "roles": ""}', 0, 0, NULL
    FROM pg_default_acl JOIN wanted USING (oid)

    UNION ALL SELECT catalog, oid, catalog, oid, 0, NULL, 'OTHER', 0, identity, coalesce((SELECT oid FROM pg_roles WHERE rolname = owner), 0), NULL, NULL,
        jsonb_build_object('type', type, 'definition', CASE catalog WHEN 3381 THEN pg_get_statisticsobjdef(oid) END), '{"definition": ""}', 0, 0, NULL
    FROM unnest(?::oid[], ?::oid[], ?::name[]) others (catalog, oid, owner), pg_identify_object(catalog, oid, 0)
)
SELECT root_catalog, root, catalog || '/' || oid || '/' || number, parent, kind,
    coalesce((SELECT nspname FROM pg_namespace WHERE oid = namespace), ''), name, keys, texts, listed_tokens, needs || ARRAY(
        -- An array type stands for its element, a row type for its relation, and an extension's member for the extension.
        SELECT coalesce((SELECT '3079/' || e.refobjid || '/0' FROM pg_depend e WHERE e.classid = used.catalog AND e.objid = used.oid AND e.deptype = 'e' LIMIT 1),
            used.catalog || '/' || used.oid || '/' || refobjsubid)
        FROM (SELECT * FROM pg_depend WHERE classid = described.catalog AND objid = described.oid AND objsubid = number AND classid NOT IN (2604, 2608, 2611)
            UNION ALL SELECT * FROM pg_depend WHERE classid = also_catalog AND objid = also) d
            LEFT JOIN LATERAL (
                SELECT e.oid, e.typrelid FROM pg_type t JOIN pg_type e ON e.oid = CASE t.typlen WHEN -1 THEN coalesce(nullif(t.typelem, 0), t.oid) ELSE t.oid END
                WHERE refclassid = 1247 AND t.oid = refobjid OFFSET 0) base ON true,
            LATERAL (SELECT CASE WHEN typrelid <> 0 THEN 1259::oid ELSE refclassid END, coalesce(nullif(typrelid, 0), base.oid, refobjid)) used (catalog, oid)
        -- The parts INHERITANCE and SEQUENCE_OWNERSHIP stand for these dependencies.
        WHERE (refobjid >= 16384 OR refclassid = 2615)
            AND NOT (refclassid = 1259 AND (kind = 'SEQUENCE' AND deptype = 'a' OR kind = 'TABLE' AND refobjid <> described.oid)))
FROM described, LATERAL (
    SELECT array_agg(key), array_agg(value), array_agg(coalesce(tokens ->> key, value)) FROM (
        SELECT key, value FROM jsonb_each_text(properties) WHERE properties -> key NOT IN ('null', 'false')
        UNION ALL SELECT 'owner', pg_get_userbyid(owner) WHERE owner <> 0
        UNION ALL SELECT 'comment', description FROM pg_description
        WHERE classoid = CASE kind WHEN 'COMPOSITE' THEN also_catalog ELSE catalog END AND objoid = CASE kind WHEN 'COMPOSITE' THEN also ELSE oid END
            AND objsubid = number AND kind <> 'EXTENSION'
        UNION ALL SELECT 'option ' || option_name, option_value FROM pg_options_to_table(nullif(options, '{}'))
        UNION ALL SELECT 'withheld ' || privilege_type, ''
        FROM aclexplode(CASE WHEN acl IS NOT NULL AND kind IN ('TABLE', 'VIEW', 'MATERIALIZED_VIEW') THEN acldefault('r', owner) END) usual
        WHERE NOT EXISTS (SELECT FROM aclexplode(nullif(acl, '{}')) held WHERE held.grantee = owner AND held.privilege_type = usual.privilege_type)
        UNION ALL SELECT 'grant ' || privilege_type || ' ' || CASE grantee WHEN 0 THEN '' ELSE pg_get_userbyid(grantee) END,
            CASE WHEN bool_or(is_grantable) THEN 'WITH GRANT OPTION' ELSE '' END
        FROM aclexplode(nullif(acl, '{}')) WHERE grantee = 0 OR grantee <> owner GROUP BY 1) listed) lists (keys, texts, listed_tokens)
