-- The event triggers, and what each records.

CREATE FUNCTION pgtandem.record_start(depth int, context text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- Found first, since our own DDL changes who the caller is.
    unlogged constant oid[] := pgtandem.altered_with(context, 'set\s+unlogged');
    table_oid oid;
    subscribers text[];
BEGIN
    -- The server refuses to make a published table unlogged, to give its virtual column another expression, or to drop or
    -- retype a column that a filter names.
    FOR table_oid, subscribers IN
        SELECT relation, pgtandem.subscribers_of(relation) FROM unnest(unlogged) relation
        UNION ALL SELECT relation, pgtandem.subscribers_of(relation)
        FROM unnest(pgtandem.with_heirs(pgtandem.altered_with(context, 'alter\s[^;]*set\s+expression'))) relation
        WHERE EXISTS (SELECT FROM pg_attribute WHERE attrelid = relation AND attgenerated = 'v')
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
    keys text[];
BEGIN
    SELECT array_agg(pgtandem.fact('dropped', object_type, object_identity, address_names[cardinality(address_names)],
            CASE WHEN classid = 'pg_class'::regclass AND objsubid = 0 THEN objid END::text, original::text, part_of::text, objid::text)),
        array_agg(part_of), bool_or(object_type = 'index'),
        -- What only goes with another object, such as an array type, is of no interest unless it is a relation or a part of one.
        array_agg(classid || '/' || objid || '/0') FILTER (WHERE original OR normal OR classid IN (1259, 2604, 2606, 2618, 2620, 3256))
    INTO facts, survivors, dropped_index, keys
    FROM pg_event_trigger_dropped_objects(), LATERAL (
        SELECT CASE WHEN object_type IN ('table column', 'table constraint', 'default value', 'trigger', 'rule', 'policy') THEN (
            SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE nspname = address_names[1]::name AND relname = address_names[2]::name) END) parent (part_of)
    WHERE NOT is_temporary AND coalesce(schema_name, address_names[1], '') !~ '^(pg_temp|pg_toast|pgtandem$)'
        AND object_type !~ '^(publication|subscription)';
    IF facts IS NULL THEN
        RETURN;
    END IF;
    PERFORM set_config('pgtandem.dropped_' || depth, keys::text, true);
    survivors := pgtandem.users(survivors || ARRAY(
        SELECT oid FROM pg_class WHERE dropped_index AND CASE relreplident WHEN 'i' THEN NOT pgtandem.has_key(oid, 'i') END));
    PERFORM pgtandem.maintain(survivors, '{}', '{}');
    PERFORM pgtandem.write_log(depth, facts || pgtandem.describe(survivors));
END $$;

-- Publishes the new tables of a command, and then returns the facts about what the command did to relations.
CREATE FUNCTION pgtandem.effects(tag text, context text, subjects oid[], heirs oid[]) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    created oid[] := '{}';
    touched oid[] := subjects || heirs;
    facts text[];
BEGIN
    IF tag IN ('ALTER SCHEMA', 'ALTER TYPE', 'ALTER DOMAIN', 'ALTER EXTENSION') THEN
        touched := pgtandem.with_heirs(touched || pgtandem.reached_by_name());
    END IF;
    touched := pgtandem.users(touched);
    IF touched <> '{}' THEN
        created := ARRAY(
            SELECT DISTINCT objid FROM pg_event_trigger_ddl_commands()
            WHERE classid = 'pg_class'::regclass AND command_tag ~ '^(CREATE|SELECT INTO)' AND objid = ANY (touched));
        PERFORM pgtandem.maintain(touched, created,
            CASE WHEN tag = 'ALTER TABLE' THEN pgtandem.altered_with(context, 'replica\s+identity\s+full') ELSE '{}' END);
        facts := pgtandem.describe(touched) || ARRAY(
            SELECT pgtandem.fact('created', relation::text, pg_relation_size(relation)::text,
                CASE WHEN tag IN ('CREATE TABLE AS', 'SELECT INTO') THEN pgtandem.definition(relation) END)
            FROM unnest(created) relation);
    END IF;
    IF tag = 'ALTER TABLE' AND heirs <> '{}' THEN
        facts := facts || ARRAY(
            SELECT pgtandem.fact('check', conrelid::text, conname::text, pg_get_constraintdef(c.oid))
            FROM pg_class r JOIN pg_constraint c ON conrelid = r.oid
            WHERE r.oid = ANY (heirs) AND NOT relispartition AND contype = 'c' AND coninhcount = 0);
    END IF;
    RETURN facts || ARRAY(SELECT pgtandem.fact('needs', relation::text) FROM unnest(pgtandem.needs()) relation)
        || CASE WHEN tag LIKE 'ALTER %' THEN pgtandem.sequence_values(touched) WHEN tag LIKE '%MATERIALIZED VIEW' THEN pgtandem.inputs(touched) END;
END $$;

-- Logs the end of a command. The last three parameters are the results of observe().
CREATE FUNCTION pgtandem.record_end(depth int, context text, tag text, ordinal bigint, heirs oid[], keys text[], before text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    stamp constant text := extract(epoch FROM statement_timestamp());
    facts text[];
    subjects oid[];
    query text;
BEGIN
    SELECT array_agg(pgtandem.fact('object', type, (pgtandem.users(ARRAY[pgtandem.relation_in(root)]))[1]::text,
            CASE type WHEN 'index' THEN (SELECT relname::text FROM pg_class WHERE oid = split_part(key, '/', 2)::oid) END)),
        array_agg(pgtandem.relation_in(root))
    INTO facts, subjects FROM pgtandem.reported();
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
    facts := facts || pgtandem.effects(tag, context, coalesce(subjects, '{}'), coalesce(heirs, pgtandem.with_heirs(subjects)));
    IF before IS NOT NULL THEN
        facts := facts || ('{"keys": ' || to_json(keys) || ', "before": ' || before
            || ', "after": ' || pgtandem.model(keys, tag NOT IN ('GRANT', 'REVOKE', 'COMMENT')) || '}');
    END IF;
    PERFORM pgtandem.write_log(depth, facts || pgtandem.fact('end'), query);
END $$;

-- Stores the role and search path of the caller. It runs as the caller, directly before capture(), so no other code can
-- change the values in between.
CREATE FUNCTION pgtandem.note_caller() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_catalog.set_config('pgtandem.caller', current_user::pg_catalog.text, true),
        pg_catalog.set_config('pgtandem.caller_path', pg_catalog.current_schemas(false)::pg_catalog.text, true);
END $$;

-- Logs an event, or why that has failed. The last three parameters are the results of observe(), if it has run.
CREATE FUNCTION pgtandem.record_event(event text, tag text, depth int, context text, heirs oid[], keys text[], before text)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    ordinal bigint;
    failure text;
BEGIN
    -- Outside the block, since a failure in there would undo the count.
    IF event = 'ddl_command_end' AND context = '' AND tag <> 'SELECT INTO' AND strpos(rtrim(current_query(), E'; \t\r\n'), ';') > 0 THEN
        ordinal := pgtandem.count_statement();
    END IF;
    BEGIN
        IF event = 'ddl_command_start' AND tag = 'ALTER EXTENSION' THEN
            PERFORM pgtandem.record_extension_update(greatest(depth, 1), context);
        ELSIF event = 'ddl_command_start' THEN
            PERFORM pgtandem.record_start(greatest(depth, 1), context);
        ELSIF event = 'table_rewrite' THEN
            PERFORM pgtandem.record_rewrite(greatest(depth, 1));
        ELSIF event = 'sql_drop' THEN
            PERFORM pgtandem.record_drops(greatest(depth, 1));
        ELSE
            -- Version 13's log table must not stay in a FOR ALL TABLES publication. If this fails, the subscriber drops it.
            IF tag = 'CREATE PUBLICATION' AND EXISTS (SELECT FROM pg_publication WHERE puballtables) THEN
                PERFORM pgtandem.try('DROP TABLE IF EXISTS pgtandem.ddl_log');
            END IF;
            -- A CONCURRENTLY command has no earlier snapshot. It has only added an index, or it has locked a partition.
            IF depth = 0 AND tag = 'CREATE INDEX' THEN
                SELECT '{}', ARRAY[key, root], pgtandem.model(ARRAY[root], false) INTO heirs, keys, before FROM pgtandem.reported();
            ELSIF depth = 0 THEN
                heirs := pgtandem.with_heirs(pgtandem.locked('AccessExclusiveLock'));
            END IF;
            PERFORM pgtandem.record_end(greatest(depth, 1), context, tag, ordinal, heirs, keys, before);
        END IF;
    EXCEPTION WHEN OTHERS THEN
        failure := SQLERRM;
    END;
    IF event = 'ddl_command_end' THEN
        PERFORM set_config('pgtandem.dropped_' || greatest(depth, 1), '', true);
    END IF;
    IF failure IS NOT NULL THEN
        BEGIN
            PERFORM pgtandem.write_log(greatest(depth, 1), ARRAY[pgtandem.fact('failure', tag, failure)]
                || CASE event WHEN 'ddl_command_end' THEN ARRAY[pgtandem.fact('end')] END);
        EXCEPTION WHEN OTHERS THEN
            RAISE WARNING 'pgtandem could not record this %: %', tag, SQLERRM;
        END;
    END IF;
    RETURN failure IS NULL;
END $$;

-- The main trigger function. It is STABLE so that observe() sees the catalog from before the command. Its settings force
-- index scans on the catalogs, whose statistics are stale during a migration that creates thousands of tables.
--
-- A CONCURRENTLY command commits on its way, and so ends with an empty stack and perhaps with no snapshot at all. This
-- function therefore runs no query of its own.
CREATE FUNCTION pgtandem.capture() RETURNS event_trigger LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET enable_tidscan = on SET enable_nestloop = on
SET enable_indexscan = on SET enable_bitmapscan = off SET max_parallel_workers_per_gather = 0 SET client_min_messages = warning AS $$
DECLARE
    stack text := coalesce(current_setting('pgtandem.ddl_stack', true), '');
    context text;
    heirs oid[];
    keys text[];
    before text;
    unused text;
BEGIN
    IF TG_EVENT = 'ddl_command_start' THEN
        stack := stack || CASE WHEN TG_TAG IN ('CREATE EXTENSION', 'ALTER EXTENSION') THEN 'q' ELSE 'c' END;
    END IF;
    unused := set_config('pgtandem.ddl_stack', CASE TG_EVENT WHEN 'ddl_command_end' THEN left(stack, -1) ELSE stack END, true);
    IF strpos(left(stack, -1), 'q') > 0 OR TG_TAG = 'REINDEX' OR TG_EVENT = 'ddl_command_start' AND TG_TAG NOT IN ('ALTER TABLE', 'ALTER EXTENSION') THEN
        RETURN;
    END IF;
    GET DIAGNOSTICS context = PG_CONTEXT;
    context := coalesce(substring(context FROM '\n(.*)'), '');
    IF TG_EVENT = 'ddl_command_end' AND stack <> '' THEN
        BEGIN
            SELECT * INTO heirs, keys, before FROM pgtandem.observe(TG_TAG, context, length(stack));
        EXCEPTION WHEN OTHERS THEN
            -- The command is then logged without its objects, and the subscriber replays its text.
            RAISE LOG 'pgtandem could not describe this %: %', TG_TAG, SQLERRM;
        END;
    END IF;
    unused := pgtandem.record_event(TG_EVENT, TG_TAG, length(stack), context, heirs, keys, before);
END $$;
