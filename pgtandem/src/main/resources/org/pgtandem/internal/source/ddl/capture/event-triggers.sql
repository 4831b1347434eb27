-- Triggers fire in the order of their names. They are enabled ALWAYS, so that they also fire in sessions whose
-- session_replication_role is replica.
CREATE EVENT TRIGGER pgtandem_start_1 ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION pgtandem.note_caller();
CREATE EVENT TRIGGER pgtandem_start_2 ON ddl_command_start EXECUTE FUNCTION pgtandem.capture();
CREATE EVENT TRIGGER pgtandem_rewrite ON table_rewrite EXECUTE FUNCTION pgtandem.capture();
CREATE EVENT TRIGGER pgtandem_drop ON sql_drop EXECUTE FUNCTION pgtandem.capture();
CREATE EVENT TRIGGER pgtandem_end_1 ON ddl_command_end EXECUTE FUNCTION pgtandem.note_caller();
CREATE EVENT TRIGGER pgtandem_end_2 ON ddl_command_end EXECUTE FUNCTION pgtandem.capture();
ALTER EVENT TRIGGER pgtandem_start_1 ENABLE ALWAYS;
ALTER EVENT TRIGGER pgtandem_start_2 ENABLE ALWAYS;
ALTER EVENT TRIGGER pgtandem_rewrite ENABLE ALWAYS;
ALTER EVENT TRIGGER pgtandem_drop ENABLE ALWAYS;
ALTER EVENT TRIGGER pgtandem_end_1 ENABLE ALWAYS;
ALTER EVENT TRIGGER pgtandem_end_2 ENABLE ALWAYS;
