-- On version 13, pgoutput sends no messages, so an entry is sent as a row of a published table. The table is always
-- empty. Every role may read it, because pg_dump would otherwise fail for that role.

CREATE TABLE IF NOT EXISTS pgtandem.ddl_log (id uuid PRIMARY KEY, facts bytea NOT NULL, query bytea);
GRANT SELECT ON pgtandem.ddl_log TO PUBLIC;

CREATE FUNCTION pgtandem.send(facts bytea, query bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    place tid;
BEGIN
    -- One row would stop the subscribers of a FOR ALL TABLES publication.
    IF to_regclass('pgtandem.ddl_log') IS NULL OR EXISTS (SELECT FROM pg_publication WHERE puballtables) THEN
        RETURN;
    END IF;
    -- The row goes at once: only the stream needs it. Finding it by its ctid takes no predicate lock.
    INSERT INTO pgtandem.ddl_log VALUES (gen_random_uuid(), facts, query) RETURNING ctid INTO place;
    DELETE FROM pgtandem.ddl_log WHERE ctid = place;
END $$;
