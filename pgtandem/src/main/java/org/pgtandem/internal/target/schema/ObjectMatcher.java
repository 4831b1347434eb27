package org.pgtandem.internal.target.schema;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Lists;

/**
 * Compares the definitions of objects on the source and the target, in batches. Only the properties that must be equal
 * on both sides count.
 */
final class ObjectMatcher {
    /**
     * The result for one object. {@code source} and {@code target} hold the object and its parts, by identity.
     *
     * @param filtered the identities of parts that differ only because of a row filter or column list, and so are not
     *     mismatches
     */
    record Compared(
            String identity,
            Map<String, ObjectDefinition> source,
            Map<String, ObjectDefinition> target,
            List<ObjectMismatch> mismatches,
            List<String> filtered) {}

    /** The properties that another major version may print differently. */
    static final Set<String> VERSION_DEPENDENT = Set.of("definition", "default");

    /** Matches the name of a property that is a privilege, and captures the privilege and its grantee. */
    static final Pattern PRIVILEGE = Pattern.compile("(?s)([A-Z]+) for (.*)");

    private final BothSides<PgConnection> sides;
    private final SubscriptionSettings settings;
    private final ExpectedObjects expected;
    private final Map<String, ListedObject> onTarget;
    private final List<String> ourRoles;
    private final Set<Long> withColumnList = new HashSet<>();
    private boolean filtersRows;

    ObjectMatcher(
            BothSides<PgConnection> sides,
            SubscriptionSettings settings,
            ExpectedObjects expected,
            List<StoredTable> tables) {
        Relations relations = expected.relations();
        this.sides = sides;
        this.settings = settings;
        this.expected = expected;
        this.onTarget = SchemaObjects.byIdentity(sides.target());
        this.ourRoles = SchemaObjects.ourRoles(sides.source(), sides.target());
        for (StoredTable table : tables) {
            filtersRows |= !table.mapping().filter().isNone();
            if (!table.mapping().filter().columns().isEmpty()) {
                withColumnList.add(table.oid());
                relations
                        .find(table.oid())
                        .ifPresent(found ->
                                relations.ancestors(found).forEach(parent -> withColumnList.add(parent.oid())));
            }
        }
    }

    /** Returns the target's objects, by identity. */
    Map<String, ListedObject> onTarget() {
        return onTarget;
    }

    /**
     * Compares the objects, and passes the results to the consumer in batches. An object that one side lacks is a
     * single mismatch, however many parts it has.
     */
    void compare(List<String> identities, Consumer<List<Compared>> results) {
        for (List<String> batch : Lists.split(identities, DefinitionReader.BATCH_SIZE)) {
            // Read the target first, so that it cannot show replayed DDL that is newer than the source's definitions.
            Map<String, Map<String, ObjectDefinition>> copies = DefinitionReader.read(sides.target(), onTarget, batch);
            Map<String, Map<String, ObjectDefinition>> originals =
                    DefinitionReader.read(sides.source(), expected.all(), batch);
            results.accept(batch.stream()
                    .map(identity -> compare(
                            identity,
                            originals.getOrDefault(identity, Map.of()),
                            copies.getOrDefault(identity, Map.of())))
                    .toList());
        }
    }

    /** Returns whether the mismatch may be due only to how the two major versions print a definition. */
    boolean mayBeVersionDifference(ObjectMismatch mismatch) {
        return !mismatch.properties().isEmpty()
                && mismatch.properties().stream().allMatch(property -> mayBeVersionDifference(mismatch, property));
    }

    boolean mayBeVersionDifference(ObjectMismatch mismatch, String property) {
        return majorVersionsDiffer()
                && VERSION_DEPENDENT.contains(property)
                && Stream.of(mismatch.onSource(), mismatch.onTarget())
                        .anyMatch(definition -> definition != null && definition.versionDependent());
    }

    private boolean majorVersionsDiffer() {
        return sides.source().major() != sides.target().major();
    }

