package org.pgtandem.internal.check.inventory;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/**
 * Decides which of the source's objects the target need not have. The target must have every object for which no reason
 * is found here, so an object that the rest of the code overlooks is reported as missing.
 */
final class Exemptions {
    private final CatalogListing source;
    private final SubscriptionSettings settings;
    private final ReplicatedRelations replicatedRelations;
    private final SelectionPatterns patterns;
    private final Supplier<Dependencies> dependencies;

    /** The relations whose rows, values or definitions are left out, each with the reason. */
    private final Map<DependencyAddress, Omission> leftOut = new HashMap<>();

    /** The tables and sequences that the target must have, even if they depend on something that is left out. */
    private final Set<DependencyAddress> required = new HashSet<>();

    private final Set<DependencyAddress> dependent;
    private final Set<DependencyAddress> incomplete;

    /**
     * Classifies all of the source's relations.
     *
     * @param dependencies called only if something is left out or filtered
     * @param absent tells whether the target is known to lack an object
     */
    Exemptions(
            CatalogListing source,
            SubscriptionSettings settings,
            ReplicatedRelations replicatedRelations,
            SelectionPatterns patterns,
            Supplier<Dependencies> dependencies,
            Predicate<InventoryItem> absent) {
        this.source = source;
        this.settings = settings;
        this.replicatedRelations = replicatedRelations;
        this.patterns = patterns;
        this.dependencies = dependencies;
        source.relations().values().stream().filter(each -> each.kind() != 'S').forEach(this::classifyRelation);
        boolean anyLeftOut = !leftOut.isEmpty();
        source.relations().values().stream()
                .filter(each -> each.kind() == 'S')
                .forEach(sequence -> classifySequence(sequence, anyLeftOut));
        this.dependent = findDependent(absent);
        this.incomplete = findIncomplete();
    }

    /**
     * Returns why a relation's rows or a sequence's value are not replicated. The target may still have the relation
     * itself.
     */
    Optional<Omission> reasonForContents(RelationItem relation) {
        DependencyAddress address = relation.item().address();
        if (relation.kind() != 'm' || leftOut.containsKey(address)) {
            return Optional.ofNullable(leftOut.get(address));
        }
        if (settings.noSchema()) {
            return Optional.of(Omission.NO_SCHEMA_VIEW);
        }
        return Optional.of(Omission.PARTIAL_VIEW).filter(unused -> incomplete.contains(address));
    }

    /** Returns why the target may lack an object, or empty if it must have it. */
    Optional<Omission> reasonForObject(InventoryItem item) {
        DependencyAddress address = item.address();
        if (required.contains(address)) {
            return Optional.empty();
        }
        return Optional.ofNullable(leftOut.get(address))
                .or(() -> reasonForTrait(item))
                .or(() -> Optional.of(Omission.OTHER_USERS).filter(unused -> isOnlyOnNewPrimary(item)))
                .or(() -> Optional.of(Omission.DEPENDENT).filter(unused -> dependent.contains(address)))
                .or(() -> Optional.of(Omission.HELD_BACK)
                        .filter(unused ->
                                replicatedRelations.suspendedForeignKeys().contains(item.key())))
                .or(() -> Optional.of(Omission.FILTERED_KEY)
                        .filter(unused -> item.trait() == InventoryItem.Trait.FOREIGN_KEY
                                && !replicatedRelations.filtered().isEmpty()));
    }

    private Optional<Omission> reasonForTrait(InventoryItem item) {
        return Optional.ofNullable(
                switch (item.trait()) {
                    case OURS -> Omission.OURS;
                    case PROVIDERS -> Omission.PROVIDERS;
                    case REPACK -> Omission.REPACK;
                    case PUBLISHING -> Omission.PUBLISHING;
                    case INVALID -> Omission.INVALID_INDEX;
                    case SYSTEM_COLLATION -> Omission.SYSTEM_COLLATION;
                    case DEFAULT_PRIVILEGES -> settings.noPrivileges() ? Omission.NO_PRIVILEGES : null;
                    case NONE, FOREIGN_KEY -> null;
                });
    }

    private void classifyRelation(RelationItem relation) {
        Optional<Omission> reason = relation.isTable() ? reasonToOmitTable(relation) : reasonToOmit(relation);
        reason.ifPresent(omission -> leftOut.put(relation.item().address(), omission));
        // A table cannot be created without its parents, so the target needs those too, though not their rows.
        if (reason.isEmpty() && relation.kind() == 'r') {
            required.add(relation.item().address());
            source.ancestors(relation)
                    .forEach(parent -> required.add(parent.item().address()));
        }
    }

