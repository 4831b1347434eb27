package org.pgtandem.internal.check;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Superusers;
import org.pgtandem.internal.util.Lists;

/**
 * The role memberships that our role needs in order to act for objects' owners, and does not have.
 *
 * @param statements the statements that grant it the ordinary roles
 * @param superusers the roles that it must not be granted, since they would make it a superuser
 * @param alternative what the user can do about those instead, as a clause for a hint
 */
record MissingMemberships(List<String> statements, List<String> superusers, String alternative) {
    /**
     * Lists the owners for which our role cannot act, each with its GRANT. From PostgreSQL 16 a membership can lack the
     * SET option, without which our role cannot make that role the owner of an object.
     */
    private static final String LACKING = """
            SELECT rolname, format('GRANT %I TO %I', rolname, current_user) FROM pg_roles
            WHERE oid IN (SELECT CASE WHEN owner = to_regrole('pg_database_owner') THEN datdba ELSE owner END
                          FROM (@OWNERS@) owners (owner), pg_database WHERE datname = current_database())
                AND NOT (pg_has_role(oid, 'USAGE') AND pg_has_role(oid, '@RIGHT@'))
            ORDER BY 2
            """;

    private record Lacking(String role, String grant) {}

    /**
     * Finds the memberships that our role lacks on a server.
     *
     * @param owners a query for the OIDs of the roles that it must act for
     */
    static MissingMemberships find(PgConnection server, String owners, Object... parameters) {
        boolean hasOptions = server.major() >= 16;
        String privilege = hasOptions && server.side() == Side.TARGET ? "SET" : "USAGE";
        List<Lacking> lacking = server.query(
                LACKING.replace("@RIGHT@", privilege).replace("@OWNERS@", owners),
                row -> new Lacking(row.text(1), row.text(2)),
                parameters);
        List<String> unsafe = lacking.isEmpty() ? List.of() : Superusers.andTheirMembers(server);
        List<String> statements = new ArrayList<>();
        List<String> superusers = new ArrayList<>();
        for (Lacking each : lacking) {
            if (unsafe.contains(each.role())) {
                superusers.add(Sql.readable(each.role()));
            } else {
                // The options are spelled out because a role's creator is already a member without them, and a repeated
                // GRANT changes only the options that it names.
                statements.add(each.grant() + (hasOptions ? " WITH INHERIT TRUE, SET TRUE" : ""));
            }
        }
        if (!hasOptions && !statements.isEmpty()) {
            statements.addAll(
                    server.queryStrings(
                            "SELECT format('ALTER ROLE %I INHERIT', rolname) FROM pg_roles WHERE rolname = current_user AND NOT rolinherit"));
        }
        return new MissingMemberships(
                statements, superusers, "give what it owns there to an ordinary role, with ALTER ... OWNER TO");
    }

    /**
     * Returns the statement that gives our role BYPASSRLS, if it lacks that. Membership in the owner is not enough for
     * a table with FORCE ROW LEVEL SECURITY.
     */
    static List<String> bypassRlsStatements(PgConnection server) {
        return server.queryStrings(
                "SELECT format('ALTER ROLE %I BYPASSRLS', rolname) FROM pg_roles WHERE rolname = current_user AND NOT rolsuper AND NOT rolbypassrls");
    }

    MissingMemberships withAlternative(String clause) {
        return new MissingMemberships(statements, superusers, clause);
    }

    MissingMemberships withStatements(List<String> more) {
        List<String> all = new ArrayList<>(statements);
        all.addAll(more);
        return new MissingMemberships(all, superusers, alternative);
    }

    /** Explains why no GRANT is suggested for {@link #superusers}. */
    String whyNotGranted() {
        return "The owner is a superuser, or a role that can become one: " + Lists.abbreviate(superusers)
                + ". Do not grant such a role to ours.";
    }
}
