-- Records what the subscriber needs to find the statement of a command, and parses what only the statement text reveals.

-- Increments the statement count in a place that ROLLBACK does not undo: the key of a session-level shared advisory lock.
-- The 64 bits of the key are a constant (24), part of the start time of the query (20) and the count (20).
CREATE FUNCTION pgtandem.count_in_lock(stamp bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    zero constant bigint := ((x'706764'::bigint << 20) | (stamp & 1048575)) << 20;
    held constant bigint := (
        SELECT max((classid::bigint << 32) | objid::bigint) FROM pg_lock_status()
        WHERE locktype = 'advisory' AND pid = pg_backend_pid() AND mode = 'ShareLock' AND objsubid = 1
            AND classid::bigint >> 8 = zero >> 40);
    counted constant bigint := CASE WHEN held >> 20 = zero >> 20 THEN held - zero ELSE 0 END + 1;
BEGIN
    PERFORM pg_advisory_unlock_shared(held), pg_try_advisory_lock_shared(zero + counted);
    RETURN counted;
END $$;

-- Returns the number of this DDL statement within the query string. A session setting holds the start time of the query
-- and the count, unless the string could undo a setting. A sequence would be simpler, but would make pg_dump fail for
-- ordinary roles.
CREATE FUNCTION pgtandem.count_statement() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    stamp constant bigint := extract(epoch FROM statement_timestamp()) * 1000000;
    counted text := split_part(pgtandem.setting('counted'), stamp || ' ', 2);
BEGIN
    IF counted = '' THEN
        counted := CASE WHEN current_query() ~* '(rollback|abort|reset[[:space:]]+all)([^[:alnum:]_]|$)' THEN 'lock' ELSE '0' END;
    END IF;
    IF counted <> 'lock' THEN
        counted := counted::bigint + 1;
    END IF;
    PERFORM set_config('pgtandem.counted', stamp || ' ' || counted, false);
    IF counted = 'lock' THEN
        RETURN pgtandem.count_in_lock(stamp);
    END IF;
    RETURN counted;
END $$;

-- Makes a pattern take a comment wherever it takes a space.
CREATE FUNCTION pgtandem.allowing_comments(pattern text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT replace(pattern, '\s', '(?:\s|--[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)')
$$;

-- Whether the text may contain a clause that the catalog cannot tell us of. We must act before SET UNLOGGED or SET
-- EXPRESSION runs, and REPLICA IDENTITY FULL changes nothing where we have set it. A query string is searched only once,
-- not for each of its statements.
CREATE FUNCTION pgtandem.has_unreported_clause(context text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    clauses constant text := pgtandem.allowing_comments('set\s+(?:unlogged|expression)|identity\s+full');
    stamp constant text := extract(epoch FROM statement_timestamp());
BEGIN
    IF context <> '' THEN
        RETURN context ~* clauses;
    END IF;
    IF split_part(pgtandem.setting('searched'), ' ', 1) <> stamp THEN
        PERFORM set_config('pgtandem.searched', stamp || ' ' || coalesce(current_query() ~* clauses, false), true);
    END IF;
    RETURN split_part(pgtandem.setting('searched'), ' ', 2)::boolean;
END $$;

-- Returns the tables that the caller owns and that the text names where the pattern has NAME. The result may include
-- tables from other statements of the same string.
CREATE FUNCTION pgtandem.named(context text, pattern text, always boolean DEFAULT false) RETURNS oid[] LANGUAGE plpgsql AS $$
DECLARE
    word constant text := '(?:"(?:[^"]|"")+"|[^[:space:]".;,()''/*-]+)';
    path constant name[] := pgtandem.setting('caller_path');
BEGIN
    IF NOT always AND NOT pgtandem.has_unreported_clause(context) THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(
        SELECT (
            SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE relname = parts[cardinality(parts)]::name AND pg_has_role(pgtandem.setting('caller'), relowner, 'USAGE')
                AND CASE cardinality(parts) WHEN 1 THEN nspname = ANY (path) ELSE nspname = parts[cardinality(parts) - 1] END
            ORDER BY array_position(path, nspname) LIMIT 1)
        FROM regexp_matches(
                coalesce(nullif(context, ''), current_query()),
                replace(pgtandem.allowing_comments(pattern), 'NAME', '(' || word || '(?:\s*\.\s*' || word || ')*)'), 'gi') matched,
            parse_ident(matched[1], false) parts);
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN '{}';
END $$;

CREATE FUNCTION pgtandem.altered_with(context text, clause text, always boolean DEFAULT false) RETURNS oid[] LANGUAGE sql AS $$
    SELECT pgtandem.named(context, 'alter\s+table\s+(?:if\s+exists\s+)?(?:only\s+)?NAME\s+(?:[^;]*,\s*)?' || clause, always)
$$;

-- Returns the facts about how the command was issued, and those needed to find its text.
CREATE FUNCTION pgtandem.circumstances(tag text, context text, ordinal bigint) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN pgtandem.fact('command', tag, pgtandem.setting('caller'), pgtandem.setting('caller_path'), context, ordinal::text,
        session_user::text, (SELECT rolsuper::text FROM pg_roles WHERE rolname = pgtandem.setting('caller')::name)) || ARRAY(
        SELECT pgtandem.fact('setting', name, current_setting(name)) FROM unnest(ARRAY[
            'timezone', 'timezone_abbreviations', 'datestyle', 'intervalstyle', 'lc_monetary', 'standard_conforming_strings',
            'backslash_quote', 'array_nulls', 'xmloption', 'transform_null_equals', 'default_tablespace',
            'default_table_access_method', 'default_text_search_config', 'extra_float_digits']) name
    ) || ARRAY(
        SELECT pgtandem.fact('temporary', relname::text) FROM pg_depend JOIN pg_class c ON classid = c.tableoid AND c.oid = objid
        WHERE refclassid = 'pg_namespace'::regclass AND refobjid = nullif(pg_my_temp_schema(), 0)
    ) || ARRAY(
        SELECT pgtandem.fact('body', prosrc) FROM pg_proc JOIN pg_language l ON l.oid = prolang AND lanname = 'sql'
        WHERE proname = substring(context FROM '^SQL function "([^\n]*)" statement')::name);
END $$;
