-- Records the source's DDL in the stream, in the user's own transaction. org.pgtandem.ddl reads what this writes.
--
-- An entry is a list of facts, and a fact is a list of texts of which the first says what it is. The facts of one
-- command may come in several entries; the last ends with the fact "end".
--
-- pgtandem.ddl_stack has a letter for each command in progress. Inside a "q" nothing is recorded: that is an
-- extension's script, or DDL of our own.

CREATE TABLE pgtandem.ddl_log (id uuid PRIMARY KEY, facts bytea NOT NULL, query bytea);
CREATE SEQUENCE pgtandem.statement_counter;

CREATE FUNCTION pgtandem.fact(VARIADIC fields text[]) RETURNS text LANGUAGE sql AS 'SELECT fields::text';

CREATE FUNCTION pgtandem.setting(name text) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(current_setting('pgtandem.' || name, true), '')
$$;

-- The row goes at once: only the stream needs it. Finding it by its place takes no predicate lock.
CREATE FUNCTION pgtandem.write_log(depth int, facts text[], query text DEFAULT NULL) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    place tid;
BEGIN
    INSERT INTO pgtandem.ddl_log
    VALUES (gen_random_uuid(), convert_to((depth::text || facts)::text, 'UTF8'), convert_to(query, 'UTF8'))
    RETURNING ctid INTO place;
    DELETE FROM pgtandem.ddl_log WHERE ctid = place;
    PERFORM set_config('pgtandem.unfinished', (depth > 1 OR NOT pgtandem.fact('end') = ANY (facts))::text, true);
END $$;
