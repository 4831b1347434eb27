-- Describes objects, in the columns that json.sql names. Property explains the keys of the properties.
--
-- There is a section for each catalog, which starts with a line that has the catalog's OID. A section describes the
-- objects of that catalog in the relation "wanted". Catalogs are named by their OIDs, which never change: 826
-- pg_default_acl, 1247 pg_type, 1249 pg_attribute, 1255 pg_proc, 1259 pg_class, 2604 pg_attrdef, 2606 pg_constraint,
-- 2608 pg_depend, 2610 pg_index, 2611 pg_inherits, 2615 pg_namespace, 2618 pg_rewrite, 2620 pg_trigger, 3079
-- pg_extension, 3256 pg_policy, 3381 pg_statistic_ext and 3501 pg_enum.
--
-- A property that is null or false is left out. "tokens" has the token of each property whose text contains the names of
-- other objects. "also" is a second catalog row that has dependencies or a comment of the object. A definition is printed
-- only on a condition, because the server prints from its newest catalog, and locks the relations that it names.

-- 1259
SELECT 1259, r.oid, 0, NULL,
    CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED_VIEW' WHEN 'S' THEN 'SEQUENCE' WHEN 'c' THEN 'COMPOSITE' ELSE 'TABLE' END,
    relnamespace, relname::text, relowner,
    CASE relkind WHEN 'c' THEN (SELECT coalesce(typacl, acldefault('T', typowner)) FROM pg_type WHERE oid = reltype) ELSE relacl END,
    reloptions || ARRAY(SELECT 'toast.' || unnest(reloptions) FROM pg_class WHERE oid = r.reltoastrelid),
    json_build_object(
        'definition', CASE WHEN relkind = 'S' THEN (
                SELECT format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %sCYCLE',
                    seqincrement, seqmin, seqmax, seqstart, seqcache, CASE WHEN NOT seqcycle THEN 'NO ' END)
                FROM pg_sequence WHERE seqrelid = r.oid)
            WHEN rule.oid IS NOT NULL AND @PRINTS@ AND (@PRINTS_OLDER@ OR age(rule.xmin) <= 0) THEN pg_get_viewdef(r.oid) END,
        'type', CASE relkind WHEN 'S' THEN (SELECT seqtypid::regtype FROM pg_sequence WHERE seqrelid = r.oid) END,
        'partition key', CASE WHEN relkind = 'p' AND @PRINTS@ THEN pg_get_partkeydef(r.oid) END,
        'unlogged', relpersistence = 'u' AND relkind <> 'p' OR NULL,
        'access method', CASE WHEN relam NOT IN (0, 2) THEN (SELECT amname FROM pg_am WHERE oid = relam) END,
        'row security', relrowsecurity OR NULL, 'forced row security', relforcerowsecurity OR NULL,
        -- A table that we have set to FULL is marked by a publication, whose name has the user's choice.
        'replica identity', CASE WHEN relkind IN ('r', 'p') THEN CASE relreplident WHEN 'n' THEN 'NOTHING' WHEN 'i' THEN 'INDEX' WHEN 'f' THEN (
            SELECT CASE WHEN bool_or(pubname ~ 'nothing$') THEN 'NOTHING' WHEN count(*) = 0 THEN 'FULL' END
            FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = r.oid AND pubname ~ '^pgtandem_[0-9a-f]+_was_') END END,
        'last column', CASE WHEN relkind IN ('r', 'p') THEN relnatts END,
        'identity', CASE attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END,
        'of table', attrelid::regclass, 'of column', attname, 'unknown', nullif(concat_ws(' ', nullif(reloftype, 0), nullif(reltablespace, 0)), '')),
    CASE WHEN rule.oid IS NOT NULL THEN json_build_object('definition', md5(ev_action::text)) WHEN relkind = 'p' THEN '{"partition key": ""}'
        WHEN attrelid IS NOT NULL THEN '{"of table": "", "of column": ""}' END,
    CASE relkind WHEN 'c' THEN 1247 ELSE 2618 END, CASE relkind WHEN 'c' THEN reltype ELSE rule.oid END, NULL
FROM @WANTED@ JOIN pg_class r USING (oid)
    LEFT JOIN LATERAL (SELECT oid, xmin, ev_action FROM pg_rewrite WHERE relkind IN ('v', 'm') AND ev_class = r.oid AND rulename = '_RETURN' OFFSET 0) rule ON true
    LEFT JOIN LATERAL (
        SELECT attrelid, attname, attidentity FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
        WHERE relkind = 'S' AND classid = 1259 AND objid = r.oid AND refclassid = 1259 AND deptype = 'i' OFFSET 0) identity_column ON true
