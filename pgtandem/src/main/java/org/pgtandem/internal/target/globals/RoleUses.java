package org.pgtandem.internal.target.globals;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/** Which of a cluster's roles have to do with the connection's database, and which with its other databases. */
public final class RoleUses {
    private static final String THIS_DATABASE = "(SELECT oid FROM pg_database WHERE datname = current_database())";

    /** A privilege on a database, and its ownership, are recorded as the cluster's. */
    private static final String DATABASE_OF_USE =
            "CASE classid WHEN 'pg_database'::regclass THEN objid ELSE nullif(dbid, 0) END";

    /** OFFSET makes it stop at each role's first entry, of which a role can have millions. */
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

    /** Only what a cutover does not itself give to a role counts, so that its second pass judges as its first did. */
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

    /** The server's own roles, and those of managed services. */
    static boolean isBuiltIn(String role) {
        return role.startsWith("pg_") || CloudProviders.isRole(role);
    }

    /** The roles that policies name, that own something, or that have privileges or may connect; and their members. */
    static List<String> here(PgConnection connection, SubscriptionSettings settings) {
        List<String> kinds = List.of("r", settings.noOwner() ? "r" : "o", settings.noPrivileges() ? "r" : "a");
        return connection.queryStrings(HERE, kinds, !settings.noPrivileges());
    }

    /** The roles that own something here, have privileges or are named by a policy; and their members. */
    public static List<String> withSomethingHere(PgConnection connection) {
        return connection.queryStrings(HERE, List.of("r", "o", "a"), false);
    }

    /** The roles that own something, or have privileges or settings, in another database; and the members of the first two. */
    static List<String> elsewhere(PgConnection connection) {
        return connection.queryStrings(ELSEWHERE);
    }

    /** The roles that own the database or one of the objects, or have privileges on one; and their members. */
    static List<String> of(PgConnection connection, TargetOwnedObjects objects) {
        return connection.queryStrings(
                OF_OBJECTS.formatted(objects.largeObjects()), objects.catalogs(), objects.oids());
    }

    /** The roles that neither own nor have privileges on a relation, function or type here, not even through a group. */
    static List<String> withNothingHere(PgConnection connection) {
        return connection.queryStrings(NOTHING_HERE);
    }

    /** Whether the role that we connect as owns a large object here, or has privileges on one. */
    static boolean oursHasLargeObjects(PgConnection connection) {
        return connection.queryBoolean(
                "SELECT EXISTS (SELECT FROM pg_shdepend JOIN pg_roles r ON r.oid = refobjid WHERE rolname = session_user AND refclassid = 'pg_authid'::regclass AND classid = 'pg_largeobject'::regclass AND dbid = "
                        + THIS_DATABASE + ")");
    }
}
