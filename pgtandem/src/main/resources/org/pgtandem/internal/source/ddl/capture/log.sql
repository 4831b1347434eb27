-- Records the source's DDL in the stream, in the user's own transaction. DdlLog reads what this writes.
--
-- An entry is a list of facts, and a fact is a list of texts whose first element is its kind. One fact is a JSON object
-- instead: it has the changed objects as they were before and after the command. The facts of one command
-- may span several entries, the last of which ends with a fact of the kind end. That entry also has the query string of
-- the client. For a long string it has only the last part, and the other parts come just before it, in entries without
-- facts.
--
-- The setting pgtandem.ddl_stack has a letter for each command in progress. Nothing is recorded inside a command with the
-- letter q, which marks an extension script or our own DDL.

CREATE FUNCTION pgtandem.fact(VARIADIC fields text[]) RETURNS text LANGUAGE sql AS 'SELECT fields::text';

CREATE FUNCTION pgtandem.setting(name text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(current_setting('pgtandem.' || name, true), '')
$$;

-- Returns the subscribers whose source is this very database. A clone, a restored dump or an upgraded server has none,
-- because it has another identity or lacks the slot. There the triggers log nothing, publish nothing and set no replica
-- identity to FULL.
CREATE FUNCTION pgtandem.served() RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT id FROM pgtandem.subscribers JOIN pg_get_replication_slots() ON slot_name = 'pgtandem_' || id
        WHERE source = @THIS_DATABASE@ AND datoid::text = split_part(source, '/', 2));
END $$;

CREATE FUNCTION pgtandem.write_log(depth int, facts text[], query text DEFAULT NULL) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    part_bytes constant int := 1048576;
    bytes constant bytea := convert_to(query, 'UTF8');
    sent int := 0;
BEGIN
    -- A transaction whose snapshot is older than a subscriber does not see its record, but does see its slot.
    IF pgtandem.served() <> '{}' OR EXISTS (
        SELECT FROM pg_get_replication_slots() JOIN pg_database d ON d.oid = datoid AND datname = current_database()
        WHERE slot_name ~ '^pgtandem_[0-9a-f]{16}$' AND slot_name NOT IN (SELECT 'pgtandem_' || id FROM pgtandem.subscribers))
    THEN
        WHILE length(bytes) - sent > part_bytes LOOP
            PERFORM pgtandem.send('{}', substr(bytes, sent + 1, part_bytes));
            sent := sent + part_bytes;
        END LOOP;
        PERFORM pgtandem.send(convert_to((depth::text || facts)::text, 'UTF8'), substr(bytes, sent + 1));
    END IF;
    PERFORM set_config('pgtandem.unfinished', (depth > 1 OR NOT pgtandem.fact('end') = ANY (facts))::text, true);
END $$;