    private Compared compare(
            String identity, Map<String, ObjectDefinition> source, Map<String, ObjectDefinition> target) {
        Compared result = new Compared(identity, source, target, new ArrayList<>(), new ArrayList<>());
        Set<String> parts = new TreeSet<>(Set.of(identity));
        if (source.containsKey(identity) && target.containsKey(identity)) {
            parts.addAll(source.keySet());
            parts.addAll(target.keySet());
        }
        for (String part : parts) {
            ObjectDefinition original = source.get(part);
            ObjectDefinition copy = target.get(part);
            // Skip invalid indexes, and excluded parts that the target lacks. An excluded part that both sides still
            // have, because it depends on a removed table, is compared.
            if (original == null
                    ? copy == null || copy.isInvalid()
                    : original.isInvalid() || (copy == null && expected.isLeftOut(original))) {
                continue;
            }
            ObjectMismatch mismatch = new ObjectMismatch(
                    identity,
                    original,
                    copy,
                    original == null || copy == null ? List.of() : differingProperties(original, copy));
            if (original != null && copy != null && mismatch.properties().isEmpty()) {
                continue;
            }
            if (original != null && isChangedByFilter(original, copy, mismatch.properties())) {
                result.filtered().add(part);
            } else {
                result.mismatches().add(mismatch);
            }
        }
        return result;
    }

    private List<String> differingProperties(ObjectDefinition original, ObjectDefinition copy) {
        return Stream.concat(original.properties().keySet().stream(), copy.properties().keySet().stream())
                .distinct()
                .filter(name -> !original.agreesWith(copy, name) && mustMatch(name, original, copy))
                .sorted()
                .toList();
    }

    private boolean mustMatch(String property, ObjectDefinition original, ObjectDefinition copy) {
        String owner = original.properties().getOrDefault("owner", "");
        if (property.equals("not valid")) {
            // A CHECK constraint restricts writes equally whether or not it is valid, so only one that is NOT VALID on
            // the target counts. A cutover can leave a constraint NOT VALID that is valid on the old primary.
            return copy.properties().containsKey(property);
        }
        if (property.equals("owner")) {
            // Schema public belongs to a superuser before PostgreSQL 15, and to pg_database_owner from then on.
            return !settings.noOwner()
                    && !CloudProviders.isRole(owner)
                    && !CloudProviders.isRole(copy.properties().getOrDefault("owner", ""))
                    && !(majorVersionsDiffer() && original.identity().equals("schema public"));
        }
        Matcher privilege = PRIVILEGE.matcher(property);
        if (!privilege.matches()) {
            return true;
        }
        String role = privilege.group(2);
        return !settings.noPrivileges()
                // An owner has all privileges, and MAINTAIN is new in PostgreSQL 17.
                && !role.equals(owner)
                && !role.equals(copy.properties().get("owner"))
                && !(privilege.group(1).equals("MAINTAIN") && majorVersionsDiffer())
                && !CloudProviders.isRole(role)
                && !role.startsWith(CodeOwner.PREFIX)
                // Our own roles may have privileges on a schema because `check` asked for them.
                && !(original.type().equals("schema") && ourRoles.contains(role));
    }

    /**
     * Returns whether a filter explains the difference. Row filters can leave a foreign key NOT VALID or absent, and a
     * column that a column list omits loses its NOT NULL.
     */
    private boolean isChangedByFilter(
            ObjectDefinition original, @Nullable ObjectDefinition copy, List<String> differing) {
        if (original.foreignKey()) {
            return filtersRows
                    && (copy == null
                            || (differing.equals(List.of("definition"))
                                    && asIfValid(original).equals(asIfValid(copy))));
        }
        return differing.equals(List.of("not null"))
                && original.properties().containsKey("not null")
                && original.type().equals("table column")
                && withColumnList.contains(original.address().oid());
    }

    private static String asIfValid(ObjectDefinition foreignKey) {
        return foreignKey.properties().getOrDefault("definition", "").replaceFirst(" NOT VALID$", "");
    }
}