WHERE relkind IN ('r', 'p', 'v', 'm', 'S', 'c')

UNION ALL SELECT 2611, inhrelid, inhparent::int8, '1259/' || inhrelid || '/0', 'INHERITANCE', 0,
    (row_number() OVER (PARTITION BY inhrelid ORDER BY inhseqno))::text, 0, NULL, NULL,
    json_build_object('of table', inhparent::regclass, 'definition', CASE WHEN @PRINTS@ THEN pg_get_expr(relpartbound, 0) END),
    json_build_object('of table', '', 'definition', md5(relpartbound::text)), 0, 0, ARRAY['1259/' || inhparent || '/0']
FROM @WANTED@ JOIN pg_inherits ON inhrelid = wanted.oid JOIN pg_class r ON r.oid = inhrelid WHERE relkind IN ('r', 'p')

UNION ALL SELECT 2608, seqrelid, 0, '1259/' || seqrelid || '/0', 'SEQUENCE_OWNERSHIP', 0, '', 0, NULL, NULL,
    json_build_object('definition', attrelid::regclass || '.' || quote_ident(attname)), json_build_object('definition', attrelid || '/' || attnum),
    0, 0, ARRAY['1259/' || attrelid || '/' || attnum]
FROM @WANTED@ JOIN pg_sequence ON seqrelid = wanted.oid, LATERAL (
    SELECT attrelid, attnum, attname FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
    WHERE classid = 1259 AND objid = seqrelid AND refclassid = 1259 AND deptype = 'a' OFFSET 0) owning

-- 1249
SELECT 1259, attrelid, attnum, '1259/' || attrelid || '/0', 'COLUMN', 0, attname::text, 0, attacl, attoptions,
    json_build_object(
        'type', format_type(atttypid, atttypmod), 'collation', nullif(attcollation, typcollation)::regcollation,
        'not null', CASE WHEN attnotnull THEN CASE WHEN k.convalidated IS FALSE THEN 'NOT VALID' ELSE '' END END, 'not null name', conname,
        'not null local', conislocal AND coninhcount > 0 OR NULL, 'not null inherited', coninhcount > 0 OR NULL,
        'unknown', connoinherit OR NULL,
        'generated', CASE attgenerated WHEN 's' THEN 'STORED' WHEN 'v' THEN 'VIRTUAL' END,
        'definition', CASE WHEN d.oid IS NOT NULL AND @PRINTS@ THEN pg_get_expr(adbin, adrelid) END,
        'missing value', CASE WHEN atthasmissing THEN CASE WHEN @PRINTS@ THEN attmissingval::text ELSE '' END END,
        'statistics', nullif(attstattarget, -1),
        'storage', CASE nullif(attstorage, typstorage) WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END,
        'type storage', CASE nullif(typstorage, attstorage) WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END,
        'compression', CASE @COMPRESSION@ WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END,
        'inherited', attinhcount > 0 OR NULL, 'local', attislocal OR NULL),
    json_build_object('type', atttypid || ':' || atttypmod, 'collation', nullif(attcollation, typcollation), 'definition', md5(adbin::text),
        'missing value', CASE WHEN atthasmissing THEN '' END),
    2604, d.oid, NULL
FROM @WANTED@ JOIN pg_attribute ON attrelid = wanted.oid AND attnum = number AND NOT attisdropped
    CROSS JOIN LATERAL (SELECT typcollation, typstorage FROM pg_type WHERE oid = atttypid OFFSET 0) t
    LEFT JOIN LATERAL (SELECT oid, adbin, adrelid FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum AND attgenerated <> '' OFFSET 0) d ON true
    LEFT JOIN LATERAL (SELECT * FROM pg_constraint WHERE attnotnull AND conrelid = attrelid AND contype = 'n' AND conkey[1] = attnum LIMIT 1) k ON true
WHERE (SELECT relkind FROM pg_class WHERE oid = attrelid) IN ('r', 'p', 'v', 'm', 'c')

UNION ALL SELECT 2604, adrelid, adnum, '1259/' || adrelid || '/' || adnum, 'DEFAULT', 0, '', 0, NULL, NULL,
    json_build_object('definition', CASE WHEN @PRINTS@ THEN pg_get_expr(adbin, adrelid) END), json_build_object('definition', md5(adbin::text)), 2604, d.oid, NULL
FROM @WANTED@ JOIN pg_attrdef d ON adrelid = wanted.oid AND adnum = number
WHERE (SELECT attgenerated FROM pg_attribute WHERE attrelid = adrelid AND attnum = adnum) = ''

