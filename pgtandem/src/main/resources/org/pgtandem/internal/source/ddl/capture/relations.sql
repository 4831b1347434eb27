-- Finds the relations that a command concerns, and describes them.

-- Filters the relations down to those that belong to the user and are not temporary. A user's table can be
-- moved to pg_catalog, and its rows still arrive.
CREATE FUNCTION pgtandem.users(relations oid[]) RETURNS oid[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE c.oid = ANY (relations) AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND (nspname = 'pg_catalog' AND c.oid >= 16384 AND relkind = 'r' OR @IS_USERS@));
END $$;

CREATE FUNCTION pgtandem.with_heirs(relations oid[]) RETURNS oid[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE family (member) AS (
            SELECT unnest(relations) UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member)
        TABLE family);
END $$;

-- Tells for each of some relations whether each subscriber that captures DDL selects it. Whoever has a table that an
-- extension has adopted keeps it, but no command on it brings it to others.
CREATE FUNCTION pgtandem.selection(relations oid[]) RETURNS TABLE (subscriber text, relation oid, selected boolean) LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    WITH patterns AS MATERIALIZED (TABLE pgtandem.patterns), subscribers AS MATERIALIZED (SELECT id FROM pgtandem.subscribers WHERE captures)
    SELECT id, c.oid, (relkind <> 'r' OR NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e' OFFSET 0))
        AND coalesce((
            SELECT bool_and(kind = 'include')
            FROM (SELECT c.oid WHERE NOT relispartition UNION ALL SELECT pg_partition_ancestors(c.oid) WHERE relispartition) family (member), LATERAL (
                SELECT relname, (SELECT nspname FROM pg_namespace WHERE oid = relnamespace) FROM pg_class WHERE oid = member OFFSET 0) named, patterns
            WHERE subscription = id AND nspname ~ schema_pattern AND named.relname ~ name_pattern),
            relkind NOT IN ('r', 'p'))
    FROM pg_class c, subscribers WHERE c.oid = ANY (relations);
END $$;

-- Returns the facts that describe relations as they are now, printed under the same settings as in our own sessions. Of
-- tables with equal columns and indexes, such as partitions, the columns are described only once.
CREATE FUNCTION pgtandem.describe(relations oid[]) RETURNS text[] LANGUAGE plpgsql @AS_OUR_SESSIONS@ AS $$
DECLARE
    leaves constant oid[] := ARRAY(SELECT oid FROM pg_class WHERE oid = ANY (relations) AND relkind = 'r');
    patterns oid[] := leaves;
    facts text[];
BEGIN
    IF relations = '{}' THEN
        RETURN '{}';
    END IF;
    facts := ARRAY(
        SELECT pgtandem.fact('relation', c.oid::text, relkind::text, nspname::text, relname::text,
            (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid) WHERE relid <> c.oid))::text,
            (relpages::int8 * current_setting('block_size')::int)::text, greatest(reltuples, 0)::int8::text)
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ANY (relations)
        UNION ALL SELECT pgtandem.fact('subscriber', relation::text, subscriber, selected::text, r.oid::text,
            CASE WHEN @HAS_COLUMN_LIST@ THEN ARRAY(
                SELECT attname FROM pg_attribute WHERE attrelid = relation AND to_jsonb(r) -> 'prattrs' @> to_jsonb(attnum))::text END)
        FROM pgtandem.selection(relations) JOIN pg_publication p ON pubname = ('pgtandem_' || subscriber)::name
            LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = relation);
    IF cardinality(leaves) > 1 THEN
        SELECT array_agg(alike[1]), facts || array_agg(pgtandem.fact('alike', alike::text)) INTO patterns, facts FROM (
            SELECT array_agg(leaf) FROM unnest(leaves) leaf GROUP BY
                (SELECT string_agg(concat_ws(' ', attnum, atttypid, atttypmod, attcollation, attgenerated, attidentity, attnotnull, atthasdef, length(attname), attname), '')
                    FROM pg_attribute WHERE attrelid = leaf AND attnum > 0 AND NOT attisdropped),
                (SELECT string_agg(concat_ws('/', indkey, indnkeyatts, indclass, indcollation, indisprimary, indisreplident, indpred IS NULL), ',')
                    FROM pg_index WHERE indrelid = leaf)) groups (alike);
    END IF;
    IF leaves <> '{}' THEN
        facts := facts || ARRAY(@TABLES@) || ARRAY(@COLUMNS@) || ARRAY(
            SELECT pgtandem.fact('filled', attrelid::text, attname::text, attmissingval::text)
            FROM pg_attribute WHERE attrelid = ANY (leaves) AND atthasmissing AND NOT attisdropped);
    END IF;
    RETURN facts;
