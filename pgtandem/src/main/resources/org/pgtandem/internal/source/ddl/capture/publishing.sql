-- Publishes new tables, and keeps the published ones writable, inside the user's DDL.

CREATE FUNCTION pgtandem.subscribers_of(relation oid) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT id FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
            JOIN pgtandem.subscribers ON pubname = 'pgtandem_' || id
        WHERE prrelid = relation);
END $$;

CREATE FUNCTION pgtandem.has_key(relation oid, identity "char") RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_index WHERE indrelid = relation AND indisvalid AND indimmediate
            AND CASE identity WHEN 'i' THEN indisreplident WHEN 'd' THEN indisprimary ELSE false END
            AND NOT EXISTS (
                SELECT FROM pg_attribute
                WHERE attrelid = relation AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) AND attgenerated <> ''));
END $$;

-- Runs our own DDL inside a command of the user, hidden from event triggers. The event trigger of another tool would see
-- the query string once more, and might audit or replicate it twice. Changing session_replication_role discards all
-- cached plans, so it is done only if such a trigger exists.
CREATE FUNCTION pgtandem.run_quietly(statement text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    stack constant text := pgtandem.setting('ddl_stack');
    replication_role constant text := current_setting('session_replication_role');
BEGIN
    PERFORM set_config('pgtandem.ddl_stack', stack || 'q', true);
    IF EXISTS (SELECT FROM pg_event_trigger WHERE evtenabled = 'O' AND evtevent IN ('ddl_command_start', 'ddl_command_end', 'sql_drop')) THEN
        BEGIN
            SET LOCAL session_replication_role = replica;
        EXCEPTION WHEN insufficient_privilege THEN
        END;
    END IF;
    EXECUTE statement;
    IF current_setting('session_replication_role') <> replication_role THEN
        PERFORM set_config('session_replication_role', replication_role, true);
    END IF;
    PERFORM set_config('pgtandem.ddl_stack', stack, true);
END $$;

-- Runs our own DDL, and returns false if it fails or would have to wait for a lock. A longer wait could deadlock the
-- transaction of the user.
CREATE FUNCTION pgtandem.try(statement text) RETURNS boolean LANGUAGE plpgsql SET lock_timeout = '20ms' AS $$
BEGIN
    PERFORM pgtandem.run_quietly(statement);
    RETURN true;
EXCEPTION WHEN OTHERS THEN
    RETURN false;
END $$;

-- Removes a table from publications. This waits for locks, because the current statement or later writes would otherwise
-- fail.
CREATE FUNCTION pgtandem.unpublish(relation oid, subscribers text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgtandem.run_quietly(format('ALTER PUBLICATION %I DROP TABLE ONLY %s', 'pgtandem_' || id, relation::regclass))
    FROM unnest(subscribers) id;
END $$;

-- Returns the columns that the filters of our subscriptions name, and whether each is in a row filter or a column list.
-- This is not a view, because a view would depend on the catalog of this server version.
CREATE FUNCTION pgtandem.filtered_columns() RETURNS TABLE (
    subscriber text, relation oid, attnum int2, attname name, in_condition boolean, in_list boolean) LANGUAGE sql STABLE AS $$
    SELECT id, prrelid, a.attnum, a.attname,
        coalesce(to_jsonb(r) ->> 'prqual' ~ (':varattno ' || a.attnum || ' '), false),
        coalesce(to_jsonb(r) -> 'prattrs' @> to_jsonb(a.attnum), false)
    FROM (SELECT * FROM pg_publication_rel r WHERE @HAS_FILTER@ OFFSET 0) r JOIN pg_publication p ON p.oid = prpubid
        JOIN pgtandem.subscribers ON pubname = 'pgtandem_' || id
        JOIN pg_depend ON classid = 'pg_publication_rel'::regclass AND objid = r.oid AND refobjsubid > 0
        JOIN pg_attribute a ON attrelid = prrelid AND a.attnum = refobjsubid
$$;

-- Returns the subscribers whose filter on a table no longer fits its replica identity, so that UPDATE and DELETE would
-- fail.
CREATE FUNCTION pgtandem.unfit_filters(table_oid oid) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    key constant int2[] := (
        SELECT (indkey::int2[])[0:indnkeyatts - 1] FROM pg_index WHERE indexrelid = pg_get_replica_identity_index(table_oid));
BEGIN
    RETURN ARRAY(
        SELECT subscriber FROM pgtandem.filtered_columns() WHERE relation = table_oid GROUP BY 1
        HAVING bool_or(in_condition AND attnum <> ALL (key))
            OR bool_or(in_list) AND NOT coalesce(key <@ array_agg(attnum) FILTER (WHERE in_list), false));
END $$;

-- Returns the publications that mark a table as set to REPLICA IDENTITY FULL by us. See
-- org.pgtandem.internal.source.FullIdentities.
CREATE FUNCTION pgtandem.marks(relation oid) RETURNS name[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT pubname FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
        WHERE prrelid = relation AND pubname ~ @MARK@);
END $$;

CREATE FUNCTION pgtandem.unmark(relation oid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pgtandem.run_quietly(format('ALTER PUBLICATION %I DROP TABLE ONLY %s', mark, relation::regclass))
    FROM unnest(pgtandem.marks(relation)) mark;
END $$;

-- Returns whether the table's UPDATEs and DELETEs can be published, having set its identity to FULL if they need that.
CREATE FUNCTION pgtandem.ensure_identity(relation oid, publishers text[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    identity constant "char" := (SELECT relreplident FROM pg_class WHERE oid = relation);
BEGIN
    IF pgtandem.has_key(relation, identity) THEN
        RETURN true;
    ELSIF EXISTS (SELECT FROM pg_attribute WHERE attrelid = relation AND attgenerated = 'v' AND NOT attisdropped) THEN
        RETURN false;
    ELSIF identity = 'f' THEN
        RETURN true;
    ELSIF NOT EXISTS (SELECT FROM pgtandem.subscribers WHERE id = ANY (publishers) AND sets_full AND id = ANY (pgtandem.served())) THEN
        RETURN false;
    END IF;
    RETURN pgtandem.try(format('ALTER TABLE ONLY %s REPLICA IDENTITY FULL;', relation::regclass) || (
        SELECT string_agg(format(
            CASE WHEN EXISTS (SELECT FROM pg_publication WHERE pubname = mark::name) THEN 'ALTER PUBLICATION %I ADD TABLE ONLY %s;'
                ELSE 'CREATE PUBLICATION %I FOR TABLE ONLY %s WITH (publish = '''');' END, mark, relation::regclass), '')
        FROM unnest(publishers) id, concat('pgtandem_', id, '_was_', CASE identity WHEN 'n' THEN 'nothing' ELSE 'default' END) mark));
END $$;

-- Gives up the FULL identity that we set, if the user has chosen a replica identity or the table now has a primary key.
CREATE FUNCTION pgtandem.release_identity(relation oid, chosen_by_user boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    released boolean := chosen_by_user OR (SELECT relreplident <> 'f' FROM pg_class WHERE oid = relation);
BEGIN
    IF NOT released AND (pgtandem.marks(relation))[1] ~ 'default$' AND pgtandem.has_key(relation, 'd')
        AND NOT EXISTS (SELECT FROM pg_publication_rel r WHERE prrelid = relation AND to_jsonb(r) ->> 'prqual' IS NOT NULL)
    THEN
        released := pgtandem.try(format('ALTER TABLE ONLY %s REPLICA IDENTITY DEFAULT', relation::regclass));
    END IF;
    IF released THEN
        PERFORM pgtandem.unmark(relation);
    END IF;
END $$;

-- Restores the replica identity of a table that is about to become unlogged. An unlogged table cannot be in any
-- publication, not even one that only marks it.
CREATE FUNCTION pgtandem.before_unlogged(relation oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    mark constant name := (pgtandem.marks(relation))[1];
BEGIN
    IF mark IS NOT NULL THEN
        PERFORM pgtandem.unmark(relation);
        PERFORM pgtandem.run_quietly(format('ALTER TABLE ONLY %s REPLICA IDENTITY %s',
            relation::regclass, CASE WHEN mark ~ 'nothing$' THEN 'NOTHING' ELSE 'DEFAULT' END));
    END IF;
END $$;

-- Keeps published tables writable, and publishes the new tables that are selected. No other session can be writing to a
-- new table. If a step fails here, the subscriber sees that in the facts of the table and repairs it.
CREATE FUNCTION pgtandem.maintain(relations oid[], fresh oid[], set_full_by_user oid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    relation oid;
    present text[];
    joining text[];
BEGIN
    -- Most tables are identified by a key of plain columns and have no filter, and so need nothing.
    FOR relation IN
        SELECT oid FROM pg_class c WHERE oid = ANY (relations) AND relkind = 'r' AND relpersistence = 'p' AND (oid = ANY (fresh)
            OR NOT pgtandem.has_key(oid, relreplident)
            OR EXISTS (SELECT FROM pg_publication_rel r WHERE prrelid = c.oid
                AND (@HAS_FILTER@ OR (SELECT pubname FROM pg_publication WHERE oid = prpubid) ~ @MARK@) OFFSET 0))
    LOOP
        present := pgtandem.subscribers_of(relation);
        joining := CASE WHEN relation = ANY (fresh) THEN ARRAY(
            SELECT subscriber FROM pgtandem.selection(ARRAY[relation])
            WHERE selected AND subscriber <> ALL (present) AND subscriber = ANY (pgtandem.served())) ELSE '{}' END;
        IF pgtandem.marks(relation) <> '{}' THEN
            PERFORM pgtandem.release_identity(relation, coalesce(relation = ANY (set_full_by_user), false));
        END IF;
        CONTINUE WHEN present || joining = '{}';
        IF pgtandem.ensure_identity(relation, present || joining) THEN
            IF present <> '{}' THEN
                PERFORM pgtandem.unpublish(relation, pgtandem.unfit_filters(relation));
            END IF;
            PERFORM pgtandem.try(format('ALTER PUBLICATION %I ADD TABLE ONLY %s', 'pgtandem_' || id, relation::regclass))
            FROM unnest(joining) id;
        ELSE
            PERFORM pgtandem.unpublish(relation, present);
        END IF;
    END LOOP;
END $$;
