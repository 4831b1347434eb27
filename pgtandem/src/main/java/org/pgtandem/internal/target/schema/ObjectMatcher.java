package org.pgtandem.internal.target.schema;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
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
import org.pgtandem.internal.target.schema.SchemaObjects.Found;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.util.Lists;

/** Compares the definitions of objects on the two sides, a few at a time, by the properties that a copy must share. */
final class ObjectMatcher {
    /**
     * One object with its parts, each side's by identity.
     *
     * @param filtered the identities of parts that differ because of a filter, and so are no mismatches
     */
    record Compared(
            String identity,
            Map<String, ObjectDefinition> source,
            Map<String, ObjectDefinition> target,
            List<ObjectMismatch> mismatches,
            List<String> filtered) {}

    /** The properties that another major version may word otherwise. */
    static final Set<String> WORDED = Set.of("definition", "default");

    /** The name of a property that is a privilege, with the role that has it. */
    static final Pattern PRIVILEGE = Pattern.compile("(?s)([A-Z]+) for (.*)");

    private final BothSides<PgConnection> sides;
    private final SubscriptionSettings settings;
    private final ExpectedObjects carried;
    private final Map<String, Found> onTarget;
    private final List<String> ourRoles;
    private final Set<Long> withColumnList = new HashSet<>();
    private boolean filtersRows;

    ObjectMatcher(
            BothSides<PgConnection> sides,
            SubscriptionSettings settings,
            ExpectedObjects carried,
            List<StoredTable> tables) {
        Relations relations = carried.relations();
        this.sides = sides;
        this.settings = settings;
        this.carried = carried;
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

    /** The target's objects, by identity. */
    Map<String, Found> onTarget() {
        return onTarget;
    }

    /** Gives the results in batches. An object that one side lacks is one mismatch, whatever its parts. */
    void compare(List<String> identities, Consumer<List<Compared>> results) {
        for (List<String> some : Lists.split(identities, DefinitionReader.AT_ONCE)) {
            // The target is read first, so that it never shows DDL which the source's definitions do not.
            Map<String, Map<String, ObjectDefinition>> copies = DefinitionReader.read(sides.target(), onTarget, some);
            Map<String, Map<String, ObjectDefinition>> originals =
                    DefinitionReader.read(sides.source(), carried.all(), some);
            results.accept(some.stream()
                    .map(identity -> compare(
                            identity,
                            originals.getOrDefault(identity, Map.of()),
                            copies.getOrDefault(identity, Map.of())))
                    .toList());
        }
    }

    /** Whether it may differ only in how the two versions word it. */
    boolean mayBeReworded(ObjectMismatch mismatch) {
        return !mismatch.properties().isEmpty()
                && mismatch.properties().stream().allMatch(property -> mayBeReworded(mismatch, property));
    }

    boolean mayBeReworded(ObjectMismatch mismatch, String property) {
        return areOfTwoVersions()
                && WORDED.contains(property)
                && Stream.of(mismatch.original(), mismatch.copy())
                        .anyMatch(definition -> definition != null && definition.reworded());
    }

    private boolean areOfTwoVersions() {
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
            // What depends on a removed table is no longer carried, but both sides still have it.
            if (original == null
                    ? copy == null || copy.isInvalid()
                    : original.isInvalid() || (copy == null && carried.isLeftOut(original))) {
                continue;
            }
            ObjectMismatch mismatch = new ObjectMismatch(
                    identity, original, copy, original == null || copy == null ? List.of() : differing(original, copy));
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

    private List<String> differing(ObjectDefinition original, ObjectDefinition copy) {
        return Stream.concat(original.properties().keySet().stream(), copy.properties().keySet().stream())
                .distinct()
                .filter(name -> !Objects.equals(
                                original.properties().get(name),
                                copy.properties().get(name))
                        && counts(name, original, copy))
                .sorted()
                .toList();
    }

    private boolean counts(String property, ObjectDefinition original, ObjectDefinition copy) {
        String owner = original.properties().getOrDefault("owner", "");
        if (property.equals("not valid")) {
            // A CHECK constraint binds writes alike either way. A cutover can leave one NOT VALID that the old primary
            // has as valid.
            return copy.properties().containsKey(property);
        }
        if (property.equals("owner")) {
            // Before 15 a superuser owns this schema, and later whoever owns the database.
            return !settings.noOwner()
                    && !CloudProviders.isRole(owner)
                    && !CloudProviders.isRole(copy.properties().getOrDefault("owner", ""))
                    && !(areOfTwoVersions() && original.identity().equals("schema public"));
        }
        Matcher privilege = PRIVILEGE.matcher(property);
        if (!privilege.matches()) {
            return true;
        }
        String role = privilege.group(2);
        return !settings.noPrivileges()
                // An owner has all privileges, and MAINTAIN is new in 17.
                && !role.equals(owner)
                && !role.equals(copy.properties().get("owner"))
                && !(privilege.group(1).equals("MAINTAIN") && areOfTwoVersions())
                && !CloudProviders.isRole(role)
                && !role.startsWith(CodeOwner.PREFIX)
                // Our own role's may be those that `check` has asked for.
                && !(original.type().equals("schema") && ourRoles.contains(role));
    }

    /** Row filters can leave a foreign key not valid, or out. A column that is not listed loses its NOT NULL. */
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

    private static String asIfValid(ObjectDefinition key) {
        return key.properties().getOrDefault("definition", "").replaceFirst(" NOT VALID$", "");
    }
}
