package org.pgtandem.internal.target.schema;

import java.util.Collection;
import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.UserCode;

/**
 * Finds the objects that some untrusted roles own in one database, and decides which of them our role must not own,
 * because their code would then run with our privileges.
 */
public final class CodeObjects {
    /**
     * Selects the untrusted roles. Superusers are trusted, and so is the role with the same name as our role on the
     * target. Under {@code --no-owner}, so are the role that we connect to the source as and the roles whose privileges
     * it has, unless our role on the target is a superuser.
     */
    private static final String UNTRUSTED = """
            SELECT oid FROM pg_roles WHERE NOT rolsuper AND rolname <> ?::name AND NOT (? AND pg_has_role(oid, current_user, 'USAGE'))
            """;

    /** The table that owns sequence {@code o}, if any. The server gives such a sequence the same owner as its table. */
    private static final String TABLE_OF_SEQUENCE = """
            (SELECT refobjid FROM pg_depend WHERE o.relkind = 'S' AND classid = o.catalog AND objid = o.oid AND refclassid = o.catalog AND deptype IN ('a', 'i'))
            """;

    private static final String OWNED_BY_ROLES = OwnedObject.SELECT + """
             WHERE o.owner = ANY (?::oid[]) AND (o.oid >= 16384 OR kind = 'SCHEMA') AND NOT EXISTS (
                SELECT FROM pg_depend WHERE classid = o.catalog AND objid = o.oid AND (deptype = 'e' OR deptype = 'i' AND kind = 'ROUTINE'))
            """;

    /** Matches the volatile functions that only return a new value, and so are safe to call with any privileges. */
    private static final String HARMLESS =
            "called ~ '^(nextval|random|clock_timestamp|timeofday|gen_random_uuid|uuidv[47]|uuid_generate_v[14].*)$'";

    /**
     * The condition that an object's owner decides with whose privileges some code runs.
     *
     * <p>That is so for a function that is SECURITY DEFINER or that a table calls. It is so for a relation's indexes,
     * statistics, rules and row security, for the code that a foreign key's action fires, and for the relations that a
     * view reads. A table needs no untrusted owner if all its code is in functions that have one.
     */
    private static final String NEEDS_OWNER = """
             AND CASE kind WHEN 'SCHEMA' THEN false
            WHEN 'ROUTINE' THEN (SELECT prosecdef FROM pg_proc WHERE oid = o.oid) OR EXISTS (
                SELECT FROM pg_depend WHERE refclassid = o.catalog AND refobjid = o.oid AND deptype = 'n'
                AND (classid <> 'pg_trigger'::regclass OR (SELECT tgenabled IN ('A', 'R') FROM pg_trigger WHERE oid = objid)))
            WHEN 'TYPE' THEN EXISTS (@OF_TYPE@ SELECT FROM code WHERE NOT (@HARMLESS@ OR catalog = 'pg_proc'::regclass AND author = ANY (?::oid[])))
            ELSE (SELECT relkind IN ('m', 'f') OR relrowsecurity
                OR EXISTS (SELECT FROM pg_rewrite, regexp_matches(ev_action::text, ':relid (\\d+)', 'g') used,
                    LATERAL (SELECT * FROM pg_class WHERE oid = used[1]::oid OFFSET 0) other
                    WHERE ev_class = c.oid AND (ev_type <> '1' OR other.oid <> c.oid AND (other.oid < 16384 OR other.relrowsecurity OR other.relkind = 'f'
                        OR EXISTS (SELECT FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) needed WHERE NOT has_table_privilege(c.relowner, other.oid, needed)))))
                OR relkind IN ('r', 'p') AND (EXISTS (@OF_KEYS@ SELECT FROM code WHERE NOT @HARMLESS@)
                    OR acts AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND @USERS_TRIGGER@)
                    OR EXISTS (@OF_TABLE@ SELECT FROM code WHERE NOT (@HARMLESS@ OR NOT acts AND catalog = 'pg_proc'::regclass AND author = ANY (?::oid[]))))
                FROM pg_class c, LATERAL (SELECT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'f'
                    AND (confupdtype NOT IN ('a', 'r') OR confdeltype NOT IN ('a', 'r')))) keys (acts)
                WHERE c.oid = coalesce(@TABLE_OF_SEQUENCE@, o.oid)) END
            """.replace("@USERS_TRIGGER@", UserCode.IS_USER_TRIGGER)
            .replace("@OF_TYPE@", UserCode.reachedFrom("SELECT o.catalog, o.oid"))
            .replace("@OF_TABLE@", UserCode.reachedFrom("SELECT c.tableoid, c.oid"))
            .replace("@OF_KEYS@", UserCode.reachedFrom("SELECT " + UserCode.KEY_AND_TYPES + """
                            , c.oid UNION ALL SELECT c.tableoid, indexrelid FROM pg_index WHERE indrelid = c.oid
                            UNION ALL SELECT s.tableoid, s.oid FROM pg_statistic_ext s WHERE stxrelid = c.oid
                            """))
            .replace("@HARMLESS@", HARMLESS)
            .replace("@TABLE_OF_SEQUENCE@", TABLE_OF_SEQUENCE);

