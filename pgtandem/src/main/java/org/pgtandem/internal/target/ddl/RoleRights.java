package org.pgtandem.internal.target.ddl;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Grants a role on the target what it has on the source and may need to run a statement: its memberships, and the right to
 * create schemas in the database. Granting those fires no event trigger. Nothing is revoked; {@code cutover} does that.
 */
final class RoleRights {
    private static final Logger LOG = LoggerFactory.getLogger(RoleRights.class);

    /** Lists the roles whose privileges a role has. A superuser's are the target's own business, since they reach its server. */
    private static final String GROUPS = """
            SELECT g.rolname FROM pg_roles r, pg_roles g
            WHERE r.rolname = ?::name AND NOT r.rolsuper AND g.oid <> r.oid AND g.rolname !~ '^pg_' AND pg_has_role(r.oid, g.oid, 'USAGE')
            """;

    /** Selects those of some roles that have no special attribute, and are not members of a role that has one. */
    private static final String ORDINARY = """
            SELECT g.rolname FROM pg_roles g WHERE g.rolname = ANY (?::name[]) AND NOT EXISTS (
                SELECT FROM pg_roles above WHERE pg_has_role(g.oid, above.oid, 'MEMBER') AND (above.rolname = current_user
                    OR above.rolsuper OR above.rolcreaterole OR above.rolreplication OR above.rolbypassrls
                    OR above.rolname ~ '^pg_' AND above.rolname <> 'pg_database_owner'))
            """;

    private static final String MAY_CREATE =
            "SELECT has_database_privilege(oid, current_database(), 'CREATE') FROM pg_roles WHERE rolname = ?::name";

    private final PgConnection source;
    private final PgConnection target;

    RoleRights(PgConnection source, PgConnection target) {
        this.source = source;
        this.target = target;
    }

    /** Grants what the role lacks, in the open transaction, as far as our role may. Returns whether there was anything. */
    boolean grantMissing(String role) {
        List<String> groups = new ArrayList<>(source.queryStrings(GROUPS, role));
        groups.removeAll(target.queryStrings(GROUPS, role));
        List<String> rights = new ArrayList<>(target.queryStrings(ORDINARY, groups).stream()
                .map(Sql::identifier)
                .toList());
        if (source.queryBoolean(MAY_CREATE, role) && !target.queryBoolean(MAY_CREATE, role)) {
            rights.add("CREATE ON DATABASE " + Sql.identifier(target.queryString("SELECT current_database()")));
        }
        rights.removeIf(right -> !target.tryInSavepoint(
                "GRANT " + right + " TO " + Sql.identifier(role), DatabaseException.INSUFFICIENT_PRIVILEGE, "0LP01"));
        rights.forEach(
                right -> LOG.info("granted {} to role {} on the target, as on the source", right, Sql.readable(role)));
        return !rights.isEmpty();
    }
}
