package org.pgtandem.cutover;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.catalog.Filter;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.Selection;
import org.pgtandem.catalog.ServerIdentity;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableName;
import org.pgtandem.catalog.Tables;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Failures;
import org.pgtandem.decode.SlotReader;
import org.pgtandem.extension.ExtensionData;
import org.pgtandem.schema.Baseline;
import org.pgtandem.source.Capture;
import org.pgtandem.source.FullIdentities;
import org.pgtandem.source.Ledger;
import org.pgtandem.source.Leftovers;
import org.pgtandem.source.Marker;
import org.pgtandem.source.Publication;
import org.pgtandem.source.Slot;
import org.pgtandem.source.TableSizes;
import org.pgtandem.state.Context;
import org.pgtandem.state.MemberStore;
import org.pgtandem.state.PositionStore;
import org.pgtandem.state.RelationStore;
import org.pgtandem.state.RoleStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.StoredTable;
import org.pgtandem.state.SubscriptionStore;
import org.pgtandem.state.TableStore;

/**
 * The subscription that replicates from the new primary to the old, with no copy.
 *
 * <p>Its row on the old primary is written first, as a standby, and is the record of all else. Its slot is made while the
 * application still writes. Its position is taken after the drain, so nothing that came from the old primary goes back.
 */
final class WayBack {
    private final Sides sides;
    private final Database oldPrimary;
    private final Database newPrimary;
    private final StoredSubscription subscription;
    private final Publication publication;
    private final TableStore tables;

    private WayBack(Sides sides, StoredSubscription subscription) {
        this.sides = sides;
        this.oldPrimary = sides.source();
        this.newPrimary = sides.target();
        this.subscription = subscription;
        this.publication = new Publication(newPrimary, subscription);
        this.tables = new TableStore(oldPrimary, subscription.id());
    }

    static WayBack create(Sides sides, String id) {
        String name = sides.context().name();
        SubscriptionStore store = new SubscriptionStore(sides.source());
        // Before a failback, the name belongs to the subscription that made this database the primary.
        store.find(name)
                .filter(earlier -> earlier.phase() == StoredSubscription.Phase.CUT_OVER)
                .ifPresent(earlier -> store.delete(earlier.id()));
        store.create(
                id,
                name,
                StoredSubscription.Phase.STANDBY,
                ServerIdentity.of(sides.target()),
                sides.settings()
                        .withTriggersIf(Capture.isAllowed(sides.target()))
                        .withoutSchemas(othersSchemas(sides)),
                Map.of());
        WayBack wayBack = new WayBack(sides, store.require(name));
        wayBack.build();
        return wayBack;
    }

