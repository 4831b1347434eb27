package org.pgtandem.internal.target.globals;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;

/**
 * A role in one cluster, without its password.
 *
 * @param attributes each as a clause of ALTER ROLE, always in the same order
 * @param groups the role's direct memberships, by the group's name
 */
record Role(
        long oid,
        String name,
        List<String> attributes,
        String comment,
        SessionDefaults defaults,
        Map<String, RoleMembership> groups) {
    private static final String ROLES = """
            SELECT oid, rolname, ARRAY(
                    SELECT CASE WHEN has THEN word ELSE 'NO' || word END FROM unnest(
                        ARRAY[rolcanlogin, rolinherit, rolsuper, rolcreatedb, rolcreaterole, rolreplication, rolbypassrls],
                        '{LOGIN,INHERIT,SUPERUSER,CREATEDB,CREATEROLE,REPLICATION,BYPASSRLS}'::text[]) flags (has, word))
                    || ARRAY['CONNECTION LIMIT ' || rolconnlimit, 'VALID UNTIL ' || quote_literal(coalesce(rolvaliduntil, 'infinity'))],
                coalesce(shobj_description(oid, 'pg_authid'), ''), rolconfig
            FROM pg_roles
            """;

    private static final Set<String> USUAL = Set.of(
            "INHERIT",
            "NOSUPERUSER",
            "NOCREATEDB",
            "NOCREATEROLE",
            "NOREPLICATION",
            "NOBYPASSRLS",
            "CONNECTION LIMIT -1",
            "VALID UNTIL 'infinity'");

    /** Returns all roles of a cluster, by name. */
    static Map<String, Role> allOf(PgConnection connection) {
        Map<String, Map<String, RoleMembership>> groups = RoleMembership.byMember(connection);
        Map<String, Role> roles = new TreeMap<>();
        connection
                .query(
                        ROLES,
                        row -> new Role(
                                row.number(1),
                                row.text(2),
                                row.textArray(3),
                                row.text(4),
                                SessionDefaults.parse(row.textArray(5)),
                                groups.getOrDefault(row.text(2), Map.of())))
                .forEach(role -> roles.put(role.name(), role));
        return roles;
    }

    boolean canLogIn() {
        return attributes.contains("LOGIN");
    }

    boolean inherits() {
        return attributes.contains("INHERIT");
    }

    /** Returns whether this is the superuser that initdb created. */
    boolean isBootstrapSuperuser() {
        return oid == 10;
    }

    String sql() {
        return "ROLE " + Sql.identifier(name);
    }

    @Override
    public String toString() {
        return "role " + Sql.readable(name);
    }

    String membershipIn(String group) {
        return "the membership of " + this + " in " + Sql.readable(group);
    }

    void list(GlobalsListing listing) {
        listing.add(
                toString(),
                attributes.stream()
                        .filter(attribute -> !USUAL.contains(attribute))
                        .collect(Collectors.joining(" ")));
        listing.add("the comment of " + this, comment.isEmpty() ? "" : Sql.literal(comment));
        defaults.list(listing, toString());
        new TreeMap<>(groups).forEach((group, membership) -> listing.add(membershipIn(group), membership.describe()));
    }

    /**
     * Returns the corrections for this role's attributes and comment. Each attribute gets its own statement, because
     * only a superuser may even mention some of them.
     *
     * @param objection gives the reason, if any, not to set an attribute
     */
    List<Correction> attributeCorrectionsFor(Role wanted, Function<String, Optional<String>> objection) {
        List<Correction> corrections = new ArrayList<>();
        for (int index = 0; index < attributes.size(); index++) {
            String attribute = wanted.attributes.get(index);
            if (!attribute.equals(attributes.get(index))) {
                corrections.add(Correction.of(attribute + " of " + this, "ALTER " + sql() + " " + attribute)
                        .withValues(attribute, attributes.get(index))
                        .unless(objection.apply(attribute)));
            }
        }
        if (!comment.equals(wanted.comment)) {
            corrections.add(Correction.of(
                    "the comment of " + this, "COMMENT ON " + sql() + " IS " + Sql.literal(wanted.comment)));
        }
        return corrections;
    }
}
