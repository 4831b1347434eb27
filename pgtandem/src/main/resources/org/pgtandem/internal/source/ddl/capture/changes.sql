-- Finds the objects that a command has changed, and describes them as they were before it and as they are after it.
--
-- A STABLE function reads under the snapshot of its caller. At the end of a command, that is still the snapshot with which
-- the command began. So a STABLE function that the trigger reaches only through STABLE functions sees the catalog as it
-- was before the command. The same function sees the catalog as it is now if a VOLATILE one calls it.
--
-- An object is named by a key, as in model.sql: the OID of its catalog, its own OID and its column number.

CREATE FUNCTION pgtandem.model(keys text[], prints boolean) RETURNS text LANGUAGE plpgsql STABLE @AS_OUR_SESSIONS@ AS $model$
@MODEL@
$model$;

-- Returns the key of the relation or domain that an object is a part of, or else the object's own.
CREATE FUNCTION pgtandem.root_of(catalog oid, object oid) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    relation oid;
BEGIN
    CASE catalog::regclass
        WHEN 'pg_class'::regclass THEN relation := (SELECT indrelid FROM pg_index WHERE indexrelid = object);
        WHEN 'pg_attrdef'::regclass THEN relation := (SELECT adrelid FROM pg_attrdef WHERE oid = object);
        WHEN 'pg_trigger'::regclass THEN relation := (SELECT tgrelid FROM pg_trigger WHERE oid = object);
        WHEN 'pg_rewrite'::regclass THEN relation := (SELECT ev_class FROM pg_rewrite WHERE oid = object);
        WHEN 'pg_policy'::regclass THEN relation := (SELECT polrelid FROM pg_policy WHERE oid = object);
        WHEN 'pg_statistic_ext'::regclass THEN relation := (SELECT stxrelid FROM pg_statistic_ext WHERE oid = object);
        WHEN 'pg_type'::regclass THEN relation := (SELECT nullif(typrelid, 0) FROM pg_type WHERE oid = object);
        WHEN 'pg_constraint'::regclass THEN
            RETURN (SELECT CASE conrelid WHEN 0 THEN '1247/' || contypid ELSE '1259/' || conrelid END || '/0' FROM pg_constraint WHERE oid = object);
        ELSE
    END CASE;
    RETURN coalesce('1259/' || relation, catalog || '/' || object) || '/0';
END $$;

CREATE FUNCTION pgtandem.relation_in(key text) RETURNS oid LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN starts_with(key, '1259/') THEN split_part(key, '/', 2)::oid END
$$;

-- Returns the objects that the server reports for the command, except temporary ones and our own. A GRANT has no key.
CREATE FUNCTION pgtandem.reported() RETURNS TABLE (type text, key text, root text) LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    SELECT object_type, CASE WHEN objsubid > 0 THEN 1249 WHEN object_type = 'index' THEN 2610 ELSE classid END || '/' || objid || '/' || objsubid, found.root
    FROM pg_event_trigger_ddl_commands(), pgtandem.root_of(classid, objid) found (root)
    WHERE coalesce(schema_name, '') !~ '^(pg_temp|pgtandem$)' AND (object_type, object_identity) IS DISTINCT FROM ('schema', 'pgtandem')
        AND object_type !~* '^(publication|subscription|large object)'
        AND NOT EXISTS (SELECT FROM pg_class WHERE oid = pgtandem.relation_in(found.root) AND relpersistence = 't' OFFSET 0);
END $$;