-- 2610
-- An index whose concurrent build or drop is unfinished, or has failed, counts as absent.
SELECT 1259, indexrelid, 0, '1259/' || indrelid || '/0', 'INDEX', 0, i.relname::text, 0, NULL, i.reloptions,
    json_build_object('definition', CASE WHEN @PRINTS@ THEN pg_get_indexdef(indexrelid) END, 'unique', indisunique OR indisexclusion OR NULL,
        'clustered', indisclustered OR NULL, 'replica identity', indisreplident AND (SELECT relreplident FROM pg_class WHERE oid = indrelid) = 'i' OR NULL,
        'inherited', i.relispartition OR NULL, 'unknown', nullif(i.reltablespace, 0),
        'of constraint', (SELECT true FROM pg_constraint WHERE conrelid = indrelid AND conindid = indexrelid AND contype IN ('p', 'u', 'x') LIMIT 1)),
    '{"definition": ""}', 0, 0, NULL
FROM @WANTED@ JOIN pg_index ON indexrelid = wanted.oid JOIN pg_class i ON i.oid = indexrelid WHERE indisvalid OR i.relkind = 'I'

UNION ALL SELECT 2611, inhrelid, 0, '1259/' || inhrelid || '/0', 'INDEX_ATTACHMENT', 0, '', 0, NULL, NULL,
    json_build_object('definition', inhparent::regclass), json_build_object('definition', inhparent), 0, 0, ARRAY['1259/' || inhparent || '/0']
FROM @WANTED@ JOIN pg_inherits ON inhrelid = wanted.oid

-- 2606
-- A foreign key to a partitioned table has a further row for each partition of that table, which is left out.
SELECT 2606, c.oid, 0, CASE conrelid WHEN 0 THEN '1247/' || contypid ELSE '1259/' || conrelid END || '/0', 'CONSTRAINT', 0, conname::text, 0, NULL, NULL,
    json_build_object('definition', CASE WHEN @PRINTS@ THEN regexp_replace(pg_get_constraintdef(c.oid), ' NOT VALID$', '') END, 'type', contype,
        'not valid', NOT convalidated AND @ENFORCED@ OR NULL, 'inherited', coninhcount > 0 OR conparentid <> 0 OR NULL, 'local', conislocal OR NULL),
    json_build_object('definition', concat(condeferrable, condeferred, @ENFORCED@)), 0, 0, NULL
FROM @WANTED@ JOIN pg_constraint c USING (oid)
WHERE contype NOT IN ('n', 't') AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = c.conparentid AND p.conrelid = c.conrelid OFFSET 0)

-- 2620
SELECT 2620, t.oid, 0, '1259/' || tgrelid || '/0', 'TRIGGER', 0, tgname::text, 0, NULL, NULL,
    json_build_object('definition', CASE WHEN @PRINTS@ THEN pg_get_triggerdef(t.oid) END, 'state', nullif(tgenabled, 'O'), 'inherited', tgparentid <> 0 OR NULL),
    json_build_object('definition', md5(concat_ws(' ', tgfoid, tgtype, tgargs, tgattr, tgqual, tgoldtable, tgnewtable))), 0, 0, NULL
FROM @WANTED@ JOIN pg_trigger t USING (oid)
WHERE (NOT tgisinternal OR tgparentid <> 0 AND tgconstrindid = 0) AND tgname !~ '^pgtandem_fence'

-- 2618
SELECT 2618, w.oid, 0, '1259/' || ev_class || '/0', 'RULE', 0, rulename::text, 0, NULL, NULL,
    json_build_object('definition', CASE WHEN @PRINTS@ THEN pg_get_ruledef(w.oid) END, 'state', nullif(ev_enabled, 'O')),
    json_build_object('definition', md5(concat(ev_type, is_instead, ev_qual, ev_action))), 0, 0, NULL
FROM @WANTED@ JOIN pg_rewrite w USING (oid) WHERE rulename <> '_RETURN'

-- 3256
SELECT 3256, p.oid, 0, '1259/' || polrelid || '/0', 'POLICY', 0, polname::text, 0, NULL, NULL,
    json_build_object('definition', CASE WHEN @PRINTS@ THEN concat_ws(' ', CASE WHEN NOT polpermissive THEN 'AS RESTRICTIVE' END,
        'FOR', CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
        'TO', (SELECT string_agg(CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END, ', ') FROM unnest(polroles) role),
        'USING (' || pg_get_expr(polqual, polrelid) || ')', 'WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')') END,
        'roles', ARRAY(SELECT pg_get_userbyid(role) FROM unnest(polroles) role WHERE role <> 0)::text),
    json_build_object('definition', md5(concat(polroles, polqual, ' ', polwithcheck)), 'roles', ''), 0, 0, NULL
