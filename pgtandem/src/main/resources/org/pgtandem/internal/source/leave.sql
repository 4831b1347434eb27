SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = @OBJECT@ AND database = current_database();
DO $$
DECLARE
    command text;
BEGIN
    SET LOCAL pgtandem.ddl_stack = 'q';
    EXECUTE format('DROP PUBLICATION IF EXISTS %I', @OBJECT@);
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = to_regclass('pgtandem.subscribers') AND relkind = 'v') THEN
        RAISE NOTICE 'if a schema pgtandem is left, `pgtandem drop --yes --source` removes it';
        RETURN;
    END IF;
    FOR command IN
        SELECT format('ALTER TABLE ONLY %s REPLICA IDENTITY %s', table_oid::regclass, original)
        FROM (@MARKED@) marked JOIN pg_class c ON c.oid = table_oid
        WHERE subscription = @ID@ AND relreplident = 'f' AND NOT EXISTS (
            SELECT FROM pg_publication_tables JOIN pg_publication USING (pubname)
            WHERE to_regclass(format('%I.%I', schemaname, tablename)) = table_oid AND (pubupdate OR pubdelete))
        UNION ALL SELECT format('DROP PUBLICATION %I', pubname) FROM pg_publication WHERE starts_with(pubname, @OBJECT@ || '_was_')
    LOOP
        EXECUTE command;
    END LOOP;
    @UNREGISTER@
    IF NOT EXISTS (SELECT FROM pgtandem.subscribers WHERE captures) THEN
        @DROP_TRIGGERS@
    END IF;
    IF NOT EXISTS (SELECT FROM pgtandem.subscribers) THEN
        @DROP_FORMAT@
    END IF;
END $$;