    /**
     * Finds the untrusted functions that indexes, statistics and materialized views of trusted owners call. The server
     * evaluates those as the relation's owner, whichever role runs the statement.
     */
    private static final String RUN_AS_TRUSTED_OWNERS = """
            WITH RECURSIVE uses (relation, catalog, object) AS (
                SELECT c.oid, parts.* FROM pg_class c, LATERAL (
                    SELECT c.tableoid, indexrelid FROM pg_index WHERE indrelid = c.oid AND (indexprs IS NOT NULL OR indpred IS NOT NULL)
                    UNION ALL SELECT s.tableoid, s.oid FROM pg_statistic_ext s WHERE stxrelid = c.oid
                    UNION ALL SELECT r.tableoid, r.oid FROM pg_rewrite r WHERE ev_class = c.oid AND ev_type = '1') parts
                WHERE c.oid = ANY (?::oid[]) AND relkind IN ('r', 'm') AND relowner <> ALL (?::oid[])
                UNION SELECT relation, next.* FROM uses, LATERAL (
                    SELECT refclassid, refobjid FROM pg_depend WHERE classid = catalog AND objid = object AND refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass)
                    UNION ALL SELECT r.tableoid, r.oid FROM pg_depend JOIN pg_class v ON (v.tableoid, v.oid) = (refclassid, refobjid) JOIN pg_rewrite r ON ev_class = v.oid
                        WHERE classid = catalog AND objid = object AND relkind = 'v' AND ev_type = '1') next)
            SELECT DISTINCT format('%s calls %s of role %s', relation::regclass, p.oid::regprocedure, proowner::regrole)
            FROM uses JOIN pg_proc p ON (p.tableoid, p.oid) = (catalog, object)
            WHERE proowner = ANY (?::oid[]) AND prolang NOT IN (12, 13) AND NOT prosecdef ORDER BY 1
            """;

    private static final String CASTS_IN_FOREIGN_KEYS = """
            SELECT DISTINCT format('%I on %s calls %s of role %s', conname, conrelid::regclass, p.oid::regprocedure, proowner::regrole)
            FROM pg_cast JOIN pg_proc p ON p.oid = castfunc, pg_constraint, unnest(conkey, confkey) pairs (own, other),
                LATERAL (SELECT array_agg(DISTINCT atttypid) FROM pg_attribute WHERE (attrelid, attnum) IN ((conrelid, own), (confrelid, other))) columns (types)
            WHERE conrelid = ANY (?::oid[]) AND contype = 'f' AND cardinality(types) = 2 AND castsource = ANY (types) AND castcontext = 'i'
                AND proowner = ANY (?::oid[]) AND prolang NOT IN (12, 13) AND NOT prosecdef ORDER BY 1
            """;