    /** The schemas that only the new primary has. The tables that their users create later stay there too. */
    private static List<String> othersSchemas(Sides sides) {
        String schemas = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|pgtandem$)'";
        Set<String> common = Set.copyOf(sides.source().texts(schemas));
        return sides.target().texts(schemas).stream()
                .filter(schema -> !common.contains(schema))
                .toList();
    }

    /** Removes one that was never decided, if there is one. */
    static void discard(String name, Database oldPrimary, Database newPrimary) {
        SubscriptionStore store = new SubscriptionStore(oldPrimary);
        store.find(name)
                .filter(found -> found.phase() == StoredSubscription.Phase.STANDBY
                        && found.source().equals(ServerIdentity.of(newPrimary)))
                .ifPresent(standby -> {
                    Leftovers.endSessions(newPrimary, standby.id());
                    Leftovers.removeFromSource(newPrimary, standby, point -> {});
                    store.delete(standby.id());
                });
    }

    private Baseline baseline() {
        return new Baseline(new Both<>(newPrimary, oldPrimary), subscription);
    }

    private void build() {
        Context reversed = sides.context().reversed();
        new Ledger(newPrimary, subscription.id())
                .register(
                        subscription.name(),
                        reversed.target().toString(),
                        subscription.settings().keyless());
        publication.create();
        if (subscription.settings().capturesDdl()) {
            Capture capture = new Capture(newPrimary, subscription);
            capture.install();
            capture.publishLog();
        }
        // With no table listed yet, this only records that there has been no crash.
        tables.requeueUnloggedAfterCrash();
        listTables();
        baseline().leaveToOthers();
        if (Baseline.isKept(subscription.settings())) {
            // The pause then reads only what has changed since.
            baseline().acceptAll();
        }
        try (Database replication = SlotReader.connectForCommands(
                sides.scope(), sides.context().target(), Context.sessionPrefix(subscription.id()) + "slot")) {
            new Slot(newPrimary, subscription).create(replication);
        }
    }

    /** Call when both sides are equal and nobody writes to either. Returns the work that makes it a running subscription. */
    Runnable complete() {
        List<Long> members = listTables();
        Relations relations = new Relations(newPrimary);
        List<Long> whole = new MemberStore(newPrimary, sides.id()).copiesOfAddedParents();
        Selection.Chosen chosen = subscription
                .settings()
                .selection()
                .exactly(
                        relations,
                        Stream.concat(members.stream(), whole.stream()).toList());
        listOtherRelations(relations);
        new ExtensionData(newPrimary, oldPrimary, subscription).takeOverFrom(sides.id(), sides.leavesSource());
        followSelection(chosen, whole);
        if (Baseline.isKept(subscription.settings())) {
            oldPrimary.inTransaction(baseline()::acceptAll);
            new RoleStore(oldPrimary, subscription.id()).renamedOn(newPrimary);
        }
        String version =
                publication.version().orElseThrow(() -> Failures.passing("the way back's publication was dropped"));
        Lsn start = Marker.write(newPrimary);
        return () -> {
            new PositionStore(oldPrimary, subscription.id()).startAt(start, Instant.now());
            new SubscriptionStore(oldPrimary)
                    .markRunning(
                            subscription.id(), version, sides.subscription().copiedOnce());
        };
    }

    /** Publishes and lists the new primary's copies of the replicated tables. A second call touches only what DDL has changed. */
    private List<Long> listTables() {
        Collection<Table> copies = Tables.named(
                        newPrimary,
                        sides.tables().all().stream().map(StoredTable::name).toList())
                .values();
        publish(copies);
        List<Long> oids = copies.stream().map(Table::oid).toList();
        Map<Long, Table> wanted = Tables.read(newPrimary, oids);
        Map<Long, Long> memberships = publication.memberships();
        List<Long> outdated = new ArrayList<>();
        for (StoredTable listed : tables.all()) {
            Table now = wanted.get(listed.oid());
            if (now != null
                    && listed.layout().equals(layoutOf(now))
                    && listed.storage().equals(now.storage())
                    && listed.membership() == memberships.getOrDefault(now.oid(), 0L)) {
                wanted.remove(listed.oid());
            } else {
                outdated.add(listed.oid());
            }
        }
        Map<Long, TableSizes.Size> sizes = TableSizes.read(newPrimary, wanted.keySet());
        oldPrimary.inTransaction(() -> {
            new MemberStore(oldPrimary, subscription.id()).forgetDropped(outdated);
            sizes.forEach((oid, size) -> {
                Table table = requireNonNull(wanted.get(oid));
                tables.insert(table, layoutOf(table), memberships.getOrDefault(oid, 0L), size.bytes(), size.rows());
            });
            tables.markReady(sizes.keySet());
        });
        return oids;
    }

    private void publish(Collection<Table> copies) {
        Set<Long> published = publication.memberships().keySet();
        List<Table> logged = copies.stream().filter(table -> !table.unlogged()).toList();
        FullIdentities identities = new FullIdentities(newPrimary, subscription.id());
        logged.stream()
                .filter(table -> !published.contains(table.oid()) || !table.hasUsableIdentity())
                .forEach(table ->
                        identities.ensure(table, subscription.settings().keyless()));
        publication.add(
                logged.stream()
                        .filter(table -> !published.contains(table.oid()))
                        .toList(),
                Map.of());
    }

    private void listOtherRelations(Relations relations) {
        Map<Long, TableName> others = new HashMap<>();
        new RelationStore(newPrimary, sides.id())
                .targets()
                .values()
                .forEach(oid -> relations.find(oid).ifPresent(relation -> others.put(oid, relation.name())));
        new RelationStore(oldPrimary, subscription.id()).add(others);
    }

    /** Tables that the new primary has of its own stay there, and a table that came whole goes back with its later partitions. */
    private void followSelection(Selection.Chosen chosen, List<Long> whole) {

        List<Relation> own = Stream.concat(chosen.leftOut().stream(), chosen.emptyParents().stream())
                .filter(relation -> relation.isTable() && !whole.contains(relation.oid()))
                .toList();
        MemberStore members = new MemberStore(oldPrimary, subscription.id());
        members.saveRemovedParents(own.stream().map(Relation::oid).toList());
        members.saveAddedParents(whole);
        if (subscription.settings().capturesDdl()) {
            Capture capture = new Capture(newPrimary, subscription);
            capture.selectPartitionsOf(
                    own.stream()
                            .filter(table -> !table.isLeafTable())
                            .map(Relation::oid)
                            .toList(),
                    false);
            capture.selectPartitionsOf(whole, true);
        }
    }

    private Layout layoutOf(Table table) {
        return Layout.of(table, newPrimary.major(), Filter.NONE);
    }
}