FROM @WANTED@ JOIN pg_policy p USING (oid)

-- 1247
SELECT 1247, t.oid, 0, NULL, CASE typtype WHEN 'd' THEN 'DOMAIN' WHEN 'e' THEN 'ENUM' ELSE 'RANGE' END,
    typnamespace, typname::text, typowner, coalesce(typacl, acldefault('T', typowner)), NULL,
    json_build_object('type', format_type(nullif(typbasetype, 0), typtypmod), 'not null', CASE WHEN typnotnull THEN '' END,
        'collation', (SELECT nullif(t.typcollation, typcollation)::regcollation FROM pg_type WHERE oid = t.typbasetype),
        'unknown', (SELECT min(conname::text) FROM pg_constraint WHERE contypid = t.oid AND contype = 'n' AND conname <> typname || '_not_null')),
    CASE typtype WHEN 'd' THEN json_build_object('type', '', 'collation', (SELECT '' FROM pg_type WHERE oid = t.typbasetype AND typcollation <> t.typcollation)) END,
    0, 0, NULL
FROM @WANTED@ JOIN pg_type t USING (oid) WHERE typtype IN ('d', 'e', 'r')

UNION ALL SELECT 2604, oid, 0, '1247/' || oid || '/0', 'DEFAULT', 0, '', 0, NULL, NULL,
    json_build_object('definition', CASE WHEN @PRINTS@ THEN pg_get_expr(typdefaultbin, 0) END), json_build_object('definition', md5(typdefaultbin::text)), 1247, oid, NULL
FROM @WANTED@ JOIN pg_type USING (oid) WHERE typtype = 'd' AND typdefaultbin IS NOT NULL

UNION ALL SELECT 3501, e.oid, 0, '1247/' || enumtypid || '/0', 'LABEL', 0, enumlabel::text, 0, NULL, NULL,
    json_build_object('position', enumsortorder), '{"position": ""}', 0, 0, NULL
FROM @WANTED@ JOIN pg_enum e ON enumtypid = wanted.oid

-- 1255
SELECT 1255, oid, 0, NULL, 'ROUTINE', pronamespace, proname::text, proowner, coalesce(proacl, acldefault('f', proowner)), NULL,
    json_build_object('definition', CASE WHEN prokind <> 'a' AND @PRINTS@ THEN pg_get_functiondef(oid) END, 'arguments', oidvectortypes(proargtypes)),
    json_build_object('definition', CASE WHEN prokind <> 'a' THEN md5((to_jsonb(p) - '{proname, pronamespace, proowner, proacl}'::text[])::text) END, 'arguments', ''),
    0, 0, NULL
FROM @WANTED@ JOIN pg_proc p USING (oid)

-- 2615
SELECT 2615, oid, 0, NULL, 'SCHEMA', 0, nspname::text, nspowner, nspacl, NULL, NULL, NULL, 0, 0, NULL FROM @WANTED@ JOIN pg_namespace USING (oid)

-- 3079
SELECT 3079, oid, 0, NULL, 'EXTENSION', extnamespace, extname::text, 0, NULL, NULL, json_build_object('version', extversion), NULL, 0, 0, NULL
FROM @WANTED@ JOIN pg_extension USING (oid)

-- 826
SELECT 826, oid, 0, NULL, 'DEFAULT_PRIVILEGES', 0, '', 0, ARRAY(SELECT item FROM unnest(defaclacl) item
        WHERE (SELECT bool_and(grantee <> defaclrole) FROM aclexplode(ARRAY[item]))), NULL,
    json_build_object('definition', 'FOR ROLE ' || defaclrole::regrole || coalesce(' IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace, ''),
        'type', CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS' WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS' ELSE 'LARGE OBJECTS' END,
        'local', defaclnamespace <> 0 OR NULL, 'roles', ARRAY[pg_get_userbyid(defaclrole)]::text),
    '{"definition": "", "roles": ""}', 0, 0, NULL
FROM @WANTED@ JOIN pg_default_acl USING (oid)

-- 0
-- The roots of all other kinds. They come with their owners, from the relation "others".
SELECT catalog, oid, 0, NULL, 'OTHER', 0, identity, coalesce((SELECT oid FROM pg_roles WHERE rolname = owner), 0), NULL, NULL,
    json_build_object('type', type, 'definition', CASE catalog WHEN 3381 THEN pg_get_statisticsobjdef(oid) END),
    CASE catalog WHEN 3381 THEN '{"definition": ""}'::json END, 0, 0, NULL
FROM others, pg_identify_object(catalog, oid, 0) WHERE identity IS NOT NULL
