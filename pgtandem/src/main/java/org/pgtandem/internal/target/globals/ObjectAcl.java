package org.pgtandem.internal.target.globals;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/** An object's owner and privileges. Grantors are not recorded, because on the target the owner grants everything. */
public record ObjectAcl(String owner, Set<Grant> grants) {
    /**
     * One privilege of one role.
     *
     * @param grantee a role's name; empty for PUBLIC
     */
    public record Grant(String grantee, String privilege, boolean grantable) {
        /** Names the grantee for a message. */
        String describeGrantee() {
            return grantee.isEmpty() ? "PUBLIC" : "role " + Sql.readable(grantee);
        }

        String statement(String object) {
            return "GRANT " + privilege + " ON " + object + " TO " + granteeOf(this) + option();
        }

        private String option() {
            return grantable ? " WITH GRANT OPTION" : "";
        }
    }

    /**
     * Returns the SQL of the two columns that {@link #read} expects, given expressions for the owner's OID and for a
     * non-null ACL.
     */
    public static String columns(String owner, String privileges) {
        return """
                pg_get_userbyid(%s), ARRAY(
                    SELECT concat_ws(' ', privilege_type, bool_or(is_grantable), CASE grantee WHEN 0 THEN '' ELSE pg_get_userbyid(grantee)::text END)
                    FROM aclexplode(%s) GROUP BY grantee, privilege_type)
                """.formatted(owner, privileges);
    }

    public static ObjectAcl read(Row row, int column) {
        return new ObjectAcl(
                row.text(column),
                row.textArray(column + 1).stream()
                        .map(text -> text.split(" ", 3))
                        .map(parts -> new Grant(parts[2], parts[0], parts[1].equals("t")))
                        .collect(Collectors.toUnmodifiableSet()));
    }

    static boolean copiesOwners(SubscriptionSettings settings) {
        return !settings.noOwner() && !settings.noSchema();
    }

    static boolean copiesPrivileges(SubscriptionSettings settings) {
        return !settings.noPrivileges() && !settings.noSchema();
    }

    /**
     * Returns the owner and privileges that the target should have, when this is the source's and the target now has
     * {@code present}.
     */
    public ObjectAcl expectedOnTarget(ObjectAcl present, SubscriptionSettings settings) {
        String wantedOwner = copiesOwners(settings) ? owner : present.owner;
        return (copiesPrivileges(settings) ? this : present).withOwner(wantedOwner);
    }

    /** Returns this with another owner. As on the server, the old owner's privileges pass to the new one. */
    public ObjectAcl withOwner(String newOwner) {
        Map<List<String>, Grant> merged = new HashMap<>();
        for (Grant grant : grants) {
            String grantee = grant.grantee().equals(owner) ? newOwner : grant.grantee();
            merged.merge(
                    List.of(grantee, grant.privilege()),
                    new Grant(grantee, grant.privilege(), grant.grantable()),
                    (one, other) -> one.grantable() ? one : other);
        }
        return new ObjectAcl(newOwner, Set.copyOf(merged.values()));
    }

    /**
     * Returns these privileges for an object that stays with the owner in {@code present}, who loses none of its own.
     */
    ObjectAcl keepingOwnerOf(ObjectAcl present) {
        return owner.equals(present.owner)
                ? this
                : new ObjectAcl(present.owner, grants)
                        .with(present.grants.stream()
                                .filter(grant -> grant.grantee().equals(present.owner)));
    }

    /** Returns these privileges, except that a cloud provider's roles have those that they have in {@code present}. */
    ObjectAcl withProviderGrantsOf(ObjectAcl present) {
        return new ObjectAcl(
                        owner,
                        grants.stream()
                                .filter(grant -> !CloudProviders.isRole(grant.grantee()))
                                .collect(Collectors.toSet()))
                .with(present.grants.stream().filter(grant -> CloudProviders.isRole(grant.grantee())));
    }

    ObjectAcl with(Stream<Grant> more) {
        return new ObjectAcl(owner, Stream.concat(grants.stream(), more).collect(Collectors.toSet())).withOwner(owner);
    }

    Set<String> privilegesOf(Set<String> grantees) {
        return grants.stream()
                .filter(grant -> grantees.contains(grant.grantee()))
                .map(Grant::privilege)
                .collect(Collectors.toSet());
    }

    /** Returns each grantee's privileges, for a message. */
    Map<String, String> byGrantee() {
        return grants.stream()
                .sorted(Comparator.comparing(Grant::privilege))
                .collect(Collectors.groupingBy(
                        Grant::describeGrantee,
                        TreeMap::new,
                        Collectors.mapping(grant -> grant.privilege() + grant.option(), Collectors.joining(", "))));
    }

    public Set<String> roles() {
        return Stream.concat(Stream.of(owner), grants.stream().map(Grant::grantee))
                .filter(name -> !name.isEmpty())
                .collect(Collectors.toSet());
    }

    /**
     * Returns the statements that turn this into {@code wanted}. Revoking a privilege can cascade to grants that its
     * holder has made, so if any has to go, all are revoked and granted again.
     */
    public List<String> statementsFor(String object, ObjectAcl wanted) {
        List<String> statements = new ArrayList<>();
        if (!owner.equals(wanted.owner)) {
            statements.add("ALTER " + object + " OWNER TO " + Sql.identifier(wanted.owner));
        }
        Set<Grant> held = withOwner(wanted.owner).grants;
        boolean onlyAdds = wanted.grants.containsAll(held);
        if (!onlyAdds) {
            held.stream()
                    .map(grant -> "REVOKE ALL ON " + object + " FROM " + granteeOf(grant) + " CASCADE")
                    .distinct()
                    .sorted()
                    .forEach(statements::add);
        }
        wanted.grants.stream()
                .filter(grant -> !onlyAdds || !held.contains(grant))
                .map(grant -> grant.statement(object))
                .sorted()
                .forEach(statements::add);
        return statements;
    }

    private static String granteeOf(Grant grant) {
        return grant.grantee().isEmpty() ? "PUBLIC" : Sql.identifier(grant.grantee());
    }
}
