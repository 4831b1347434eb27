package org.pgtandem.internal.subscription.cutover;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.source.Marker;
import org.pgtandem.internal.source.Provisioner;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.source.SourceCleanup;
import org.pgtandem.internal.source.TableSizes;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.target.extension.ExtensionData;
import org.pgtandem.internal.target.schema.Baseline;
import org.pgtandem.internal.target.store.MemberStore;
import org.pgtandem.internal.target.store.NewTable;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.target.store.TableLifecycle;
import org.pgtandem.internal.target.store.TableStore;

/**
 * The subscription that replicates from the new primary back to the old one. It needs no initial copy.
 *
 * <p>Its row on the old primary is written first, in phase {@code STANDBY}, so that a rollback can find everything else
 * from that row. Its slot is created while the application still writes. Its start position is taken after the drain,
 * so that no change that came from the old primary is sent back.
 */
final class ReverseSubscription {
    private final CutoverSides sides;
    private final PgConnection oldPrimary;
    private final PgConnection newPrimary;
    private final StoredSubscription subscription;
    private final SubscriptionState state;
    private final Mapping mapping;
    private final Provisioner provisioner;
    private final Publication publication;
    private final TableStore tables;

    private ReverseSubscription(CutoverSides sides, StoredSubscription subscription) {
        this.sides = sides;
        this.oldPrimary = sides.source();
        this.newPrimary = sides.target();
        this.subscription = subscription;
        this.mapping = Mapping.of(sides.context().reversed());
        this.state = subscription.state(oldPrimary);
        // A cutover has its own fault points, and those of a first start do not apply.
        this.provisioner = new Provisioner(
                newPrimary, subscription, sides.context().source().toString(), point -> {});
        this.publication = new Publication(newPrimary, subscription);
        this.tables = state.tables();
    }

    static ReverseSubscription create(CutoverSides sides, String id) {
        String name = sides.context().name();
        SubscriptionStore store = new SubscriptionStore(sides.source());
        // In a failback, the name is still used by the subscription that made this database the primary.
        store.find(name)
                .filter(earlier -> earlier.phase() == StoredSubscription.Phase.CUT_OVER)
                .ifPresent(earlier -> store.delete(earlier.id()));
        store.create(
                id,
                name,
                StoredSubscription.Phase.STANDBY,
                DatabaseIdentity.of(sides.target()),
                sides.settings()
                        .withTriggersIf(DdlCapture.isAllowed(sides.target()))
                        .withoutSchemas(schemasOnlyOnNewPrimary(sides)),
                Map.of());
        ReverseSubscription reverse = new ReverseSubscription(sides, store.require(name));
        reverse.build();
        return reverse;
    }

