-- Suspends and restores foreign keys, triggers and rules (see SuspendedConstraints). The logic is in SQL so that psql can
-- finish a drop on a target that we cannot reach.

-- The tables that rows are written to, with their partitions and their partitioned parents.
CREATE VIEW pgtandem.held_tables (oid) AS
WITH RECURSIVE written (oid) AS (
    SELECT c.oid FROM pgtandem.tables JOIN pgtandem.held_for USING (subscription)
    JOIN pg_namespace n ON nspname = schema_name::name JOIN pg_class c ON relnamespace = n.oid AND relname = table_name::name
    WHERE standing NOT IN ('JOINING', 'LEAVING')
    UNION SELECT inhrelid FROM written JOIN pg_inherits ON inhparent = written.oid JOIN pg_class c ON c.oid = inhrelid AND relispartition)
SELECT oid FROM written UNION SELECT pg_partition_ancestors(oid)::oid FROM written;

-- The foreign keys, triggers and rules that would act on those rows. A foreign key is found by its internal triggers.
-- CASE avoids evaluating held_tables when there is no candidate.
CREATE VIEW pgtandem.held_live (kind, relation, name, object) AS
SELECT CASE contype WHEN 'f' THEN 'key' ELSE 'trigger' END, tgrelid, tgname, CASE contype WHEN 'f' THEN tgconstraint ELSE t.oid END
FROM pg_trigger t JOIN pg_class r ON r.oid = tgrelid LEFT JOIN pg_constraint c ON c.oid = tgconstraint
WHERE CASE WHEN tgenabled = 'O' AND tgname !~ '^pgtandem_fence' AND relnamespace <> 'pgtandem'::regnamespace AND coalesce(contype, 't') IN ('f', 't')
        -- A partitioned table's row trigger only lends its state to new partitions.
        AND (relkind <> 'p' OR tgtype & 1 = 0 OR contype = 'f')
    THEN tgrelid IN (TABLE pgtandem.held_tables) END
UNION ALL SELECT 'rule', ev_class, rulename, oid FROM pg_rewrite
WHERE CASE WHEN ev_enabled = 'O' AND ev_type <> '1' AND ev_class >= 16384 THEN ev_class IN (TABLE pgtandem.held_tables) END;

-- Fails if anything is not suspended. Call after writing: the locks taken by the writes keep new objects from being added
-- before the commit.
CREATE FUNCTION pgtandem.held_require_none_live() RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    changed regclass := (SELECT relation FROM pgtandem.held_live LIMIT 1);
BEGIN
    IF changed IS NOT NULL THEN
        RAISE serialization_failure USING
            MESSAGE = format('table %s has a new foreign key, trigger or rule, which must be held back first', changed);
    END IF;
END $$;

CREATE FUNCTION pgtandem.held_guard() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NEW.subscription IN (TABLE pgtandem.held_for) THEN
        PERFORM pgtandem.held_require_none_live();
    END IF;
    RETURN NULL;
END $$;

-- Makes that check at commit. The first position is exempt, because it is stored with the list of tables and without any
-- rows.
CREATE CONSTRAINT TRIGGER held_guard AFTER UPDATE OF lsn ON pgtandem.position INITIALLY DEFERRED
    FOR EACH ROW WHEN (OLD.lsn <> '0/0') EXECUTE FUNCTION pgtandem.held_guard();
CREATE CONSTRAINT TRIGGER held_guard AFTER INSERT ON pgtandem.shares INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION pgtandem.held_guard();

-- Returns the column list for these column numbers, or null if one of the columns was dropped.
CREATE FUNCTION pgtandem.held_columns(relation oid, numbers jsonb, period boolean) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT string_agg(CASE WHEN period AND place = jsonb_array_length(numbers) THEN 'PERIOD ' ELSE '' END || quote_ident(attname), ', ' ORDER BY place)
    FROM jsonb_array_elements_text(numbers) WITH ORDINALITY listed (number, place)
    JOIN pg_attribute ON attrelid = relation AND attnum = number::int2 AND NOT attisdropped
    HAVING count(*) = jsonb_array_length(numbers)
$$;

-- Each suspended foreign key as pg_get_constraintdef would print it now. It is stored by OIDs and column numbers, and so
-- follows every rename. If its table or column was dropped, it has no definition and counts as dropped too.
CREATE VIEW pgtandem.held_keys AS
SELECT held.*, relkind = 'p' AND current_setting('server_version_num')::int < 180000 AS checked_at_once,
    'FOREIGN KEY (' || pgtandem.held_columns(relation, facts -> 'conkey', facts @> '{"conperiod": true}') || ') REFERENCES ' || referenced
    || '(' || pgtandem.held_columns(referenced, facts -> 'confkey', facts @> '{"conperiod": true}') || ')' || concat(
        CASE facts ->> 'confmatchtype' WHEN 'f' THEN ' MATCH FULL' END,
        ' ON UPDATE ' || (actions ->> (facts ->> 'confupdtype')), ' ON DELETE ' || (actions ->> (facts ->> 'confdeltype')),
        ' (' || pgtandem.held_columns(relation, nullif(facts -> 'confdelsetcols', 'null'), false) || ')',
        CASE WHEN facts @> '{"condeferrable": true}' THEN ' DEFERRABLE' END,
        CASE WHEN facts @> '{"condeferred": true}' THEN ' INITIALLY DEFERRED' END) AS definition
