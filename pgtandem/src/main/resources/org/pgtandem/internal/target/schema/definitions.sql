-- The properties of some objects and of their parts. A property that is null or false is left out.
WITH wanted AS (SELECT unnest(?::oid[]) AS oid), relations AS (SELECT * FROM pg_class JOIN wanted USING (oid)
), constraints AS (
    SELECT c.tableoid, c.*, jsonb_build_object('definition', CASE contype WHEN 'c' THEN regexp_replace(worded, ' NOT VALID$', '') ELSE worded END,
        'not valid', contype = 'c' AND worded LIKE '% NOT VALID') AS properties
    FROM pg_constraint c, LATERAL (SELECT @CONSTRAINT_DEFINITION@ OFFSET 0) printed (worded)
    WHERE greatest(conrelid, contypid) IN (TABLE wanted)
), described (object_catalog, object, catalog, oid, number, owner, acl, properties) AS (
    SELECT 'pg_class'::regclass::oid, oid, 'pg_class'::regclass::oid, oid, 0, relowner, relacl, jsonb_build_object(
        'row security', relrowsecurity, 'forced row security', relforcerowsecurity, 'unlogged', relkind = 'r' AND relpersistence = 'u',
        'definition', CASE relkind WHEN 'v' THEN pg_get_viewdef(oid) WHEN 'm' THEN pg_get_viewdef(oid) WHEN 'p' THEN pg_get_partkeydef(oid) END,
        'parents', (SELECT string_agg(inhparent::regclass::text, ', ' ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = r.oid),
        'pending detach', (SELECT bool_or(to_jsonb(i) @> '{"inhdetachpending": true}') FROM pg_inherits i WHERE inhrelid = r.oid),
        'partition bound', pg_get_expr(relpartbound, 0),
        'clustered on', (SELECT quote_ident(relname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid WHERE indrelid = r.oid AND indisclustered),
        'increment', (SELECT seqincrement FROM pg_sequence WHERE seqrelid = r.oid),
        'bounds', (SELECT seqmin || ' to ' || seqmax FROM pg_sequence WHERE seqrelid = r.oid),
        'cycle', (SELECT seqcycle FROM pg_sequence WHERE seqrelid = r.oid),
        'server and options', (SELECT '#' || md5(concat(srvname, ftoptions)) FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver WHERE ftrelid = r.oid))
        || coalesce((SELECT jsonb_object_agg('option ' || option_name, option_value) FROM pg_options_to_table(reloptions)), '{}')
    FROM relations r
    UNION ALL SELECT 'pg_class'::regclass, attrelid, 'pg_class'::regclass, attrelid, attnum, 0, attacl, jsonb_build_object(
        'type', format_type(atttypid, atttypmod), 'collation', nullif(nullif(attcollation, 0), 100)::regcollation, 'not null', attnotnull,
        -- From 17 a partition shows its parent's identity.
        'identity', CASE WHEN NOT relispartition THEN nullif(attidentity::text, '') END,
        'statistics target', nullif(attstattarget, -1),
        'generated', nullif(attgenerated::text, ''), 'default', pg_get_expr(adbin, adrelid))
    FROM relations r JOIN pg_attribute ON attrelid = r.oid LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE relkind IN ('r', 'p', 'c', 'v', 'm', 'f') AND attnum > 0 AND NOT attisdropped
    UNION ALL SELECT 'pg_class'::regclass, indrelid, 'pg_class'::regclass, indexrelid, 0, 0, NULL,
        jsonb_build_object('definition', pg_get_indexdef(indexrelid), 'invalid', NOT indisvalid)
    FROM pg_index JOIN wanted ON wanted.oid = indrelid
    UNION ALL SELECT 'pg_class'::regclass, conrelid, c.tableoid, c.oid, 0, 0, NULL, properties
    FROM constraints c WHERE conrelid <> 0 AND contype NOT IN ('n', 't') AND conparentid = 0
    UNION ALL SELECT 'pg_type'::regclass, contypid, c.tableoid, c.oid, 0, 0, NULL, properties
    FROM constraints c WHERE contypid <> 0 AND contype <> 'n'
    UNION ALL SELECT 'pg_class'::regclass, tgrelid, t.tableoid, t.oid, 0, 0, NULL, jsonb_build_object('definition', pg_get_triggerdef(t.oid),
        'state', CASE @TRIGGER_MODE@ WHEN 'D' THEN 'disabled' WHEN 'A' THEN 'always' WHEN 'R' THEN 'replica' ELSE 'enabled' END)
    FROM pg_trigger t JOIN wanted ON wanted.oid = tgrelid WHERE NOT tgisinternal AND tgname !~ '^pgtandem_fence' AND tgparentid = 0
    UNION ALL SELECT 'pg_class'::regclass, ev_class, w.tableoid, w.oid, 0, 0, NULL, jsonb_build_object('definition', pg_get_ruledef(w.oid),
        'state', CASE @RULE_MODE@ WHEN 'D' THEN 'disabled' WHEN 'A' THEN 'always' WHEN 'R' THEN 'replica' ELSE 'enabled' END)
    FROM pg_rewrite w JOIN wanted ON wanted.oid = ev_class WHERE rulename <> '_RETURN'
    UNION ALL SELECT 'pg_class'::regclass, polrelid, p.tableoid, p.oid, 0, 0, NULL, jsonb_build_object(
        'command', polcmd, 'restrictive', NOT polpermissive,
        'roles', (SELECT string_agg(role::text, ', ' ORDER BY role::text COLLATE "C") FROM unnest(polroles::regrole[]) role),
        'definition', concat('USING ', pg_get_expr(polqual, polrelid), ' WITH CHECK ', pg_get_expr(polwithcheck, polrelid)))
    FROM pg_policy p JOIN wanted ON wanted.oid = polrelid
    UNION ALL SELECT catalog, oid, catalog, oid, 0, owner, acl, properties FROM (
        SELECT tableoid, oid, proowner, coalesce(proacl, acldefault('f', proowner)), jsonb_build_object('definition', CASE prokind
            WHEN 'a' THEN (SELECT concat_ws(' ', aggtransfn, aggfinalfn, aggcombinefn, aggtranstype::regtype, agginitval) FROM pg_aggregate WHERE aggfnoid::oid = pg_proc.oid)
            -- From 14 a procedure's arguments say IN.
            ELSE regexp_replace(pg_get_functiondef(oid), '([(,] ?)IN ', '\1', 'g') END)
        FROM pg_proc WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, typowner, coalesce(typacl, acldefault('T', typowner)), jsonb_build_object(
            'base type', format_type(nullif(typbasetype, 0), typtypmod), 'not null', @DOMAIN_NOT_NULL@, 'default', pg_get_expr(typdefaultbin, 0),
            'labels', (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid))
        FROM pg_type t WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, nspowner, nspacl, '{}' FROM pg_namespace WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, 0, NULL, jsonb_build_object('event', concat(evtevent, evttags), 'function', evtfoid::regprocedure,
            'state', CASE evtenabled WHEN 'D' THEN 'disabled' WHEN 'A' THEN 'always' WHEN 'R' THEN 'replica' ELSE 'enabled' END)
        FROM pg_event_trigger WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, 0, NULL, jsonb_build_object('version', extversion, 'schema', extnamespace::regnamespace)
        FROM pg_extension WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, 0, defaclacl, '{}' FROM pg_default_acl WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, stxowner, NULL, jsonb_build_object('definition', pg_get_statisticsobjdef(oid)) FROM pg_statistic_ext WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, oprowner, NULL, jsonb_build_object('functions', concat_ws(' ', oprcode, oprrest, oprjoin),
            'commutator and negator', concat_ws(' ', oprcom::regoperator, oprnegate::regoperator), 'merges', oprcanmerge, 'hashes', oprcanhash)
        FROM pg_operator WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, 0, NULL, jsonb_build_object('function', castfunc::regprocedure, 'context', castcontext, 'method', castmethod)
        FROM pg_cast WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, collowner, NULL, jsonb_build_object('provider', collprovider, 'nondeterministic', NOT collisdeterministic)
        FROM pg_collation WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, cfgowner, NULL, jsonb_build_object('mapping', (
            SELECT string_agg(maptokentype || ' ' || mapdict::regdictionary, ', ' ORDER BY maptokentype, mapseqno) FROM pg_ts_config_map WHERE mapcfg = oid))
        FROM pg_ts_config WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, dictowner, NULL, jsonb_build_object('options', dictinitoption) FROM pg_ts_dict WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, opcowner, NULL, '{}' FROM pg_opclass WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, conowner, NULL, '{}' FROM pg_conversion WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, fdwowner, fdwacl, jsonb_build_object('handler', fdwhandler) FROM pg_foreign_data_wrapper WHERE oid IN (TABLE wanted)
        UNION ALL SELECT tableoid, oid, srvowner, srvacl, jsonb_build_object('options', '#' || md5(srvoptions::text))
        FROM pg_foreign_server WHERE oid IN (TABLE wanted)) others (catalog, oid, owner, acl, properties)
)
SELECT object_catalog, object, catalog, oid, type, identity, names, settings,
    -- A query, or a function of the SQL standard's, which major versions word differently.
    type IN ('view', 'materialized view', 'rule') OR (
        SELECT text !~ '\nAS ' AND text ~* '\m(select|atomic|at time zone|current_\w+|session_user|localtime\w*)\M|(extract|date_part|substring|position|overlay|overlaps|trim|timezone|normalize)"?\('
        FROM concat(properties ->> 'definition', properties ->> 'default') text),
    type = 'table constraint' AND starts_with(properties ->> 'definition', 'FOREIGN KEY')
FROM described, pg_identify_object(catalog, oid, number), LATERAL (
    SELECT array_agg(name), array_agg(setting) FROM (
        -- Only some versions quote a new keyword. In a routine's body, we have quoted it in lower case.
        SELECT key, CASE WHEN type IN ('function', 'procedure') THEN regexp_replace(value, '"?\m@KEYWORDS@\M"?', '?', 'gi')
            ELSE regexp_replace(value, '"@KEYWORDS@"', '\1', 'g') END
        FROM jsonb_each_text(properties) WHERE properties -> key NOT IN ('null', 'false')
        UNION ALL SELECT 'owner', pg_get_userbyid(owner) WHERE owner <> 0
        UNION ALL SELECT 'comment', '#' || md5(description) FROM pg_description
        WHERE classoid = catalog AND objoid = oid AND objsubid = number AND type <> 'extension'
        UNION ALL SELECT privilege_type || ' for ' || CASE grantee WHEN 0 THEN 'PUBLIC' ELSE pg_get_userbyid(grantee) END,
            CASE WHEN bool_or(is_grantable) THEN 'granted with grant option' ELSE 'granted' END
        FROM aclexplode(acl) WHERE grantee <> owner GROUP BY 1) listed (name, setting)) lists (names, settings)
WHERE identity IS NOT NULL
