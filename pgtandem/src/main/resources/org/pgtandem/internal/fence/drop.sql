DECLARE
    script text;
BEGIN
    -- By name, so that this serves every format, and a copy that was restored only in part.
    FOR script IN
        SELECT 'DROP FUNCTION ' || string_agg(oid::regprocedure::text, ', ') || ' CASCADE' FROM pg_proc
        WHERE pronamespace = 'pgtandem'::regnamespace AND starts_with(proname, 'fence_') HAVING count(*) > 0
        UNION ALL
        SELECT format('DROP %s %s', CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END, oid::regclass) FROM pg_class
        WHERE relnamespace = 'pgtandem'::regnamespace AND starts_with(relname, 'fence_') AND relkind IN ('r', 'v')
    LOOP
        EXECUTE script;
    END LOOP;
    BEGIN
        DROP SCHEMA pgtandem;
    EXCEPTION WHEN dependent_objects_still_exist OR insufficient_privilege THEN
    END;
END