FROM pgtandem.held LEFT JOIN pg_class c ON c.oid = relation,
    (VALUES ('{"r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}'::jsonb)) words (actions)
WHERE kind = 'key';

-- The triggers and rules that we disabled and that are still disabled. They are matched by OID or by name, because a
-- restore changes the OID and a rename changes the name.
CREATE VIEW pgtandem.held_switches AS
SELECT held.*, present.oid AS present_object, present.name AS present_name
FROM pgtandem.held, LATERAL (
    SELECT oid, tgname FROM pg_trigger WHERE kind = 'trigger' AND tgrelid = relation AND tgenabled = 'D'
    UNION ALL SELECT oid, rulename FROM pg_rewrite WHERE kind = 'rule' AND ev_class = relation AND ev_enabled = 'D') present (oid, name)
WHERE present.oid = held.object OR present.name = held.name;

-- Suspends everything in held_live. With checked, the new foreign keys are recorded as valid, because they are valid on
-- the source although they were created NOT VALID here.
CREATE FUNCTION pgtandem.held_take(checked boolean) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    live record;
BEGIN
    DELETE FROM pgtandem.held WHERE stage = 'HELD' AND kind <> 'key' AND number NOT IN (SELECT number FROM pgtandem.held_switches);
    UPDATE pgtandem.held SET name = present_name, object = present_object FROM pgtandem.held_switches s
        WHERE s.number = held.number AND (present_name, present_object) <> (s.name, s.object);
    FOR live IN
        WITH RECURSIVE family AS (
            SELECT object FROM pgtandem.held_live WHERE kind = 'key'
            UNION SELECT conparentid FROM family JOIN pg_constraint ON oid = object)
        SELECT c.*, to_jsonb(c) AS facts FROM family JOIN pg_constraint c ON oid = object WHERE conparentid = 0
    LOOP
        -- One that was only lent keeps what we knew of it.
        WITH earlier AS (
            DELETE FROM pgtandem.held WHERE kind = 'key' AND relation = live.conrelid AND name = live.conname AND stage <> 'LENT')
        INSERT INTO pgtandem.held (kind, relation, name, object, referenced, facts, valid, comment)
        VALUES ('key', live.conrelid, live.conname, live.oid, live.confrelid, live.facts,
            live.convalidated OR checked OR EXISTS (
                SELECT FROM pgtandem.held WHERE kind = 'key' AND valid AND stage <> 'HELD' AND (object = live.oid OR name = live.conname)),
            obj_description(live.oid, 'pg_constraint'));
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', live.conrelid::regclass, live.conname);
    END LOOP;
    FOR live IN SELECT * FROM pgtandem.held_live LOOP
        INSERT INTO pgtandem.held (kind, relation, name, object) VALUES (live.kind, live.relation, live.name, live.object);
        EXECUTE format('ALTER TABLE ONLY %s DISABLE %s %I', live.relation::regclass, live.kind, live.name);
    END LOOP;
    DELETE FROM pgtandem.held WHERE stage = 'LENT';
END $$;

-- Restores, until the next held_take, everything that a statement with these words may concern. Restoring too much is
-- harmless.
CREATE FUNCTION pgtandem.held_lend(words text) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    named constant oid[] := ARRAY(
        SELECT DISTINCT relation FROM pgtandem.held, pg_class c
        WHERE words ~* 'disable|detach|references' AND strpos(words, relname) > 0
            AND c.oid = ANY (relation || ARRAY(SELECT pg_partition_ancestors(relation))));
    lent record;