    private final PgConnection connection;
    private final List<Long> roles;

    private CodeObjects(PgConnection connection, List<Long> roles) {
        this.connection = connection;
        this.roles = roles;
    }

    /**
     * Returns an instance for those of the source's roles that must not get the privileges of our role on the target.
     */
    public static CodeObjects onSource(PgConnection source, PgConnection target, boolean noOwner) {
        return new CodeObjects(
                source,
                source.queryLongs(
                        UNTRUSTED,
                        target.queryString("SELECT current_user"),
                        noOwner && !target.queryBoolean("SELECT current_setting('is_superuser')::bool")));
    }

    static CodeObjects ofRole(PgConnection connection, long role) {
        return new CodeObjects(connection, List.of(role));
    }

    boolean isUntrusted(long role) {
        return roles.contains(role);
    }

    /** Returns the OIDs of the untrusted roles that own anything in the database. */
    public List<Long> untrustedOwners() {
        return connection.queryLongs("""
                SELECT DISTINCT refobjid FROM pg_shdepend JOIN pg_database d ON d.oid = dbid AND datname = current_database()
                WHERE refclassid = 'pg_authid'::regclass AND refobjid = ANY (?::oid[]) AND deptype = 'o'
                """, roles);
    }

    /**
     * Returns the objects that need an untrusted owner, because they run their author's code, or access other objects,
     * with their owner's privileges.
     */
    List<OwnedObject> needingOwner() {
        return connection.query(OWNED_BY_ROLES + NEEDS_OWNER, OwnedObject::read, roles, roles, roles);
    }

    List<OwnedObject> needingOwner(Collection<String> names) {
        return connection.query(
                OWNED_BY_ROLES + " AND name = ANY (?::name[])" + NEEDS_OWNER,
                OwnedObject::read,
                roles,
                names,
                roles,
                roles);
    }

    /** Returns the names of the objects of {@link #needingOwner()}, except sequences and the given relations. */
    public List<String> namesNeedingOwner(Set<Long> leftOutRelations) {
        return needingOwner().stream()
                .filter(object -> !object.kind().equals("SEQUENCE"))
                .filter(object -> !object.address().isRelation()
                        || !leftOutRelations.contains(object.address().oid()))
                .map(OwnedObject::identity)
                .sorted()
                .toList();
    }

    /**
     * Returns all objects of the untrusted roles, except the sequences of columns, whose owner changes only with their
     * table's.
     */
    List<OwnedObject> reassignable() {
        return connection.query(OWNED_BY_ROLES + " AND " + TABLE_OF_SEQUENCE + " IS NULL", OwnedObject::read, roles);
    }

    /**
     * Returns the objects that trusted roles own, in the form of {@link OwnedObject#sql}.
     *
     * @param all whether to consider every object, and not only those with the given names
     */
    Set<String> trustedAmong(Collection<String> names, boolean all) {
        return Set.copyOf(connection.query(
                OwnedObject.SELECT + " WHERE (? OR name = ANY (?::name[])) AND o.owner <> ALL (?::oid[])",
                row -> OwnedObject.read(row).sql(),
                all,
                names,
                roles));
    }

    /**
     * Describes, for a message, each place where an index, statistics object or materialized view of a trusted owner
     * calls a function of an untrusted role.
     */
    public List<String> calledByTrustedOwners(Collection<Long> relations) {
        return connection.queryStrings(RUN_AS_TRUSTED_OWNERS, relations, roles, roles);
    }

    /**
     * Describes, for a message, the foreign keys whose validation may cast a column with a function of an untrusted
     * role.
     */
    public List<String> calledByForeignKeys(Collection<Long> relations) {
        return connection.queryStrings(CASTS_IN_FOREIGN_KEYS, relations, roles);
    }
}
