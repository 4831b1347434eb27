-- The event triggers, and what each records.

CREATE FUNCTION pgtandem.record_start(depth int, context text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- Found first, since our own DDL changes who the caller is.
    unlogged constant oid[] := pgtandem.altered_with(context, 'set\s+unlogged');
    table_oid oid;
    subscribers text[];
BEGIN
    -- The server refuses to make a published table unlogged, or to drop or retype a column that a filter names.
    FOR table_oid, subscribers IN
        SELECT relation, pgtandem.subscribers_of(relation) FROM unnest(unlogged) relation
        UNION ALL SELECT relation, array_agg(DISTINCT subscriber)
        FROM pgtandem.filtered_columns(), regexp_replace(attname, '\W', '\\\&', 'g') AS word
        WHERE relation = ANY (pgtandem.with_heirs(pgtandem.altered_with(context,
            '(?:drop\s+(?:column\s+)?(?:if\s+exists\s+)?"?' || word || '\M|alter\s+(?:column\s+)?"?' || word || '"?\s+(?:set\s+data\s+)?type)', true)))
        GROUP BY 1
    LOOP
        subscribers := ARRAY(SELECT unnest(subscribers) INTERSECT SELECT unnest(pgtandem.subscribers_of(table_oid)));
        CONTINUE WHEN subscribers = '{}';
        PERFORM pgtandem.unpublish(table_oid, subscribers);
        PERFORM pgtandem.write_log(depth, pgtandem.describe(ARRAY[table_oid]));
    END LOOP;
    PERFORM pgtandem.before_unlogged(relation) FROM unnest(unlogged) relation;
END $$;

-- Unpublishes the member tables of an extension that is being updated. The update script may change them, and will do so
-- on the target too. Being published could make the script fail, so they leave the publications and are copied again
-- afterwards.
CREATE FUNCTION pgtandem.record_extension_update(depth int, context text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    relation oid;
BEGIN
    FOR relation IN
        SELECT objid FROM pg_extension e JOIN pg_depend ON refclassid = e.tableoid AND refobjid = e.oid AND deptype = 'e'
        WHERE classid = 'pg_class'::regclass AND pgtandem.subscribers_of(objid) <> '{}'
            AND coalesce(nullif(context, ''), current_query()) ~* pgtandem.allowing_comments('extension\s+"?' || regexp_replace(extname, '\W', '\\\&', 'g') || '"?\s+update')
    LOOP
        PERFORM pgtandem.unpublish(relation, pgtandem.subscribers_of(relation));
        PERFORM pgtandem.write_log(depth, pgtandem.describe(ARRAY[relation]));
    END LOOP;
END $$;

CREATE FUNCTION pgtandem.record_rewrite(depth int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    relation constant oid := pg_event_trigger_table_rewrite_oid();
BEGIN
    IF pgtandem.users(ARRAY[relation]) <> '{}' THEN
        PERFORM pgtandem.write_log(depth, ARRAY[pgtandem.fact('rewritten', relation::text, pg_event_trigger_table_rewrite_reason()::text)]);
    END IF;
END $$;

CREATE FUNCTION pgtandem.record_drops(depth int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    facts text[];
    survivors oid[];
    dropped_index boolean;
BEGIN
    SELECT array_agg(pgtandem.fact('dropped', object_type, object_identity, address_names[cardinality(address_names)],
            CASE WHEN classid = 'pg_class'::regclass AND objsubid = 0 THEN objid END::text, original::text, part_of::text)),
        array_agg(part_of), bool_or(object_type = 'index')
    INTO facts, survivors, dropped_index
    FROM pg_event_trigger_dropped_objects(), LATERAL (
        SELECT CASE WHEN object_type IN ('table column', 'table constraint', 'default value', 'trigger', 'rule', 'policy') THEN (
            SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE nspname = address_names[1]::name AND relname = address_names[2]::name) END) parent (part_of)
    WHERE NOT is_temporary AND coalesce(schema_name, address_names[1], '') !~ '^(pg_temp|pg_toast|pgtandem$)'
        AND object_type !~ '^(publication|subscription)';
    IF facts IS NULL THEN
        RETURN;
    END IF;
    survivors := pgtandem.users(survivors || ARRAY(
        SELECT oid FROM pg_class WHERE dropped_index AND CASE relreplident WHEN 'i' THEN NOT pgtandem.has_key(oid, 'i') END));
    PERFORM pgtandem.maintain(survivors, '{}', '{}');
    PERFORM pgtandem.write_log(depth, facts || pgtandem.describe(survivors));
END $$;

-- Returns the constraints for which the same statement can have a different result in another major version: the columns
-- that are known to have no nulls, the name and column of each NOT NULL constraint, and the tables that foreign keys
-- refer to.
CREATE FUNCTION pgtandem.constraints_of(relations oid[]) RETURNS text[] LANGUAGE plpgsql SET quote_all_identifiers = off AS $$
BEGIN
    RETURN ARRAY(
        SELECT pgtandem.fact('constraints', relation::text, ARRAY(
            SELECT attname FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND attnotnull AND attnum <> ALL (ARRAY(
                SELECT conkey[1] FROM pg_constraint WHERE conrelid = relation AND contype = 'n' AND NOT convalidated)))::text, ARRAY(
            SELECT unnest(ARRAY[conname, attname]) FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1]
            WHERE conrelid = relation AND contype = 'n')::text, ARRAY(
            SELECT confrelid::regclass FROM pg_constraint WHERE conrelid = relation AND contype = 'f' AND conparentid = 0)::text)
        FROM unnest(relations) relation);
END $$;

-- Publishes the new tables of a command, and then returns the facts about what the command did to relations.
CREATE FUNCTION pgtandem.effects(tag text, context text, subjects oid[]) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    created constant oid[] := pgtandem.users(ARRAY(
        SELECT objid FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass AND command_tag ~ '^(CREATE|SELECT INTO)'));
    moved oid[] := '{}';
    set_full oid[] := '{}';
    touched oid[];
BEGIN
    IF tag = 'ALTER TABLE' THEN
        moved := pgtandem.named(context, '(?:at|de)tach\s+partition\s+NAME');
        set_full := pgtandem.altered_with(context, 'replica\s+identity\s+full');
    END IF;
    -- Attaching one partition leaves its thousands of siblings alone.
    IF moved <> '{}' AND coalesce(nullif(context, ''), current_query()) !~* 'alter\s+table.*alter\s+table' THEN
        touched := pgtandem.users(subjects || pgtandem.with_heirs(moved));
    ELSE
        touched := pgtandem.users(pgtandem.with_heirs(subjects || moved || pgtandem.reached_by_name()));
    END IF;
    PERFORM pgtandem.maintain(touched, created, set_full);
    RETURN pgtandem.describe(touched) || ARRAY(
        SELECT pgtandem.fact('created', relation::text, pg_relation_size(relation)::text,
            CASE WHEN tag IN ('CREATE TABLE AS', 'SELECT INTO') THEN pgtandem.definition(relation) END)
        FROM unnest(created) relation
    ) || ARRAY(SELECT pgtandem.fact('needs', relation::text) FROM unnest(pgtandem.needs()) relation) || ARRAY(
        SELECT pgtandem.fact('check', conrelid::text, conname::text, pg_get_constraintdef(c.oid))
        FROM pg_constraint c JOIN pg_class r ON r.oid = conrelid
        WHERE conrelid = ANY (moved) AND contype = 'c' AND NOT relispartition
    ) || ARRAY(
        SELECT pgtandem.fact('function setting', object_identity, entry)
        FROM pg_event_trigger_ddl_commands() JOIN pg_proc ON oid = objid, unnest(proconfig) entry
        WHERE tag ~ ' (FUNCTION|PROCEDURE|ROUTINE)$' AND classid = 'pg_proc'::regclass
    ) || CASE WHEN tag IN ('CREATE TABLE', 'ALTER TABLE', 'COMMENT') THEN pgtandem.constraints_of(touched) END
    || CASE WHEN tag LIKE 'ALTER %' THEN pgtandem.sequence_values(touched) WHEN tag LIKE '%MATERIALIZED VIEW' THEN pgtandem.inputs(touched) END;
END $$;

CREATE FUNCTION pgtandem.record_end(depth int, context text, tag text, ordinal bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    stamp constant text := extract(epoch FROM statement_timestamp());
    facts text[];
    subjects oid[];
    query text;
BEGIN
    SELECT array_agg(pgtandem.fact('object', object_type, (pgtandem.users(ARRAY[relation]))[1]::text,
            (SELECT relname::text FROM pg_class WHERE object_type = 'index' AND oid = objid))), array_agg(relation)
    INTO facts, subjects
    FROM pg_event_trigger_ddl_commands(), pgtandem.relation_of(classid, objid) relation
    WHERE coalesce(schema_name, '') !~ '^(pg_temp|pgtandem$)' AND (object_type, object_identity) IS DISTINCT FROM ('schema', 'pgtandem')
        AND object_type !~* '^(publication|subscription|large object)'
        AND NOT EXISTS (SELECT FROM pg_class WHERE oid = relation AND relpersistence = 't');
    -- The subscriber counts the statements of a string that a function runs, so it must hear of each.
    IF facts IS NULL AND tag <> 'DROP OWNED' AND pgtandem.setting('unfinished') <> 'true' AND context !~ ';\s*[^[:space:]"]' THEN
        RETURN;
    END IF;
    IF context = '' AND pgtandem.setting('logged_query') <> stamp THEN
        query := current_query();
        PERFORM set_config('pgtandem.logged_query', stamp, true);
    END IF;
    -- Our own DDL in effects() would change who the caller is.
    facts := pgtandem.circumstances(tag, context, ordinal) || facts;
    facts := facts || pgtandem.effects(tag, context, coalesce(subjects, '{}'));
    PERFORM pgtandem.write_log(depth, facts || pgtandem.fact('end'), query);
END $$;

-- Stores the role and search path of the caller. It runs as the caller, directly before capture(), so no other code can
-- change the values in between.
CREATE FUNCTION pgtandem.note_caller() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_catalog.set_config('pgtandem.caller', current_user::pg_catalog.text, true),
        pg_catalog.set_config('pgtandem.caller_path', pg_catalog.current_schemas(false)::pg_catalog.text, true);
END $$;

-- The main trigger function. Its settings force index scans on the catalogs, whose statistics are stale during a
-- migration that creates thousands of tables.
CREATE FUNCTION pgtandem.capture() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET enable_tidscan = on SET enable_nestloop = on
SET client_min_messages = warning AS $$
DECLARE
    stack text := coalesce(current_setting('pgtandem.ddl_stack', true), '');
    depth int;
    context text;
    ordinal bigint;
    failure text;
BEGIN
    IF TG_EVENT = 'ddl_command_start' THEN
        stack := stack || CASE WHEN TG_TAG IN ('CREATE EXTENSION', 'ALTER EXTENSION') THEN 'q' ELSE 'c' END;
    END IF;
    -- A CONCURRENTLY command commits on its way, and so ends with an empty stack.
    depth := greatest(1, length(stack));
    PERFORM set_config('pgtandem.ddl_stack', CASE TG_EVENT WHEN 'ddl_command_end' THEN left(stack, -1) ELSE stack END, true);
    IF strpos(left(stack, -1), 'q') > 0 OR TG_TAG = 'REINDEX' OR TG_EVENT = 'ddl_command_start' AND TG_TAG NOT IN ('ALTER TABLE', 'ALTER EXTENSION') THEN
        RETURN;
    END IF;
    GET DIAGNOSTICS context = PG_CONTEXT;
    context := coalesce(substring(context FROM '\n(.*)'), '');
    -- Outside the block, since a failure in there would undo the count.
    IF TG_EVENT = 'ddl_command_end' AND context = '' AND TG_TAG <> 'SELECT INTO' AND strpos(rtrim(current_query(), E'; \t\r\n'), ';') > 0 THEN
        ordinal := pgtandem.count_statement();
    END IF;
    BEGIN
        IF TG_EVENT = 'ddl_command_start' AND TG_TAG = 'ALTER EXTENSION' THEN
            PERFORM pgtandem.record_extension_update(depth, context);
        ELSIF TG_EVENT = 'ddl_command_start' THEN
            PERFORM pgtandem.record_start(depth, context);
        ELSIF TG_EVENT = 'table_rewrite' THEN
            PERFORM pgtandem.record_rewrite(depth);
        ELSIF TG_EVENT = 'sql_drop' THEN
            PERFORM pgtandem.record_drops(depth);
        ELSE
            -- Version 13's log table must not stay in a FOR ALL TABLES publication. If this fails, the subscriber drops it.
            IF TG_TAG = 'CREATE PUBLICATION' AND EXISTS (SELECT FROM pg_publication WHERE puballtables) THEN
                PERFORM pgtandem.try('DROP TABLE IF EXISTS pgtandem.ddl_log');
            END IF;
            PERFORM pgtandem.record_end(depth, context, TG_TAG, ordinal);
        END IF;
    EXCEPTION WHEN OTHERS THEN
        failure := SQLERRM;
    END;
    IF failure IS NOT NULL THEN
        BEGIN
            PERFORM pgtandem.write_log(depth, ARRAY[pgtandem.fact('failure', TG_TAG, failure)]
                || CASE TG_EVENT WHEN 'ddl_command_end' THEN ARRAY[pgtandem.fact('end')] END);
        EXCEPTION WHEN OTHERS THEN
            RAISE WARNING 'pgtandem could not record this %: %', TG_TAG, SQLERRM;
        END;
    END IF;
END $$;


