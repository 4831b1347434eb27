package org.pgtandem.internal.check;

import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CloudProviders;

/**
 * Checks that copying the source's default privileges does not affect other users of the target.
 *
 * <p>Default privileges are copied with the schema, and apply to everything that a role creates later. If that role
 * already owns objects on the target, they would also grant or withhold access to another application's future objects.
 */
final class DefaultPrivilegeChecks {
    /** Lists all default privileges. MAINTAIN is left out because older servers lack it. */
    private static final String ALL = """
            SELECT pg_get_userbyid(defaclrole), coalesce(nspname, ''), defaclobjtype, ARRAY(
                SELECT concat_ws(' ', privilege_type, is_grantable, CASE grantee WHEN 0 THEN '' ELSE pg_get_userbyid(grantee)::text END)
                FROM aclexplode(defaclacl) WHERE privilege_type <> 'MAINTAIN' AND pg_get_userbyid(grantee) !~ ?)
            FROM pg_default_acl LEFT JOIN pg_namespace n ON n.oid = defaclnamespace ORDER BY 1, 2
            """;

    private static final String OWNS_SOMETHING = """
            SELECT true FROM (
                SELECT tableoid, oid, relnamespace, relowner FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
                UNION ALL SELECT tableoid, oid, pronamespace, proowner FROM pg_proc
            ) objects (catalog, object, namespace, owner) JOIN pg_namespace n ON n.oid = namespace
            WHERE object >= 16384 AND nspname !~ '^(pg_|information_schema$|pgtandem$)' AND pg_get_userbyid(owner) = ? AND ? IN ('', nspname)
                AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = catalog AND objid = object AND deptype IN ('e', 'i')) LIMIT 1
            """;

    /**
     * The default privileges of one role for one kind of object.
     *
     * @param schema empty if they apply to the whole database
     */
    private record Entry(String role, String schema, String kind, Set<String> grants) {
        /**
         * Returns whether copying this entry would change nothing where the other exists. A schema's entry only adds
         * privileges, so a subset is enough. A database's entry replaces the built-in defaults, so it must be equal.
         */
        boolean isPartOf(Entry other) {
            return role.equals(other.role)
                    && schema.equals(other.schema)
                    && kind.equals(other.kind)
                    && (schema.isEmpty() ? grants.equals(other.grants) : other.grants.containsAll(grants));
        }

        String describe() {
            return "role " + Sql.readable(role) + (schema.isEmpty() ? "" : " in schema " + Sql.readable(schema));
        }
    }

    private DefaultPrivilegeChecks() {}

    /** Runs the check. Call it before the target has any of the source's objects. */
    static void check(CheckFindings findings, PgConnection source, PgConnection target) {
        List<Entry> present = read(target);
        List<String> affectedRoles = read(source).stream()
                .filter(entry ->
                        !CloudProviders.isRole(entry.role()) && present.stream().noneMatch(entry::isPartOf))
                .filter(entry -> target.queryBoolean(OWNS_SOMETHING, entry.role(), entry.schema()))
                .map(Entry::describe)
                .distinct()
                .toList();
        if (!affectedRoles.isEmpty()) {
            findings.obstacle(
                    "the source's default privileges would also apply to the target's other users: "
                            + String.join(", ", affectedRoles),
                    "These roles have objects of their own on the target, and whatever they create there later would get those privileges.",
                    "If that is right, run the same ALTER DEFAULT PRIVILEGES on the target first; psql's \\ddp lists them. Otherwise limit them to schemas that only the source has, or use --no-privileges.");
        }
    }

    private static List<Entry> read(PgConnection connection) {
        return connection.query(
                ALL,
                row -> new Entry(row.text(1), row.text(2), row.text(3), Set.copyOf(row.textArray(4))),
                CloudProviders.ROLES);
    }
}
