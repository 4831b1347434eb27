-- The functions of the fence triggers. A claim is identified by the subscription id for a selection, and by the word
-- database for the whole database. The triggers do nothing until their claim is in fence_raised(), which the class Fence
-- replaces. Replacing a function locks no table, and even a transaction with an old snapshot sees the new definition.

CREATE FUNCTION pgtandem.fence_raised() RETURNS jsonb LANGUAGE sql AS $$ SELECT '{}'::pg_catalog.jsonb $$;

-- False in a clone, a restored dump or an upgraded server. True after a restart, and on a standby.
CREATE FUNCTION pgtandem.fence_is_original() RETURNS boolean LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT system_identifier || '/' || d.oid = @IDENTITY@ FROM pg_control_system(), pg_database d WHERE datname = current_database()
$$;

CREATE FUNCTION pgtandem.fence_is_up(claim text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF pgtandem.fence_raised() ? claim THEN
        RETURN pgtandem.fence_is_original();
    END IF;
    RETURN false;
END $$;

-- Whether a login trigger is running. A deferred trigger may also have no query, so the call stack has to confirm it.
CREATE FUNCTION pgtandem.fence_in_login() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    calls text;
BEGIN
    IF current_query() IS NOT NULL THEN
        RETURN false;
    END IF;
    GET DIAGNOSTICS calls = PG_CONTEXT;
    RETURN EXISTS (
        SELECT FROM pg_event_trigger JOIN pg_proc p ON p.oid = evtfoid
        WHERE evtevent = 'login' AND (strpos(calls, quote_ident(proname) || '(') > 0 OR strpos(calls, '"' || proname || '"') > 0));
END $$;

-- Returns the advisory lock key of a claim. It is negative, so that it never equals the key of one of our other advisory
-- locks.
CREATE FUNCTION pgtandem.fence_lock_key(claim text) RETURNS int LANGUAGE sql AS $$
    SELECT pg_catalog.hashtext(claim) OPERATOR(pg_catalog.|) (-2147483648)::pg_catalog.int4
$$;

-- Whether a claim rejects what this session is doing. An allowed write to a selection holds a shared advisory lock until
-- its transaction ends, so that the cutover can wait for exactly those transactions.
CREATE FUNCTION pgtandem.fence_stops(claim text) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF starts_with(current_setting('application_name'), 'pgtandem ') THEN
        RETURN false;
    ELSIF claim <> 'database' THEN
        PERFORM pg_advisory_xact_lock_shared(@LOCK_CLASS@, pgtandem.fence_lock_key(claim));
        -- A transaction that has its tables' locks already would go on using the old fence_raised(). Looking up an
        -- object's address locks it, and that makes the session take in all catalog changes that have committed.
        PERFORM pg_get_object_address('schema', '{pg_catalog}', '{}');
    END IF;
    IF pgtandem.fence_is_up(claim) THEN
        RETURN NOT pgtandem.fence_in_login();
    END IF;
    RETURN false;
END $$;

-- Whether to discard a row that a login trigger writes. If that makes the login fail, as with INTO STRICT, the client can
-- set pgtandem.keep_login_rows to keep the row.
CREATE FUNCTION pgtandem.fence_discards(claim text) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN pgtandem.fence_is_up(claim) AND pgtandem.fence_in_login()
        AND current_setting('pgtandem.keep_login_rows', true) IS DISTINCT FROM 'on';
END $$;

-- The WHEN conditions call these functions as the writing role, and default privileges may have revoked them from PUBLIC.
GRANT EXECUTE ON FUNCTION pgtandem.fence_stops, pgtandem.fence_discards TO PUBLIC;

CREATE FUNCTION pgtandem.fence_refuse(subject text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE read_only_sql_transaction USING
        MESSAGE = format('%s is read-only, because pgtandem has fenced it for a cutover', subject),
        HINT = 'Connect to the new primary.';
END $$;

-- The trigger function for a fence of the whole database.
CREATE OR REPLACE FUNCTION pgtandem.fence_writes() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF pgtandem.fence_stops('database') THEN
        PERFORM pgtandem.fence_refuse(format('database %I', current_database()));
    END IF;
    RETURN NULL;
END $$;

-- The trigger function for a selection. It always rejects the write, because the WHEN condition has already decided.
CREATE FUNCTION pgtandem.fence_selected() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgtandem.fence_refuse(format('%s %s', TG_ARGV[0], TG_RELID::regclass));
    RETURN NULL;
END $$;

-- Refuses to truncate a table that has fenced rows, or whose rows the caller cannot all see. It evaluates the row filter,
-- and so runs as the caller, who may not read our views.
CREATE FUNCTION pgtandem.fence_truncate() RETURNS trigger LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET row_security = off SET standard_conforming_strings = on AS $$
DECLARE
    has_rows boolean := true;
BEGIN
    IF current_setting('transaction_isolation') = 'read committed' THEN
        BEGIN
            EXECUTE format('SELECT EXISTS (SELECT FROM ONLY %s new WHERE %s)', TG_RELID::regclass, TG_ARGV[0]) INTO has_rows;
        EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
        END;
    END IF;
    IF has_rows THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = format('part of table %s is read-only, because pgtandem has fenced it for a cutover', TG_RELID::regclass),
            HINT = 'Use DELETE for the other rows.';
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION pgtandem.fence_skip_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

-- Makes a new session read-only. This replaces the read-only default of the database, under which other login triggers
-- could not write.
CREATE FUNCTION pgtandem.fence_login() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF pgtandem.fence_is_up('database') THEN
        PERFORM set_config(name, 'on', false) FROM pg_settings WHERE name = 'default_transaction_read_only' AND source <> 'client';
    END IF;
END $$;

-- Undoes the read-only default of this database, under its current name. A clone may never have had the default.
CREATE FUNCTION pgtandem.fence_restore_default(clause text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase
        WHERE datname = current_database() AND setrole = 0 AND 'default_transaction_read_only=on' = ANY (setconfig))
    THEN
        EXECUTE format('ALTER DATABASE %I %s', current_database(), clause);
    END IF;
END $$;

CREATE FUNCTION pgtandem.fence_claim_of(trigger_name name) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN trigger_name = 'pgtandem_fence' THEN 'database' ELSE substring(trigger_name::text FROM '^pgtandem_fence_([^_]+)_') END
$$;

-- Rejects DDL on a table that has this trigger of a selection. Once the cutover is decided, DDL is allowed again on a
-- table with a row filter, for the users of its remaining rows.
CREATE FUNCTION pgtandem.fence_check_ddl(table_name text, trigger_name name, drops_trigger boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    claim constant text := pgtandem.fence_claim_of(trigger_name);
BEGIN
    IF claim <> 'database' AND pgtandem.fence_stops(claim) THEN
        IF drops_trigger OR trigger_name ~ '_(statement|row|login)$' OR NOT (pgtandem.fence_raised() -> claim -> 'decided')::boolean THEN
            PERFORM pgtandem.fence_refuse('table ' || table_name);
        END IF;
    END IF;
END $$;

-- Adds the fence triggers to tables that a reverse subscription has created, and enables again those that DDL has
-- disabled.
CREATE FUNCTION pgtandem.fence_mend(tables oid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    stack constant text := coalesce(current_setting('pgtandem.ddl_stack', true), '');
    script text;
BEGIN
    PERFORM set_config('pgtandem.ddl_stack', stack || 'q', true);
    FOR script IN
        SELECT format(guard ->> 'script', c.oid::regclass)
        FROM jsonb_each(pgtandem.fence_raised()) raised (claim, facts), jsonb_array_elements(facts -> 'guards') guard,
            pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE c.oid = ANY (tables) AND starts_with(current_setting('application_name'), facts ->> 'session')
            AND (relkind = 'r' OR relkind = 'p' AND NOT (guard -> 'for_rows')::boolean) AND pg_has_role(relowner, 'USAGE')
            AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = guard ->> 'name') AND @IS_USERS@
        UNION ALL
        SELECT format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', tgrelid::regclass, tgname) FROM pg_trigger
        WHERE tgrelid = ANY (tables) AND tgenabled <> 'A' AND pgtandem.fence_raised() ? pgtandem.fence_claim_of(tgname)
    LOOP
        EXECUTE script;
    END LOOP;
    PERFORM set_config('pgtandem.ddl_stack', stack, true);
END $$;

CREATE OR REPLACE FUNCTION pgtandem.fence_ddl() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    tables oid[];
BEGIN
    IF TG_EVENT = 'ddl_command_start' THEN
        IF pgtandem.fence_stops('database') THEN
            PERFORM pgtandem.fence_refuse(format('database %I', current_database()));
        END IF;
    ELSIF strpos(current_setting('pgtandem.ddl_stack', true), 'q') > 0 THEN
        RETURN;
    ELSIF TG_EVENT = 'sql_drop' THEN
        -- A table that is dropped shows by its triggers, and one that loses a column, trigger, rule or policy still has them.
        PERFORM pgtandem.fence_check_ddl(format('%I.%I', address_names[1], address_names[2]), trigger_name, original AND trigger_name = address_names[3])
        FROM pg_event_trigger_dropped_objects(), LATERAL (
            SELECT address_names[3]::name WHERE object_type = 'trigger'
            UNION SELECT tgname FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid JOIN pg_namespace n ON n.oid = relnamespace
            WHERE nspname = address_names[1]::name AND relname = address_names[2]::name) triggers (trigger_name)
        WHERE object_type IN ('trigger', 'table column', 'rule', 'policy') AND starts_with(trigger_name, 'pgtandem_fence_')
            -- Those of a foreign key go with the table that refers to this one.
            AND NOT starts_with(address_names[3], 'RI_ConstraintTrigger');
    ELSIF pgtandem.fence_is_original() THEN
        tables := ARRAY(
            SELECT CASE classid
                WHEN 'pg_class'::regclass THEN coalesce((SELECT indrelid FROM pg_index WHERE indexrelid = objid), objid)
                WHEN 'pg_trigger'::regclass THEN (SELECT tgrelid FROM pg_trigger WHERE oid = objid)
                WHEN 'pg_rewrite'::regclass THEN (SELECT ev_class FROM pg_rewrite WHERE oid = objid)
                WHEN 'pg_policy'::regclass THEN (SELECT polrelid FROM pg_policy WHERE oid = objid)
                WHEN 'pg_constraint'::regclass THEN (SELECT conrelid FROM pg_constraint WHERE oid = objid) END
            FROM pg_event_trigger_ddl_commands());
        PERFORM pgtandem.fence_check_ddl(tgrelid::regclass::text, tgname, false) FROM pg_trigger
        WHERE tgrelid = ANY (tables || ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = ANY (tables) AND TG_TAG = 'CREATE TABLE'))
            AND starts_with(tgname, 'pgtandem_fence_');
        PERFORM pgtandem.fence_mend(tables);
    END IF;
END $$;
