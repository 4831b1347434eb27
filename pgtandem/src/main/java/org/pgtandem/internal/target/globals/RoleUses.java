package org.pgtandem.internal.target.globals;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/** Finds which of a cluster's roles are used by the connection's database, and which by its other databases. */
public final class RoleUses {
    private static final String THIS_DATABASE = "(SELECT oid FROM pg_database WHERE datname = current_database())";

    /**
     * The database that a pg_shdepend row concerns. The ownership of a database and privileges on it are recorded with
     * a {@code dbid} of 0.
     */
    private static final String DATABASE_OF_USE =
            "CASE classid WHEN 'pg_database'::regclass THEN objid ELSE nullif(dbid, 0) END";

    /**
     * Selects the roles with a matching pg_shdepend row, and their members. OFFSET 0 stops the search at each role's
     * first row, since a role can have millions.
     */
    private static final String WITH_MEMBERS = """
            WITH RECURSIVE users (role) AS (
                SELECT oid FROM pg_roles r WHERE oid >= 16384 AND EXISTS (
                    SELECT FROM pg_shdepend WHERE refclassid = 'pg_authid'::regclass AND refobjid = r.oid AND %s OFFSET 0)
                UNION SELECT member FROM pg_auth_members JOIN users ON roleid = role)
            """;

    private static final String HERE =
            WITH_MEMBERS.formatted(DATABASE_OF_USE + " = " + THIS_DATABASE + " AND deptype::text = ANY (?::text[])")
                    + """
            SELECT rolname FROM pg_roles
            WHERE oid IN (TABLE users) OR ? AND rolcanlogin AND has_database_privilege(oid, current_database(), 'CONNECT')
            """;

    private static final String ELSEWHERE = WITH_MEMBERS.formatted(DATABASE_OF_USE + " <> " + THIS_DATABASE)
            + "SELECT pg_get_userbyid(role) FROM users UNION SELECT pg_get_userbyid(setrole) FROM pg_db_role_setting WHERE setrole <> 0 AND setdatabase NOT IN (0, "
            + THIS_DATABASE + ")";

    /**
     * Selects the roles that have nothing in this database. It looks only at relations, functions and types, on which a
     * cutover grants nothing, so that the cutover's second pass decides as its first did.
     */
    private static final String NOTHING_HERE = WITH_MEMBERS.formatted("dbid = " + THIS_DATABASE
                    + " AND classid IN ('pg_class'::regclass, 'pg_proc'::regclass, 'pg_type'::regclass)")
            + "SELECT rolname FROM pg_roles WHERE oid NOT IN (TABLE users)";

    private static final String OF_OBJECTS = """
            WITH RECURSIVE users (role) AS (
                SELECT refobjid FROM pg_shdepend WHERE refclassid = 'pg_authid'::regclass AND dbid = %1$s AND (classid, objid) IN (
                    SELECT * FROM unnest(?::oid[], ?::oid[]) UNION ALL SELECT 'pg_largeobject'::regclass, oid FROM (%%s) own)
                UNION SELECT datdba FROM pg_database WHERE oid = %1$s
                UNION SELECT member FROM pg_auth_members JOIN users ON roleid = role)
            SELECT pg_get_userbyid(role) FROM users
            """.formatted(THIS_DATABASE);

    private RoleUses() {}

    /** Returns whether the role is predefined by PostgreSQL or belongs to a cloud provider. */
    static boolean isBuiltIn(String role) {
        return role.startsWith("pg_") || CloudProviders.isRole(role);
    }

    /**
     * Returns the roles that a policy names, that own something or that have privileges in this database, their
     * members, and the roles that may connect. The settings can exclude ownership and privileges.
     */
    static List<String> inThisDatabase(PgConnection connection, SubscriptionSettings settings) {
        List<String> kinds = List.of("r", settings.noOwner() ? "r" : "o", settings.noPrivileges() ? "r" : "a");
        return connection.queryStrings(HERE, kinds, !settings.noPrivileges());
    }

    /**
     * Returns the roles that own something, have privileges or are named by a policy in this database, and their
     * members.
     */
    public static List<String> withAnyUseInThisDatabase(PgConnection connection) {
        return connection.queryStrings(HERE, List.of("r", "o", "a"), false);
    }

    /**
     * Returns the roles that own something or have privileges in another database, their members, and the roles with
     * settings there.
     */
    static List<String> inOtherDatabases(PgConnection connection) {
        return connection.queryStrings(ELSEWHERE);
    }

    /**
     * Returns the roles that own the database or one of the objects, or have privileges on one of the objects, and
     * their members.
     */
    static List<String> of(PgConnection connection, TargetOwnedObjects objects) {
        return connection.queryStrings(
                OF_OBJECTS.formatted(objects.largeObjectsQuery()), objects.catalogs(), objects.oids());
    }

    /**
     * Returns the roles that neither own nor have privileges on a relation, function or type in this database, even
     * through a group.
     */
    static List<String> unusedInThisDatabase(PgConnection connection) {
        return connection.queryStrings(NOTHING_HERE);
    }

    /** Whether the role that we connect as owns a large object here, or has privileges on one. */
    static boolean ourRoleHasLargeObjects(PgConnection connection) {
        return connection.queryBoolean(
                "SELECT EXISTS (SELECT FROM pg_shdepend JOIN pg_roles r ON r.oid = refobjid WHERE rolname = session_user AND refclassid = 'pg_authid'::regclass AND classid = 'pg_largeobject'::regclass AND dbid = "
                        + THIS_DATABASE + ")");
    }
}