    private Optional<Omission> reasonToOmitTable(RelationItem table) {
        if (replicatedRelations.replicated().contains(table.oid())) {
            return Optional.of(Omission.JOINING)
                    .filter(unused -> replicatedRelations.joining().contains(table.oid()));
        }
        if (replicatedRelations.inOtherSubscriptions().contains(table.oid())) {
            return Optional.of(Omission.OTHER_SUBSCRIPTION);
        }
        List<Long> withParents = source.withPartitionedParents(table).stream()
                .map(RelationItem::oid)
                .toList();
        if (withParents.stream().anyMatch(replicatedRelations.removed()::contains)) {
            return Optional.of(Omission.REMOVED);
        }
        boolean chosen = patterns.isIncluded(table)
                || withParents.stream().anyMatch(replicatedRelations.addedParents()::contains);
        return reasonToOmit(table).or(() -> chosen ? Optional.empty() : Optional.of(Omission.NOT_CHOSEN));
    }

    private Optional<Omission> reasonToOmit(RelationItem relation) {
        if (relation.item().trait() == InventoryItem.Trait.PROVIDERS) {
            return Optional.of(Omission.PROVIDERS);
        }
        if (relation.item().trait() == InventoryItem.Trait.REPACK) {
            return Optional.of(Omission.REPACK);
        }
        if (isOnlyOnNewPrimary(relation.item())) {
            return Optional.of(Omission.OTHER_USERS);
        }
        return Optional.of(Omission.EXCLUDED).filter(unused -> patterns.isExcluded(relation));
    }

    private boolean isOnlyOnNewPrimary(InventoryItem item) {
        Set<String> identities = replicatedRelations.onlyOnNewPrimary();
        return !identities.isEmpty()
                && (identities.contains(item.key())
                        || identities.contains(InventoryItem.keyOf("schema " + Sql.identifier(item.schema())))
                        || identities.contains(InventoryItem.keyOf("extension " + Sql.identifier(item.extension()))));
    }

    /**
     * Decides whether a sequence is left out. It is left out with the table that owns it, or by its own name, unless
     * the subscription already sets its value or a required table uses it.
     */
    private void classifySequence(RelationItem sequence, boolean anyLeftOut) {
        DependencyAddress address = sequence.item().address();
        Optional<Omission> reason = reasonToOmit(sequence);
        if (!anyLeftOut && reason.isEmpty()) {
            return;
        }
        if (replicatedRelations.otherMapped().contains(sequence.oid())
                || dependencies.get().usersOf(address).stream().anyMatch(required::contains)) {
            required.add(address);
        } else if (reason.isPresent()
                || dependencies.get().containersOf(address).stream().anyMatch(leftOut::containsKey)) {
            leftOut.put(address, reason.orElse(Omission.UNUSED_SEQUENCE));
        }
    }

    private Set<DependencyAddress> findDependent(Predicate<InventoryItem> absent) {
        List<DependencyAddress> roots = source.items().stream()
                .filter(item -> !required.contains(item.address()))
                // An extension's script creates its relations on the target whether they are selected or not, so
                // objects that depend on them can still be created.
                .filter(item -> item.trait() == InventoryItem.Trait.PROVIDERS
                        || isOnlyOnNewPrimary(item)
                        || (leftOut.containsKey(item.address()) && (!item.isInExtension() || absent.test(item))))
                .map(InventoryItem::address)
                .toList();
        return roots.isEmpty() ? Set.of() : dependencies.get().withDependents(roots, required::contains);
    }

    /** Returns the tables of which the target lacks some rows or columns, and all objects that read them. */
    private Set<DependencyAddress> findIncomplete() {
        if (source.relations().values().stream().noneMatch(relation -> relation.kind() == 'm')) {
            return Set.of();
        }
        List<RelationItem> partial = new ArrayList<>();
        for (RelationItem relation : source.relations().values()) {
            Omission reason = leftOut.get(relation.item().address());
            // A partitioned table has no rows of its own, and an extension's script may have filled its table on the
            // target.
            boolean lacksRows =
                    reason != null && relation.kind() != 'p' && !relation.item().isInExtension();
            if (lacksRows || replicatedRelations.filtered().contains(relation.oid())) {
                partial.add(relation);
                partial.addAll(source.ancestors(relation));
            }
        }
        Set<DependencyAddress> tables = source.relations().values().stream()
                .filter(RelationItem::isTable)
                .map(relation -> relation.item().address())
                .collect(toSet());
        return partial.isEmpty()
                ? Set.of()
                : dependencies
                        .get()
                        .withDependents(
                                partial.stream()
                                        .map(relation -> relation.item().address())
                                        .toList(),
                                tables::contains);
    }
}
