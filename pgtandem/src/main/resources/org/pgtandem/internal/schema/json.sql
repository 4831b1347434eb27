-- Turns rows of model.sql into JSON, which ModelJson reads.
SELECT json_strip_nulls(json_build_object(
    'id', catalog || '/' || oid || '/' || number, 'parent', parent, 'kind', kind,
    'schema', CASE WHEN namespace <> 0 THEN (SELECT nspname FROM pg_namespace WHERE oid = namespace) END, 'name', name,
    'owner', CASE WHEN owner <> 0 THEN pg_get_userbyid(owner) END,
    'comment', (SELECT description FROM pg_description
        WHERE classoid = CASE kind WHEN 'COMPOSITE' THEN also_catalog ELSE catalog END AND objoid = CASE kind WHEN 'COMPOSITE' THEN also ELSE oid END
            AND objsubid = number::oid::int AND kind NOT IN ('EXTENSION', 'INHERITANCE')),
    'options', nullif(options, '{}'),
    'acl', CASE WHEN acl IS NOT NULL THEN ARRAY(
        SELECT ARRAY[CASE grantee WHEN 0 THEN '' ELSE pg_get_userbyid(grantee) END, privilege_type, is_grantable::text, pg_get_userbyid(grantor)]
        FROM aclexplode(nullif(acl, '{}'))) END,
    'grantor', CASE WHEN acl IS NOT NULL THEN pg_get_userbyid(nullif(CASE kind WHEN 'COLUMN' THEN (
        SELECT relowner FROM pg_class WHERE oid = described.oid) ELSE owner END, 0)) END,
    'usual', CASE WHEN acl IS NOT NULL AND owner <> 0 THEN ARRAY(
        SELECT privilege_type FROM aclexplode(acldefault(CASE WHEN kind IN ('TABLE', 'VIEW', 'MATERIALIZED_VIEW') THEN 'r'
            WHEN kind = 'SEQUENCE' THEN 's' WHEN kind = 'ROUTINE' THEN 'f' WHEN kind = 'SCHEMA' THEN 'n' ELSE 'T' END::"char", owner))
        WHERE grantee = owner) END,
    'properties', properties, 'tokens', tokens,
    'needs', coalesce(needs, nullif(ARRAY(
        -- An array type stands for its element, a row type for its relation, and an extension's member for the extension.
        SELECT coalesce((SELECT '3079/' || e.refobjid || '/0' FROM pg_depend e WHERE e.classid = used.catalog AND e.objid = used.oid AND e.deptype = 'e' LIMIT 1),
            used.catalog || '/' || used.oid || '/' || refobjsubid)
        FROM (SELECT * FROM pg_depend WHERE classid = described.catalog AND objid = described.oid AND objsubid = number AND described.catalog <> 2604
            UNION ALL SELECT * FROM pg_depend WHERE classid = also_catalog AND objid = also) d
            LEFT JOIN LATERAL (
                SELECT e.oid, e.typrelid FROM pg_type t JOIN pg_type e ON e.oid = CASE t.typlen WHEN -1 THEN coalesce(nullif(t.typelem, 0), t.oid) ELSE t.oid END
                WHERE refclassid = 1247 AND t.oid = refobjid OFFSET 0) base ON true,
            LATERAL (SELECT CASE WHEN typrelid <> 0 THEN 1259::oid ELSE refclassid END, coalesce(nullif(typrelid, 0), base.oid, refobjid)) used (catalog, oid)
        -- The parts INHERITANCE and SEQUENCE_OWNERSHIP stand for these dependencies.
        WHERE (refobjid >= 16384 OR refclassid = 2615)
            AND NOT (refclassid = 1259 AND (kind = 'SEQUENCE' AND deptype = 'a' OR kind = 'TABLE' AND refobjid <> described.oid))), '{}'))))::text
FROM (
    SELECT NULL::oid, NULL::oid, NULL::int8, NULL::text, NULL::text, NULL::oid, NULL::text, NULL::oid, NULL::aclitem[], NULL::text[],
        NULL::json, NULL::json, NULL::oid, NULL::oid, NULL::text[] WHERE false
    UNION ALL @DESCRIBED@
) described (catalog, oid, number, parent, kind, namespace, name, owner, acl, options, properties, tokens, also_catalog, also, needs)