-- Returns the roots whose privileges a GRANT or REVOKE may have changed. The server reports only their type. The key
-- 0/0/0 stands for what the model lacks, such as a language or a system column.
CREATE FUNCTION pgtandem.granted(type text, may_name_columns boolean) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    CASE WHEN type IN ('TABLE', 'SEQUENCE') THEN
        RETURN ARRAY(
            -- A REVOKE on a table also reaches its columns.
            SELECT unnest(ARRAY['1259/' || oid || '/0'] || ARRAY(SELECT '0/0/0' FROM pg_attribute a WHERE attrelid = c.oid AND attnum < 0 AND age(a.xmax) <= 0))
            FROM pg_class c WHERE age(xmax) <= 0 AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relpersistence <> 't'
            UNION SELECT CASE WHEN attnum > 0 THEN '1259/' || attrelid ELSE '0/0' END || '/0' FROM pg_attribute WHERE may_name_columns AND age(xmax) <= 0
                AND EXISTS (SELECT FROM pg_class WHERE oid = attrelid AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't' OFFSET 0));
    WHEN type IN ('FUNCTION', 'PROCEDURE', 'ROUTINE') THEN
        RETURN ARRAY(SELECT '1255/' || oid || '/0' FROM pg_proc WHERE age(xmax) <= 0);
    WHEN type IN ('TYPE', 'DOMAIN') THEN
        RETURN ARRAY(SELECT CASE WHEN typtype = 'c' AND (SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c' THEN '1259/' || typrelid
            ELSE '1247/' || oid END || '/0' FROM pg_type WHERE age(xmax) <= 0);
    WHEN type = 'SCHEMA' THEN
        RETURN ARRAY(SELECT '2615/' || oid || '/0' FROM pg_namespace WHERE age(xmax) <= 0);
    ELSE
        RETURN '{0/0/0}';
    END CASE;
END $$;

-- Whether a transaction other than ours has written a catalog row, given the row's xmin or xmax.
CREATE FUNCTION pgtandem.has_committed(writer xid) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    ours constant bigint := txid_current();
BEGIN
    RETURN writer <> '0'::xid AND txid_status(ours + age((ours & 4294967295)::text::xid) - age(writer)) = 'committed';
END $$;

CREATE FUNCTION pgtandem.links(parents oid[]) RETURNS TABLE (child oid, writer xid, deleter xid, place tid) LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY SELECT inhrelid, xmin, xmax, ctid FROM pg_inherits WHERE inhparent = ANY (parents) AND (xmax <> '0'::xid OR age(xmin) <= 0);
END $$;

CREATE FUNCTION pgtandem.links_now(parents oid[]) RETURNS TABLE (child oid, writer xid, deleter xid, place tid) LANGUAGE sql AS $$
    SELECT * FROM pgtandem.links(parents)
$$;

CREATE FUNCTION pgtandem.locked(modes text) RETURNS oid[] LANGUAGE plpgsql AS $$
BEGIN
    RETURN ARRAY(SELECT relation FROM pg_lock_status() WHERE pid = pg_backend_pid() AND relation >= 16384 AND mode LIKE modes);
END $$;

-- Returns the partitions and child tables that a command on some tables may have changed. Those are the ones that it has
-- attached or detached, or else the ones that it has locked. A table's new name concerns them all.
CREATE FUNCTION pgtandem.heirs_concerned(relations oid[]) RETURNS oid[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    parents oid[];
    renamed boolean;
    found oid[];
BEGIN
    SELECT array_agg(c.oid), bool_or(c.oid::regclass::text <> format('%I.%I', nspname, relname)) INTO parents, renamed
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ANY (relations) AND (relkind = 'p' OR relhassubclass);
    IF parents IS NULL OR renamed THEN
        RETURN pgtandem.with_heirs(coalesce(parents, '{}'));
    END IF;
    found := ARRAY(
        SELECT min(child::int8)::oid FROM (
            SELECT child, place, deleter::text FROM pgtandem.links(parents)
            UNION ALL SELECT child, place, writer::text FROM pgtandem.links_now(parents)) versions (child, place, changer)
        GROUP BY place HAVING CASE WHEN count(*) = 1 THEN NOT pgtandem.has_committed(min(changer)::xid) END);
    IF found <> '{}' THEN
        RETURN pgtandem.with_heirs(found);
    END IF;
    found := pgtandem.locked('%');
    found := ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhrelid = ANY (found));
    RETURN CASE WHEN found = '{}' THEN found ELSE ARRAY(SELECT unnest(found) INTERSECT SELECT unnest(pgtandem.with_heirs(parents))) END;
END $$;

-- Returns the catalog rows of parts that our transaction may have written or replaced.
CREATE FUNCTION pgtandem.part_rows(roots oid[]) RETURNS TABLE (part text, of_root text, writer xid, deleter xid, source oid, place tid)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY SELECT * FROM (@PARTS@) parts WHERE xmax <> '0'::xid OR age(xmin) <= 0;
END $$;

CREATE FUNCTION pgtandem.part_rows_now(roots oid[]) RETURNS TABLE (part text, of_root text, writer xid, deleter xid, source oid, place tid)
LANGUAGE sql AS $$
    SELECT * FROM pgtandem.part_rows(roots)
$$;

-- Returns the keys of the parts that the command has changed, with those of their roots. Returns null if another
-- transaction has committed a change of one since the command's snapshot, as while the command waited for a lock.
CREATE FUNCTION pgtandem.changed_parts(roots oid[]) RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    keys text[];
    writers xid[];
BEGIN
    SELECT array_agg(part) FILTER (WHERE changed) || array_agg(of_root) FILTER (WHERE changed), array_agg(DISTINCT writer)::xid[] INTO keys, writers
    FROM (
        SELECT part, min(of_root), count(*) = 1, coalesce(min(deleter), min(writer)) FROM (
            SELECT part, of_root, source, place, deleter::text, NULL FROM pgtandem.part_rows(roots)
            UNION ALL SELECT part, of_root, source, place, NULL, writer::text FROM pgtandem.part_rows_now(roots)
        ) versions (part, of_root, source, place, deleter, writer) GROUP BY part, source, place) compared (part, of_root, changed, writer);
    IF EXISTS (SELECT FROM (SELECT unnest(writers) UNION ALL SELECT xmax FROM pg_class WHERE oid = ANY (roots) AND xmax <> '0'::xid) others (writer)
        WHERE pgtandem.has_committed(writer))
    THEN
        RETURN NULL;
    END IF;
    RETURN coalesce(keys, '{}');
END $$;

-- Whether another transaction has committed a change of a routine, type or schema since the command's snapshot. A new
-- label leaves no trace in an enum's own row, and a transaction with one snapshot would never see it.
CREATE FUNCTION pgtandem.is_outdated(tag text, roots text[]) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    oids constant oid[] := ARRAY(SELECT split_part(root, '/', 2)::oid FROM unnest(roots) root WHERE NOT starts_with(root, '1259/'));
BEGIN
    IF oids = '{}' THEN
        RETURN false;
    END IF;
    RETURN tag = 'ALTER TYPE' AND current_setting('transaction_isolation') IN ('repeatable read', 'serializable') OR EXISTS (
        SELECT FROM (
            SELECT xmax FROM pg_proc WHERE oid = ANY (oids) UNION ALL SELECT xmax FROM pg_type WHERE oid = ANY (oids)
            UNION ALL SELECT xmax FROM pg_namespace WHERE oid = ANY (oids) OFFSET 0) versions (deleter)
        WHERE pgtandem.has_committed(deleter));
END $$;

-- Finds what the command has changed. "heirs" are the partitions and child tables that it concerns. "keys" are the changed
-- objects and "before" their former state, or both are null if the model cannot tell what the command did.
CREATE FUNCTION pgtandem.observe(tag text, context text, depth int, OUT heirs oid[], OUT keys text[], OUT before text) LANGUAGE plpgsql STABLE AS $$
DECLARE
    dropped constant text[] := coalesce(nullif(pgtandem.setting('dropped_' || depth), ''), '{}');
    roots text[];
    grant_type text;
    parts text[];
BEGIN
    SELECT array_agg(key) FILTER (WHERE key IS NOT NULL), array_agg(root) FILTER (WHERE key IS NOT NULL), min(type) FILTER (WHERE key IS NULL)
    INTO keys, roots, grant_type FROM pgtandem.reported();
    heirs := '{}';
    IF tag IN ('ALTER TABLE', 'ALTER INDEX', 'ALTER TRIGGER', 'CREATE INDEX', 'CREATE TRIGGER') AND roots IS NOT NULL THEN
        heirs := pgtandem.heirs_concerned(ARRAY(SELECT pgtandem.relation_in(unnest(roots))));
    END IF;
    IF tag !~ '^((CREATE|ALTER|DROP) (SCHEMA|TABLE|INDEX|SEQUENCE|VIEW|MATERIALIZED VIEW|TYPE|DOMAIN|FUNCTION|PROCEDURE|ROUTINE|TRIGGER|RULE|POLICY)|CREATE TABLE AS|SELECT INTO|COMMENT|GRANT|REVOKE)$'
        OR roots IS NULL AND grant_type IS NULL AND dropped = '{}'
    THEN
        keys := NULL;
        RETURN;
    END IF;
    IF grant_type IS NOT NULL THEN
        roots := roots || pgtandem.granted(grant_type, starts_with(context, 'SQL function')
            OR strpos(coalesce(nullif(split_part(context, E'"\nPL/', 1), ''), current_query()), '(') > 0);
    END IF;
    IF dropped <> '{}' THEN
        roots := roots || ARRAY(SELECT pgtandem.root_of(split_part(key, '/', 1)::oid, split_part(key, '/', 2)::oid) FROM unnest(dropped) key);
        keys := keys || ARRAY(SELECT key FROM unnest(dropped) key WHERE key !~ '^(1259|1247|2604)/');
    END IF;
    IF tag = 'ALTER TABLE' THEN
        -- The sequence of an identity column says how the column is generated. A new type replaces other tables' foreign keys.
        roots := roots || ARRAY(
            SELECT pgtandem.root_of(classid, objid) FROM unnest(roots) root JOIN pg_depend d ON refclassid = 1259 AND refobjid = pgtandem.relation_in(root)
            WHERE refobjsubid > 0 AND (classid = 1259 AND deptype = 'i' OR classid = 2606 AND d.xmax <> '0'::xid));
    END IF;
    parts := pgtandem.changed_parts(heirs || ARRAY(SELECT split_part(root, '/', 2)::oid FROM unnest(roots) root WHERE root ~ '^(1259|1247)/'));
    IF parts IS NULL OR pgtandem.is_outdated(tag, roots) THEN
        keys := NULL;
        RETURN;
    END IF;
    -- A table that is attached or detached may have no part that changes.
    keys := ARRAY(SELECT DISTINCT unnest(keys || roots || parts || CASE WHEN parts = '{}' THEN ARRAY(SELECT '1259/' || unnest(heirs) || '/0') END));
    -- A subscriber holds the objects of one command in its heap.
    IF cardinality(keys) > 10000 THEN
        keys := NULL;
    ELSE
        before := pgtandem.model(keys, false);
    END IF;
END $$;
