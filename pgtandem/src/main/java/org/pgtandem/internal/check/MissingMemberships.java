package org.pgtandem.internal.check;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Superusers;
import org.pgtandem.internal.util.Lists;

/**
 * What our role lacks to act for others.
 *
 * @param statements these grant it the ordinary roles
 * @param superusers the roles that it must not be granted, since they would make it a superuser
 * @param alternative what to do about those instead, as a clause
 */
record MissingMemberships(List<String> statements, List<String> superusers, String alternative) {
    /** From 16 a membership can lack the right to SET ROLE, without which nothing can be given to the role. */
    private static final String LACKING = """
            SELECT rolname, format('GRANT %I TO %I', rolname, current_user) FROM pg_roles
            WHERE oid IN (SELECT CASE WHEN owner = to_regrole('pg_database_owner') THEN datdba ELSE owner END
                          FROM (@OWNERS@) owners (owner), pg_database WHERE datname = current_database())
                AND NOT (pg_has_role(oid, 'USAGE') AND pg_has_role(oid, '@RIGHT@'))
            ORDER BY 2
            """;

    private record Lacking(String role, String grant) {}

    /** @param owners a query for the roles' OIDs */
    static MissingMemberships in(PgConnection server, String owners, Object... parameters) {
        boolean hasOptions = server.major() >= 16;
        String right = hasOptions && server.side() == Side.TARGET ? "SET" : "USAGE";
        List<Lacking> lacking = server.query(
                LACKING.replace("@RIGHT@", right).replace("@OWNERS@", owners),
                row -> new Lacking(row.text(1), row.text(2)),
                parameters);
        List<String> unsafe = lacking.isEmpty() ? List.of() : Superusers.andTheirMembers(server);
        List<String> statements = new ArrayList<>();
        List<String> superusers = new ArrayList<>();
        for (Lacking each : lacking) {
            if (unsafe.contains(each.role())) {
                superusers.add(Sql.readable(each.role()));
            } else {
                // Granting a role again changes only the options that are named, and its creator has it without any.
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

    /** For a table that forces row security, which binds its owner too. */
    static List<String> bypassingRowSecurity(PgConnection server) {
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

    /** Why there is no statement for {@link #superusers}. */
    String whyNotGranted() {
        return "The owner is a superuser, or a role that can become one: " + Lists.some(superusers)
                + ". Do not grant such a role to ours.";
    }
}
