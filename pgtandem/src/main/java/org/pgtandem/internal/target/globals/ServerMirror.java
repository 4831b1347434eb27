package org.pgtandem.internal.target.globals;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.model.Problem;

/**
 * Gives the target what ALTER ROLE ALL SET and GRANT ON PARAMETER have stored on the source. Both apply to a whole
 * server, so the differences are only reported if the target's server has other users.
 *
 * <p>No privilege on a parameter is revoked, since our own role may need it.
 */
final class ServerMirror {
    private static final String ALL_ROLES = "all roles";
    private static final int PARAMETER_PRIVILEGES_SINCE = 15;

    /**
     * Selects the privileges on parameters. It omits the bootstrap superuser, which has them all, and our role, whose
     * privileges are specific to each server.
     */
    private static final String PARAMETER_PRIVILEGES = """
            SELECT parname, CASE grantee WHEN 0 THEN '' ELSE pg_get_userbyid(grantee)::text END, privilege_type, bool_or(is_grantable)
            FROM pg_parameter_acl, aclexplode(paracl) WHERE grantee <> 10 AND pg_get_userbyid(grantee) <> session_user GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
            """;

    private record Privilege(String parameter, ObjectAcl.Grant grant) {
        String subject() {
            return "privilege " + grant.privilege() + " of " + grant.describeGrantee() + " on parameter " + parameter;
        }
    }

    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionSettings settings;

    ServerMirror(PgConnection source, PgConnection target, SubscriptionSettings settings) {
        this.source = source;
        this.target = target;
        this.settings = settings;
    }

    /** Makes the changes, and returns what could not be copied. */
    List<Problem> synchronize(Set<String> ignoredSettings, OtherUsers others) {
        SessionDefaults defaults = defaultsOf(source);
        List<Privilege> privileges = ObjectAcl.copiesPrivileges(settings) ? privilegesOf(source) : List.of();
        return Corrector.apply(target, () -> {
            List<Correction> corrections =
                    defaultsOf(target).correctionsFor(defaults, ALL_ROLES, "ALTER ROLE ALL", ignoredSettings);
            corrections.addAll(grants(privileges));
            corrections.replaceAll(correction -> correction.unless(others.ofServer()));
            return corrections;
        });
    }

    void list(GlobalsListing listing) {
        defaultsOf(target).list(listing, ALL_ROLES);
        privilegesOf(target)
                .forEach(privilege -> listing.add(
                        privilege.subject(), privilege.grant().grantable() ? "granted WITH GRANT OPTION" : "granted"));
    }

    /**
     * Returns the corrections that grant the missing privileges. A role that the target lacks is skipped, because this
     * database does not use it.
     */
    private List<Correction> grants(List<Privilege> wanted) {
        if (wanted.isEmpty()) {
            return List.of();
        }
        Set<String> roles = Set.copyOf(
                target.queryStrings("SELECT rolname FROM pg_roles WHERE rolname <> session_user UNION SELECT ''"));
        Set<Privilege> present = Set.copyOf(privilegesOf(target));
        List<Correction> corrections = new ArrayList<>();
        for (Privilege privilege : wanted) {
            ObjectAcl.Grant grant = privilege.grant();
            Privilege stronger =
                    new Privilege(privilege.parameter(), new ObjectAcl.Grant(grant.grantee(), grant.privilege(), true));
            if (roles.contains(grant.grantee()) && !present.contains(privilege) && !present.contains(stronger)) {
                corrections.add(Correction.of(
                        privilege.subject(), grant.statement("PARAMETER " + Sql.identifier(privilege.parameter()))));
            }
        }
        return corrections;
    }

    private static SessionDefaults defaultsOf(PgConnection connection) {
        return SessionDefaults.parse(connection.queryStrings(
                "SELECT unnest(setconfig) FROM pg_db_role_setting WHERE setdatabase = 0 AND setrole = 0"));
    }

    private static List<Privilege> privilegesOf(PgConnection connection) {
        return connection.major() < PARAMETER_PRIVILEGES_SINCE
                ? List.of()
                : connection.query(
                        PARAMETER_PRIVILEGES,
                        row -> new Privilege(row.text(1), new ObjectAcl.Grant(row.text(2), row.text(3), row.flag(4))));
    }
}