    /**
     * Returns the schemas that exist only on the new primary. They are excluded, so that tables created in them later
     * are not replicated either.
     */
    private static List<String> schemasOnlyOnNewPrimary(CutoverSides sides) {
        String schemas = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|pgtandem$)'";
        Set<String> common = Set.copyOf(sides.source().queryStrings(schemas));
        return sides.target().queryStrings(schemas).stream()
                .filter(schema -> !common.contains(schema))
                .toList();
    }

    /** Removes the reverse subscription of an undecided cutover, if there is one. */
    static void discard(String name, PgConnection oldPrimary, PgConnection newPrimary) {
        SubscriptionStore store = new SubscriptionStore(oldPrimary);
        store.find(name)
                .filter(found -> found.phase() == StoredSubscription.Phase.STANDBY
                        && found.source().equals(DatabaseIdentity.of(newPrimary)))
                .ifPresent(undecided -> {
                    SourceCleanup.terminateSessions(newPrimary, undecided.id());
                    SourceCleanup.removeFromSource(newPrimary, undecided.id(), point -> {});
                    store.delete(undecided.id());
                });
    }

    private Baseline baseline() {
        return new Baseline(new BothSides<>(newPrimary, oldPrimary), subscription);
    }

    private void build() {
        provisioner.register();
        provisioner.createEmptyPublication();
        // No table is registered yet, so this requeues nothing and only records that there has been no crash.
        state.lifecycle().targetMayHaveCrashed();
        registerTables();
        baseline().excludeSourceOnlyObjects();
        if (Baseline.isNeeded(subscription.settings())) {
            // Take the baseline now, so that the pause only has to read what has changed since.
            baseline().acceptAll();
        }
        provisioner.createSlotWithoutCopy(sides.scope(), sides.context().target());
    }

    /**
     * Brings the table set and baseline up to date, and takes the start position. Call this when both sides are equal
     * and nobody writes to either. Returns the work that marks the subscription as running, to be run in the deciding
     * transaction.
     */
    Runnable complete() {
        List<Long> members = registerTables();
        Relations relations = new Relations(newPrimary);
        List<Long> addedParents =
                sides.state().withConnection(newPrimary).members().targetOidsOfAddedParents();
        Selection.Chosen chosen = subscription
                .settings()
                .selection()
                .chooseExactly(
                        relations,
                        Stream.concat(members.stream(), addedParents.stream()).toList());
        registerOtherRelations(relations);
        new ExtensionData(newPrimary, oldPrimary, subscription).prepareReverse(sides.id(), sides.movesWholeDatabase());
        saveSelection(chosen, addedParents);
        if (Baseline.isNeeded(subscription.settings())) {
            oldPrimary.inTransaction(baseline()::acceptAll);
            state.roles().renamedOn(newPrimary);
        }
        String version = publication
                .version()
                .orElseThrow(() -> Failures.transientFailure("the reverse subscription's publication was dropped"));
        Lsn start = Marker.write(newPrimary);
        return () -> {
            state.position().startAt(start, Instant.now());
            new SubscriptionStore(oldPrimary)
                    .markRunning(
                            subscription.id(), version, sides.subscription().copiedOnce());
        };
    }

    /**
     * Publishes and registers the new primary's copies of the replicated tables, and returns their OIDs. A second call
     * touches only the tables that DDL has changed.
     */
    private List<Long> registerTables() {
        Collection<Table> copies = TargetTables.findAll(
                        newPrimary,
                        sides.state().tables().all().stream()
                                .map(StoredTable::targetName)
                                .toList())
                .values();
        provisioner.publishMissing(copies);
        List<Long> oids = copies.stream().map(Table::oid).toList();
        Map<Long, Table> wanted = Tables.read(newPrimary, oids);
        Map<Long, Long> memberships = publication.memberships();
        List<Long> outdated = new ArrayList<>();
        for (StoredTable stored : tables.all()) {
            Table now = wanted.get(stored.oid());
            if (now != null
                    && stored.mapping().equals(mappingOf(now))
                    && stored.storage().equals(now.storage())
                    && stored.publicationRelOid() == memberships.getOrDefault(now.oid(), 0L)) {
                wanted.remove(stored.oid());
            } else {
                outdated.add(stored.oid());
            }
        }
        Map<Long, TableSizes.Size> sizes = TableSizes.read(newPrimary, wanted.keySet());
        oldPrimary.inTransaction(() -> {
            TableLifecycle lifecycle = state.lifecycle();
            lifecycle.dropped(outdated);
            sizes.forEach((oid, size) -> {
                Table table = requireNonNull(wanted.get(oid));
                lifecycle.selectedAsEqual(
                        new NewTable(table, mappingOf(table), size), memberships.getOrDefault(oid, 0L));
            });
        });
        return oids;
    }

    private void registerOtherRelations(Relations relations) {
        Map<Long, TargetName> others = new HashMap<>();
        sides.state()
                .withConnection(newPrimary)
                .relations()
                .targetOids()
                .values()
                .forEach(oid -> relations
                        .find(oid)
                        .ifPresent(relation -> others.put(oid, mapping.targetName(relation.name()))));
        state.relations().add(others);
    }

    /**
     * Stores which tables the reverse subscription follows. Tables that exist only on the new primary are excluded. A
     * partitioned table that was replicated as a whole is replicated back with its future partitions.
     */
    private void saveSelection(Selection.Chosen chosen, List<Long> addedParents) {

        List<Relation> onlyOnNewPrimary = Stream.concat(chosen.leftOut().stream(), chosen.emptyParents().stream())
                .filter(relation -> relation.isTable() && !addedParents.contains(relation.oid()))
                .toList();
        MemberStore members = state.members();
        members.saveRemovedParents(onlyOnNewPrimary.stream().map(Relation::oid).toList());
        members.saveAddedParents(addedParents);
        if (subscription.settings().capturesDdl()) {
            DdlCapture capture = new DdlCapture(newPrimary, subscription);
            capture.selectPartitionsOf(
                    onlyOnNewPrimary.stream()
                            .filter(table -> !table.isLeafTable())
                            .map(Relation::oid)
                            .toList(),
                    false);
            capture.selectPartitionsOf(addedParents, true);
        }
    }

    private TableMapping mappingOf(Table table) {
        return mapping.table(table, newPrimary.major(), Filter.NONE);
    }
}
