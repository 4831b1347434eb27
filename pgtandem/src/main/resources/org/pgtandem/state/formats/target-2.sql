-- Follows parking.sql, differences.sql and fingerprints.sql. A role that monitors the subscriptions gets the same rights on the new tables.
ALTER TABLE pgtandem.shares REPLICA IDENTITY FULL;
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('GRANT %s ON pgtandem.%I TO %s', privilege_type, added, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM (VALUES ('parking', 'pgtandem.position'::regclass), ('parked', 'pgtandem.kept'::regclass),
                     ('large_object_watches', 'pgtandem.large_objects'::regclass), ('differences', 'pgtandem.problems'::regclass)) pairs (added, model)
        JOIN pg_class ON oid = model, aclexplode(relacl) WHERE grantee <> relowner
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
-- A cutover of the earlier release left nothing to other users.
ALTER TABLE pgtandem.subscription
    ADD shared_database boolean NOT NULL DEFAULT false, ADD shared_server boolean NOT NULL DEFAULT false, ADD shared_roles text[] NOT NULL DEFAULT '{}';
