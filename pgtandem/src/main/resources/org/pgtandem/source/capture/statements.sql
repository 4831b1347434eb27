-- What the subscriber needs to find a command's statement, and what only that statement's text tells.

-- Which DDL statement of the client's query string this is. A sequence's currval is the only thing that belongs to a
-- session and survives a ROLLBACK in that string. It holds the query's start time, and the count in its last digits.
CREATE FUNCTION pgtandem.count_statement() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    room constant bigint := 10000000;
    stamp constant bigint := (extract(epoch FROM statement_timestamp()) * 1000000)::bigint % 100000000000;
    counted bigint;
BEGIN
    BEGIN
        counted := currval('pgtandem.statement_counter');
    EXCEPTION WHEN object_not_in_prerequisite_state THEN
        counted := 0;
    END;
    RETURN setval('pgtandem.statement_counter', CASE WHEN counted / room = stamp THEN counted ELSE stamp * room END + 1) % room;
END $$;

-- Whether the text may hold one of the few clauses whose table the server does not tell us. A long query string is
-- searched once, not for each of its statements.
CREATE FUNCTION pgtandem.has_unreported_clause(context text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    clauses constant text := 'set\s+unlogged|tach\s+partition|identity\s+full';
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

-- The caller's own tables that the text names where the pattern has NAME. It may find more than this statement's.
CREATE FUNCTION pgtandem.named(context text, pattern text, always boolean DEFAULT false) RETURNS oid[] LANGUAGE plpgsql AS $$
DECLARE
    word constant text := '(?:"(?:[^"]|"")+"|[^[:space:]".;,()'']+)';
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
                replace(pattern, 'NAME', '(' || word || '(?:\s*\.\s*' || word || ')*)'), 'gi') matched,
            parse_ident(matched[1], false) parts);
EXCEPTION WHEN invalid_parameter_value THEN
    RETURN '{}';
END $$;

CREATE FUNCTION pgtandem.altered_with(context text, clause text, always boolean DEFAULT false) RETURNS oid[] LANGUAGE sql AS $$
    SELECT pgtandem.named(context, 'alter\s+table\s+(?:if\s+exists\s+)?(?:only\s+)?NAME\s+(?:[^;]*,\s*)?' || clause, always)
$$;

-- How the command was issued, and what it takes to find its text.
CREATE FUNCTION pgtandem.circumstances(tag text, context text, ordinal bigint) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN pgtandem.fact('command', tag, pgtandem.setting('caller'), pgtandem.setting('caller_path'), context, ordinal::text,
        session_user::text) || ARRAY(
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