END $$;

CREATE FUNCTION pgtandem.sequence_values(relations oid[]) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    facts text[] := '{}';
    sequence regclass;
    value text;
BEGIN
    FOR sequence IN SELECT seqrelid FROM pg_sequence WHERE seqrelid = ANY (relations) AND has_table_privilege(seqrelid, 'SELECT') LOOP
        EXECUTE format('SELECT last_value FROM %s', sequence) INTO value;
        facts := facts || pgtandem.fact('value', sequence::oid::text, value);
    END LOOP;
    RETURN facts;
END $$;

-- Returns the relations that materialized views read. A function may read any relation, and is reported as 0.
CREATE FUNCTION pgtandem.inputs(views oid[]) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE inputs (relation) AS (
            SELECT unnest(views)
            UNION SELECT CASE refclassid WHEN 'pg_class'::regclass THEN refobjid ELSE 0 END
            FROM inputs JOIN pg_rewrite r ON ev_class = relation JOIN pg_depend ON classid = r.tableoid AND objid = r.oid
            WHERE refclassid = 'pg_class'::regclass OR refclassid = 'pg_operator'::regclass
                OR refclassid = 'pg_proc'::regclass AND (SELECT prolang NOT IN (12, 13) FROM pg_proc WHERE oid = refobjid))
        SELECT pgtandem.fact('input', input::text) FROM unnest(pgtandem.with_heirs(ARRAY(TABLE inputs))) input WHERE input <> ALL (views));
END $$;

-- Returns a plain CREATE TABLE for a table that was created from a query.
CREATE FUNCTION pgtandem.definition(relation oid) RETURNS text LANGUAGE sql AS $$
    SELECT format('CREATE %s TABLE %s (%s) USING %I %s %s',
        CASE relpersistence WHEN 'u' THEN 'UNLOGGED' END, c.oid::regclass,
        (SELECT string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
                'COLLATE ' || nullif(attcollation, typcollation)::regcollation), ', ' ORDER BY attnum)
            FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = c.oid AND attnum > 0),
        amname,
        (SELECT 'WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')' FROM pg_options_to_table(reloptions)),
        (SELECT 'TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = reltablespace))
    FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE c.oid = relation
$$;

-- Returns the users' relations, temporary ones included, that the objects of the command depend on, directly or through
-- their rules, constraints and defaults.
CREATE FUNCTION pgtandem.needs() RETURNS oid[] LANGUAGE plpgsql AS $$
DECLARE
    needed constant oid[] := ARRAY(
        WITH own AS (SELECT DISTINCT classid, objid FROM pg_event_trigger_ddl_commands()),
        parts AS (
            TABLE own UNION SELECT d.classid, d.objid FROM own JOIN pg_depend d ON refclassid = own.classid AND refobjid = own.objid
            WHERE deptype IN ('a', 'i') AND d.classid <> 'pg_class'::regclass)
        SELECT CASE refclassid WHEN 'pg_class'::regclass THEN refobjid WHEN 'pg_type'::regclass THEN (
            SELECT greatest(typrelid, (SELECT e.typrelid FROM pg_type e WHERE e.oid = t.typelem)) FROM pg_type t WHERE oid = refobjid) END
        FROM parts JOIN pg_depend USING (classid, objid));
BEGIN
    RETURN pgtandem.users(needed) || ARRAY(SELECT oid FROM pg_class WHERE oid = ANY (needed) AND relpersistence = 't');
END $$;

-- The tables whose names, or whose columns' types, are changed by a command on a schema or a type.
CREATE FUNCTION pgtandem.reached_by_name() RETURNS oid[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE reached (classid, objid) AS (
            SELECT classid, objid FROM pg_event_trigger_ddl_commands()
            WHERE command_tag IN ('ALTER SCHEMA', 'ALTER TYPE', 'ALTER DOMAIN', 'ALTER EXTENSION')
            UNION SELECT 'pg_type'::regclass, reltype FROM pg_event_trigger_ddl_commands()
                JOIN pg_class c ON classid = c.tableoid AND c.oid = objid AND relkind = 'c'
            UNION SELECT d.classid, d.objid FROM reached r JOIN pg_depend d ON refclassid = r.classid AND refobjid = r.objid
            WHERE d.classid IN ('pg_class'::regclass, 'pg_type'::regclass))
        SELECT objid FROM reached JOIN pg_class c ON classid = c.tableoid AND c.oid = objid AND relkind IN ('r', 'p'));
END $$;
