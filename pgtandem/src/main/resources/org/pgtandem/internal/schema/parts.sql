-- The catalog rows of the parts of some relations and domains. Each row has the key under which model.sql finds its part.
SELECT concat(catalog, '/', oid, '/', number) AS key, root_catalog || '/' || root || '/0' AS root, xmin, xmax, tableoid, ctid FROM (
    SELECT 1259, attrelid, 1249, attrelid, attnum, xmin, xmax, tableoid, ctid FROM pg_attribute WHERE attrelid = ANY (@ROOTS@) AND attnum > 0
    UNION ALL SELECT 1259, adrelid, 1249, adrelid, adnum, xmin, xmax, tableoid, ctid FROM pg_attrdef WHERE adrelid = ANY (@ROOTS@)
    UNION ALL SELECT 1259, conrelid, CASE contype WHEN 'n' THEN 1249 ELSE 2606 END, CASE contype WHEN 'n' THEN conrelid ELSE oid END,
        CASE contype WHEN 'n' THEN conkey[1] ELSE 0::int2 END, xmin, xmax, tableoid, ctid FROM pg_constraint WHERE conrelid = ANY (@ROOTS@)
    UNION ALL SELECT 1259, conrelid, 2610, conindid, 0::int2, xmin, xmax, tableoid, ctid FROM pg_constraint WHERE conrelid = ANY (@ROOTS@) AND contype IN ('p', 'u', 'x')
    UNION ALL SELECT 1247, contypid, 2606, oid, 0::int2, xmin, xmax, tableoid, ctid FROM pg_constraint WHERE contypid = ANY (@ROOTS@)
    UNION ALL SELECT 1259, indrelid, 2610, indexrelid, 0::int2, xmin, xmax, tableoid, ctid FROM pg_index WHERE indrelid = ANY (@ROOTS@)
    UNION ALL SELECT 1259, indrelid, 2610, oid, 0::int2, c.xmin, c.xmax, c.tableoid, c.ctid FROM pg_index JOIN pg_class c ON oid = indexrelid WHERE indrelid = ANY (@ROOTS@)
    UNION ALL SELECT 1259, tgrelid, 2620, oid, 0::int2, xmin, xmax, tableoid, ctid FROM pg_trigger WHERE tgrelid = ANY (@ROOTS@)
    UNION ALL SELECT 1259, ev_class, 2618, oid, 0::int2, xmin, xmax, tableoid, ctid FROM pg_rewrite WHERE ev_class = ANY (@ROOTS@)
    UNION ALL SELECT 1259, polrelid, 3256, oid, 0::int2, xmin, xmax, tableoid, ctid FROM pg_policy WHERE polrelid = ANY (@ROOTS@)
) catalog_rows (root_catalog, root, catalog, oid, number)