BEGIN
    -- A table with checks still to make cannot be altered.
    SET CONSTRAINTS ALL IMMEDIATE;
    FOR lent IN SELECT * FROM pgtandem.held_keys WHERE stage = 'HELD' AND definition IS NOT NULL
        AND (strpos(replace(words, '""', '"'), name) > 0 OR words ~* 'detach|references' AND relation = ANY (named))
    LOOP
        EXECUTE format('ALTER TABLE %1$s ADD CONSTRAINT %2$I %3$s %4$s; COMMENT ON CONSTRAINT %2$I ON %1$s IS %5$L',
            lent.relation, lent.name, lent.definition, CASE WHEN NOT lent.checked_at_once THEN 'NOT VALID' END, lent.comment);
        UPDATE pgtandem.held SET stage = 'LENT', object = (SELECT oid FROM pg_constraint WHERE conrelid = relation AND conname = name)
            WHERE number = lent.number;
    END LOOP;
    FOR lent IN SELECT * FROM pgtandem.held_switches WHERE stage = 'HELD' AND words ~* 'disable' AND relation = ANY (named) LOOP
        EXECUTE format('ALTER TABLE ONLY %s ENABLE %s %I', lent.relation, lent.kind, lent.present_name);
        DELETE FROM pgtandem.held WHERE number = lent.number;
    END LOOP;
END $$;

-- Stores the statements that restore the objects which no longer concern a replicated table. The urgent statements scan
-- no rows.
CREATE FUNCTION pgtandem.held_release() RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key record;
    part regclass;
BEGIN
    -- A release that was cut short leaves statements for keys that may have been taken again since.
    DELETE FROM pgtandem.held_steps WHERE held NOT IN (SELECT number FROM pgtandem.held);
    INSERT INTO pgtandem.held_steps (held, urgent, script)
        SELECT number, true, format('ALTER TABLE ONLY %s ENABLE %s %I', relation, upper(kind), present_name)
        FROM pgtandem.held_switches WHERE stage = 'HELD' AND relation::oid NOT IN (TABLE pgtandem.held_tables);
    -- Partitions come first, so that a parent's key adopts theirs.
    FOR key IN SELECT * FROM pgtandem.held_keys WHERE stage = 'HELD' AND definition IS NOT NULL
        AND relation::oid NOT IN (TABLE pgtandem.held_tables) AND referenced::oid NOT IN (TABLE pgtandem.held_tables)
        ORDER BY (SELECT count(*) FROM pg_partition_ancestors(relation)) DESC, number
    LOOP
        FOR part IN SELECT key.relation WHERE NOT key.checked_at_once
            UNION ALL SELECT relid FROM pg_partition_tree(key.relation) WHERE isleaf AND key.checked_at_once
                AND NOT EXISTS (SELECT FROM pgtandem.held WHERE kind = 'key' AND relation = relid AND name = key.name)
        LOOP
            INSERT INTO pgtandem.held_steps (held, urgent, script)
                VALUES (key.number, true, format('ALTER TABLE %s ADD CONSTRAINT %I %s NOT VALID', part, key.name, key.definition));
            INSERT INTO pgtandem.held_steps (held, urgent, script)
                SELECT key.number, false, format('ALTER TABLE %s VALIDATE CONSTRAINT %I', part, key.name) WHERE key.valid;
        END LOOP;
        INSERT INTO pgtandem.held_steps (held, urgent, script)
            SELECT key.number, false, format('ALTER TABLE %s ADD CONSTRAINT %I %s', key.relation, key.name, key.definition)
            WHERE key.checked_at_once;
        INSERT INTO pgtandem.held_steps (held, urgent, script)
            SELECT key.number, NOT key.checked_at_once, format('COMMENT ON CONSTRAINT %I ON %s IS %L', key.name, key.relation, key.comment)
            WHERE key.comment IS NOT NULL;
    END LOOP;
    UPDATE pgtandem.held SET stage = 'RELEASED' WHERE number IN (SELECT held FROM pgtandem.held_steps);
END $$;

-- Runs the next of the stored statements. For each that fails, returns the error and all statements that are left undone
-- as a result.
CREATE FUNCTION pgtandem.held_run(which boolean, most int) RETURNS TABLE (what text, cause text, undone text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    step record;
BEGIN
    FOR round IN 1 .. coalesce(most, 2147483647) LOOP
        SELECT * INTO step FROM pgtandem.held_steps WHERE urgent = which ORDER BY number LIMIT 1 FOR UPDATE;
        EXIT WHEN NOT FOUND;
        BEGIN
            EXECUTE step.script;
            DELETE FROM pgtandem.held_steps WHERE number = step.number;
        EXCEPTION WHEN integrity_constraint_violation OR syntax_error_or_access_rule_violation OR invalid_schema_name OR feature_not_supported THEN
            cause := SQLERRM;
            SELECT format('%s %I on %s', replace(kind, 'key', 'foreign key'), name, relation) INTO what FROM pgtandem.held WHERE number = step.held;
            WITH rest AS (DELETE FROM pgtandem.held_steps WHERE held = step.held RETURNING *)
                SELECT string_agg(script || ';', ' ' ORDER BY number) INTO undone FROM rest;
            RETURN NEXT;
        END;
    END LOOP;
    DELETE FROM pgtandem.held WHERE stage = 'RELEASED' AND number NOT IN (SELECT held FROM pgtandem.held_steps);
END $$;
