-- The migration to version 2. It runs after parking.sql, extensions.sql, differences.sql, fingerprints.sql and model.sql.
-- A role that monitors the subscriptions gets the same rights on the new tables.
ALTER TABLE pgtandem.shares REPLICA IDENTITY FULL;
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('GRANT %s ON pgtandem.%I TO %s', privilege_type, added, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM (VALUES ('parking', 'pgtandem.position'::regclass), ('parked', 'pgtandem.kept'::regclass),
                     ('large_object_watches', 'pgtandem.large_objects'::regclass), ('differences', 'pgtandem.problems'::regclass),
                     ('model', 'pgtandem.objects'::regclass)) pairs (added, model)
        JOIN pg_class ON oid = model, aclexplode(relacl) WHERE grantee <> relowner
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
-- The earlier release stored no properties, so the first audit compares all of them between the source and the target.
ALTER TABLE pgtandem.objects DROP owner, DROP hash, ADD version text NOT NULL DEFAULT '', ADD properties jsonb NOT NULL DEFAULT '{}';
ALTER TABLE pgtandem.objects ALTER version DROP DEFAULT;
-- A cutover of the earlier release never treated the database, the server or a role as shared with other users.
ALTER TABLE pgtandem.subscription
    ADD shared_database boolean NOT NULL DEFAULT false, ADD shared_server boolean NOT NULL DEFAULT false, ADD shared_roles text[] NOT NULL DEFAULT '{}';
ALTER TABLE pgtandem.tables ADD compared text;
-- The earlier release stored where replication failed only in the columns that are shown to the user.
ALTER TABLE pgtandem.problems
    ADD failed_commit pg_lsn NOT NULL DEFAULT '0/0', ADD ddl_skip_id text, ADD buffered_table oid NOT NULL DEFAULT 0;
UPDATE pgtandem.problems SET failed_commit = position::pg_lsn WHERE position IS NOT NULL;
UPDATE pgtandem.problems SET ddl_skip_id = row_key WHERE starts_with(row_key, 'ddl:');
-- A conflict without a position came from a buffered change. Its table's name has quotes only around the parts that need them.
UPDATE pgtandem.problems p SET buffered_table = t.source_oid
FROM pgtandem.tables t,
    unnest(ARRAY[t.schema_name, '"' || replace(t.schema_name, '"', '""') || '"']) shown_schema,
    unnest(ARRAY[t.table_name, '"' || replace(t.table_name, '"', '""') || '"']) shown_table
WHERE t.subscription = p.subscription AND p.conflict IS NOT NULL AND p.position IS NULL AND p.table_name = shown_schema || '.' || shown_table;
-- The earlier release stored one table name for both the source and the target.
ALTER TABLE pgtandem.tables ADD source_schema text, ADD source_name text;
UPDATE pgtandem.tables SET source_schema = schema_name, source_name = table_name;
ALTER TABLE pgtandem.tables ALTER source_schema SET NOT NULL, ALTER source_name SET NOT NULL;
ALTER TABLE pgtandem.tables ADD requeued_from text[];
