package org.pgtandem.internal.check.inventory;

import static java.util.stream.Collectors.toSet;

import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.store.MemberStore;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableStore;

/**
 * What a subscription's stored state says about the source's relations, by their OIDs.
 *
 * @param replicated the tables whose rows it replicates, once all pending requests are done
 * @param joining the replicated tables that are still being added
 * @param filtered the replicated tables with a row filter or a column list
 * @param otherMapped the other relations that are mapped to one on the target, such as the sequences whose values it sets
 * @param removed the tables that the user has removed
 * @param addedParents the partitioned tables that were added as a whole, so that later partitions are replicated too
 * @param inOtherSubscriptions the tables that another subscription replicates from this source
 * @param suspendedForeignKeys the normalized identities of the foreign keys that are suspended on the target
 * @param onlyOnNewPrimary for a reverse subscription, the normalized identities of the objects that only the new primary had.
 *     A schema stands for all objects in it
 */
record ReplicatedRelations(
        Set<Long> replicated,
        Set<Long> joining,
        Set<Long> filtered,
        Set<Long> otherMapped,
        Set<Long> removed,
        Set<Long> addedParents,
        Set<Long> inOtherSubscriptions,
        Set<String> suspendedForeignKeys,
        Set<String> onlyOnNewPrimary) {
    /** The state before a subscription exists. */
    static final ReplicatedRelations NONE = new ReplicatedRelations(
            Set.of(), Set.of(), Set.of(), Set.of(), Set.of(), Set.of(), Set.of(), Set.of(), Set.of());

    private static final String SUSPENDED_FOREIGN_KEYS =
            "SELECT format('table constraint %I on %s', name, relation) FROM pgtandem.held_keys WHERE definition IS NOT NULL";

    static ReplicatedRelations read(
            PgConnection target, StoredSubscription subscription, Collection<Long> sourceRelations) {
        String id = subscription.id();
        SubscriptionState state = new SubscriptionState(target, id);
        RequestStore requests = state.requests();
        TableStore tables = state.tables();
        MemberStore members = state.members();
        Set<Long> replicated = requests.tablesAfterPendingRequests().keySet();
        Set<Long> joining = new HashSet<>(replicated);
        tables.admittedOids().forEach(joining::remove);
        Set<Long> removed = new HashSet<>(members.removed());
        requests.pending().stream()
                .filter(request -> request.kind() == RequestStore.Kind.REMOVE)
                .forEach(request -> removed.addAll(request.tables().keySet()));
        List<String> suspended =
                SuspendedConstraints.exists(target) ? target.queryStrings(SUSPENDED_FOREIGN_KEYS) : List.of();
        return new ReplicatedRelations(
                replicated,
                joining,
                tables.all().stream()
                        .filter(table -> !table.mapping().filter().isNone())
                        .map(StoredTable::oid)
                        .collect(toSet()),
                state.relations().targetOids().keySet(),
                removed,
                members.addedParents(),
                Set.copyOf(new OtherSubscriptions(target, subscription).replicatedFromSameSource(sourceRelations)),
                suspended.stream().map(InventoryItem::keyOf).collect(toSet()),
                state.baseline().objectsOfOtherUsers().stream()
                        .map(InventoryItem::keyOf)
                        .collect(toSet()));
    }
}
