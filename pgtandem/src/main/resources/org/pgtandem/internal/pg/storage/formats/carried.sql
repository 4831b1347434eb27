-- The constraints, triggers and rules that came from a source. The kind 'not null' is a domain's NOT NULL.
-- A row of kind 'table' records that a sink has listed that table's constraints, triggers and rules.
-- A constraint has a relation or a domain, and 0 for the other. "enabled" and "valid" are as on the source.
CREATE TABLE pgtandem.carried (
    subscription text NOT NULL, kind text NOT NULL, relation regclass NOT NULL, domain regtype NOT NULL, name name NOT NULL,
    object oid NOT NULL, enabled "char", valid boolean NOT NULL DEFAULT false, reason text);
ALTER TABLE pgtandem.carried REPLICA IDENTITY FULL;
CREATE INDEX ON pgtandem.carried (relation, domain);

-- The functions below are SQL and not Java so that psql alone can restore what is bypassed. That is needed for a sink,
-- and for a target that `pgtandem drop` cannot reach.

-- Returns whether a constraint exempts our role. It searches the expression's node tree for the bytes of
-- 'set aside by pgtandem', because deparsing the expression would lock the table.
CREATE FUNCTION pgtandem.has_exemption(tree text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(pg_catalog.strpos(tree, '115 101 116 32 97 115 105 100 101 32 98 121 32 112 103 116 97 110 100 101 109') > 0, false)
$$;

-- The constraints, triggers and rules that are bypassed now, and so differ from the source's. An object is matched by
-- its name or its OID, because a rename changes the first and a restore the second.
-- A constraint that has no exemption is listed until it has been validated again.
CREATE VIEW pgtandem.set_aside (subscription, kind, relation, domain, name, object, enabled, valid, exempts, what, reason) AS
SELECT subscription, kind, relation, domain, conname, k.oid, enabled, valid OR convalidated, pgtandem.has_exemption(conbin::text),
    format('constraint %I on %s', conname, CASE contypid WHEN 0 THEN relation::text ELSE 'domain ' || domain END),
    coalesce(reason, 'it is a copy of one that refused rows of the source')
FROM pgtandem.carried JOIN pg_constraint k ON (conrelid, contypid) = (relation, domain) AND (k.oid = object OR conname = name)
WHERE kind = 'constraint' AND (pgtandem.has_exemption(conbin::text) OR valid AND NOT convalidated)
UNION SELECT subscription, kind, relation, domain, present.name, present.oid, enabled, false, false,
    format('%s %I on %s', kind, present.name, relation),
    'it is enabled ' || CASE enabled WHEN 'A' THEN 'ALWAYS' ELSE 'for REPLICA' END || ', and would act on replicated rows'
FROM pgtandem.carried, LATERAL (
    SELECT oid, tgname, tgenabled FROM pg_trigger WHERE kind = 'trigger' AND tgrelid = relation
    UNION ALL SELECT oid, rulename, ev_enabled FROM pg_rewrite WHERE kind = 'rule' AND ev_class = relation) present (oid, name, mode)
WHERE kind IN ('trigger', 'rule') AND (present.oid = object OR present.name = carried.name) AND mode <> enabled
UNION SELECT subscription, kind, relation, domain, name, t.oid, enabled, true, false, 'NOT NULL on domain ' || domain, reason
FROM pgtandem.carried JOIN pg_type t ON t.oid = domain WHERE kind = 'not null' AND reason IS NOT NULL AND NOT typnotnull;

-- Returns the script that restores a domain's NOT NULL: first as a NOT VALID CHECK constraint, and then as NOT NULL.
CREATE FUNCTION pgtandem.not_null_script(domain regtype, valid boolean) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(CASE WHEN valid THEN 'ALTER DOMAIN %1$s SET NOT NULL; ALTER DOMAIN %1$s DROP CONSTRAINT IF EXISTS restored_not_null'
        ELSE 'ALTER DOMAIN %1$s DROP CONSTRAINT IF EXISTS restored_not_null; ALTER DOMAIN %1$s ADD CONSTRAINT restored_not_null CHECK (num_nulls(VALUE) = 0) NOT VALID' END, domain)
$$;

CREATE FUNCTION pgtandem.enabling(kind text, relation regclass, name name, mode "char") RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('ALTER TABLE %s %s %s %I', relation,
        CASE mode WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA' WHEN 'D' THEN 'DISABLE' ELSE 'ENABLE' END, upper(kind), name)
$$;

-- Returns the constraints that inheritance ties to the given one, each with the number of its table's ancestors.
-- They can only be changed together.
CREATE FUNCTION pgtandem.constraint_family(member oid) RETURNS TABLE (object oid, depth bigint)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE family AS (
        SELECT member AS oid
        UNION SELECT other.oid FROM family JOIN pg_constraint own USING (oid), LATERAL (
            SELECT inhparent FROM pg_inherits WHERE inhrelid = own.conrelid
            UNION ALL SELECT inhrelid FROM pg_inherits WHERE inhparent = own.conrelid) next (relation)
        JOIN pg_constraint other ON other.conrelid = next.relation
        WHERE other.contype = own.contype AND NOT own.connoinherit AND NOT other.connoinherit AND CASE own.contype
            WHEN 'c' THEN other.conname = own.conname
            ELSE (SELECT count(DISTINCT attname) = 1 FROM pg_attribute
                WHERE (attrelid, attnum) IN ((own.conrelid, own.conkey[1]), (other.conrelid, other.conkey[1]))) END)
    SELECT oid, (
        WITH RECURSIVE above AS (SELECT conrelid AS relation UNION SELECT inhparent FROM above JOIN pg_inherits ON inhrelid = relation)
        SELECT count(*) - 1 FROM above)
    FROM family JOIN pg_constraint USING (oid)
$$;

-- Returns a CHECK or NOT NULL constraint as pg_get_constraintdef prints it, without NOT VALID. The result exempts the
-- given role, or no role if that is NULL.
-- A NOT NULL constraint has no expression, so it becomes a CHECK constraint for as long as it has an exemption.
CREATE FUNCTION pgtandem.constraint_text(object oid, exempt name) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE
        WHEN exempt IS NOT NULL THEN format('CHECK (SESSION_USER = ANY (%L::name[]) OR %s)',
            ARRAY[exempt::text, 'set aside by pgtandem' || CASE WHEN not_null THEN ': NOT NULL' ELSE '' END],
            CASE WHEN not_null THEN format('num_nulls(%I) = 0', attname) ELSE expression END)
        WHEN not_null THEN format('NOT NULL %I', attname)
        ELSE format('CHECK (%s)', expression) END || CASE WHEN connoinherit THEN ' NO INHERIT' ELSE '' END
    FROM pg_constraint LEFT JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1], pg_get_expr(conbin, conrelid) printed,
        substring(printed FROM '^\(\(SESSION_USER = ANY \(''(?:[^'']|'''')*set aside by pgtandem(?:: NOT NULL)?"\}''::name\[\]\)\) OR ') prefix,
        LATERAL (SELECT contype = 'n' OR coalesce(prefix ~ 'pgtandem: NOT NULL"', false),
            coalesce(left(substr(printed, length(prefix) + 1), -1), printed)) found (not_null, expression)
    WHERE oid = object
$$;

-- Returns the script that recreates a constraint's family as NOT VALID, which reads no rows. The new constraints exempt
-- the given role, or no role if that is NULL.
CREATE FUNCTION pgtandem.constraint_replacement(member oid, exempt name) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT concat_ws(' ',
        string_agg(format('ALTER %s DROP CONSTRAINT %I;', holder, conname), ' ' ORDER BY depth) FILTER (WHERE conislocal),
        string_agg(format('ALTER %s ADD CONSTRAINT %I %s NOT VALID;', holder, conname, pgtandem.constraint_text(oid, exempt)), ' '
            ORDER BY depth DESC) FILTER (WHERE conislocal),
        string_agg(format('COMMENT ON CONSTRAINT %I ON %s IS %L;', conname, regexp_replace(holder, '^TABLE ', ''), comment), ' ')
            FILTER (WHERE comment IS NOT NULL))
    FROM pgtandem.constraint_family(member) JOIN pg_constraint ON oid = object, obj_description(oid, 'pg_constraint') comment,
        LATERAL (SELECT CASE contypid WHEN 0 THEN 'TABLE ' || conrelid::regclass ELSE 'DOMAIN ' || contypid::regtype END) named (holder)
$$;

CREATE FUNCTION pgtandem.constraint_validation(relation regclass, domain regtype, name name) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('ALTER %s VALIDATE CONSTRAINT %I', CASE domain::oid WHEN 0 THEN 'TABLE ' || relation ELSE 'DOMAIN ' || domain END, name)
$$;

-- Restores all that is bypassed for a subscription or a sink, and deletes its rows from pgtandem.carried.
-- Returns the validation statements that the caller must still run.
CREATE FUNCTION pgtandem.put_back(whose text) RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    aside record;
BEGIN
    RETURN QUERY SELECT CASE kind WHEN 'not null' THEN pgtandem.not_null_script(domain, true) ELSE pgtandem.constraint_validation(relation, domain, name) END
        FROM pgtandem.set_aside WHERE subscription = whose AND valid;
    FOR aside IN SELECT * FROM pgtandem.set_aside WHERE subscription = whose LOOP
        IF aside.kind = 'not null' THEN
            EXECUTE pgtandem.not_null_script(aside.domain, false);
        ELSIF aside.kind <> 'constraint' THEN
            EXECUTE pgtandem.enabling(aside.kind, aside.relation, aside.name, aside.enabled);
        ELSIF aside.exempts AND EXISTS (SELECT FROM pg_constraint WHERE oid = aside.object) THEN
            EXECUTE pgtandem.constraint_replacement(aside.object, NULL);
        END IF;
    END LOOP;
    DELETE FROM pgtandem.carried WHERE subscription = whose;
END $$;
