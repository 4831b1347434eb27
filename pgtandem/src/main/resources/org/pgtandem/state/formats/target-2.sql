-- Follows parking.sql. Whoever migrates may not be the role that runs the subscriptions, or one that only monitors them.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('ALTER TABLE pgtandem.%I OWNER TO %s', added, relowner::regrole)
        FROM pg_class, unnest('{parking,parked}'::text[]) added WHERE oid = 'pgtandem.position'::regclass
        UNION ALL
        SELECT format('GRANT %s ON pgtandem.%I TO %s', privilege_type, added, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM (VALUES ('parking', 'pgtandem.position'::regclass), ('parked', 'pgtandem.kept'::regclass)) pairs (added, model)
        JOIN pg_class ON oid = model, aclexplode(relacl) WHERE grantee <> relowner
    LOOP
        EXECUTE statement;
    END LOOP;
END $$;
