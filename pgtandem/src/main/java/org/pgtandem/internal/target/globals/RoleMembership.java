package org.pgtandem.internal.target.globals;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;

/**
 * A role's membership in a group. From PostgreSQL 16 it may have been granted several times, and has the options of all
 * its grants. Before 16 there is one grant, which allows SET ROLE, and inherits if the member has the INHERIT
 * attribute.
 */
record RoleMembership(boolean admin, boolean inherit, boolean set, List<String> grantors) {
    private static final int OPTIONS_SINCE = 16;

    private static final String ALL = """
            SELECT m.rolname, pg_get_userbyid(roleid), bool_or(admin_option), %s, array_agg(pg_get_userbyid(grantor)::text)
            FROM pg_auth_members JOIN pg_roles m ON m.oid = member GROUP BY 1, 2
            """;

    private record Found(String member, String group, RoleMembership membership) {}

    static boolean hasOptions(PgConnection connection) {
        return connection.major() >= OPTIONS_SINCE;
    }

    static Map<String, Map<String, RoleMembership>> byMember(PgConnection connection) {
        String options =
                hasOptions(connection) ? "bool_or(inherit_option), bool_or(set_option)" : "bool_or(rolinherit), true";
        return connection
                .query(
                        ALL.formatted(options),
                        row -> new Found(
                                row.text(1),
                                row.text(2),
                                new RoleMembership(row.flag(3), row.flag(4), row.flag(5), row.textArray(6))))
                .stream()
                .collect(Collectors.groupingBy(Found::member, Collectors.toMap(Found::group, Found::membership)));
    }

    /**
     * Returns whether the member can use the group's privileges. From PostgreSQL 16 the creator of a role gets a
     * membership that only lets it manage the role.
     */
    boolean givesPrivileges() {
        return inherit || set;
    }

    String describe() {
        return "member" + (admin ? ", ADMIN" : "") + (inherit ? "" : ", no INHERIT") + (set ? "" : ", no SET");
    }

    boolean fitsOldServer(Role member) {
        return set && inherit == member.inherits();
    }

    /**
     * Returns whether this membership has every option that the other has, among the options that the server supports.
     */
    boolean covers(RoleMembership other, PgConnection server) {
        return (admin || !other.admin) && (!hasOptions(server) || ((inherit || !other.inherit) && (set || !other.set)));
    }

    String grant(String group, String member, PgConnection server) {
        String grant = "GRANT " + Sql.identifier(group) + " TO " + Sql.identifier(member);
        if (hasOptions(server)) {
            return grant + " WITH ADMIN " + admin + ", INHERIT " + inherit + ", SET " + set;
        }
        return admin ? grant + " WITH ADMIN OPTION" : grant;
    }

    String revoke(String group, String member, PgConnection server) {
        String revoke = "REVOKE " + Sql.identifier(group) + " FROM " + Sql.identifier(member);
        return hasOptions(server)
                ? grantors.stream()
                        .map(grantor -> revoke + " GRANTED BY " + Sql.identifier(grantor) + " CASCADE")
                        .collect(Collectors.joining("; "))
                : revoke;
    }
}
