package org.pgtandem.internal.subscription.apply;

import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.decode.RelationMessage;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.target.store.CommittedPart;
import org.pgtandem.internal.target.store.CommittedPartStore;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableState;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.target.write.BatchBuilder;
import org.pgtandem.internal.target.write.KeyPartitions;
import org.pgtandem.internal.target.write.TableWriter;
import org.pgtandem.internal.util.Lazy;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Routes each change according to its table's state: the change is dropped while the table is queued, buffered while
 * the table is being copied, and added to the batch once the table is ready. Only the applier's thread uses this class.
 */
final class Router {
    private static final Logger LOG = LoggerFactory.getLogger(Router.class);

    private static final class Route {
        final StoredTable table;

        /** The parts of this table that an earlier replication session has committed past the stored position. */
        final List<CommittedPart> committedParts;

        final Supplier<KeyPartitions> keys;

        @Nullable
        RelationMessage checkedRelation;

        long touchedInGeneration = -1;

        Route(StoredTable table, List<CommittedPart> committedParts) {
            this.table = table;
            this.committedParts = committedParts;
            this.keys = new Lazy<>(() -> new KeyPartitions(table.layout()));
        }

        boolean isInCommittedPart(RowChange change) {
            return committedParts.stream()
                    .anyMatch(part -> part.parts() == 1 || keys.get().partOf(change, part.parts()) == part.part());
        }
    }

    private final String id;
    private final TableStore tables;
    private final TargetTransaction transaction;
    private final ConflictHandler conflicts;
    private final Map<Long, Route> routes = new HashMap<>();
    private final Set<Long> requeued = new HashSet<>();
    private final TableWriters writers;
    private final UncomparedRows uncompared;
    private final Map<Long, List<CommittedPart>> partsAhead;
    private final Lsn partsEnd;
    private Supplier<List<StoredTable>> upcoming = List::of;

    Router(
            PgConnection target,
            String id,
            TargetTransaction transaction,
            ConflictHandler conflicts,
            CommittedPartStore.PartsAhead ahead) {
        this.conflicts = conflicts;
        this.writers = new TableWriters(transaction);
        this.partsAhead = ahead.parts().stream().collect(Collectors.groupingBy(CommittedPart::table));
        SubscriptionState state = new SubscriptionState(target, id);
        this.uncompared = new UncomparedRows(
                state.compared().all().keySet(),
                oid -> new SubscriptionState(transaction.connection(), id)
                        .compared()
                        .forget(oid));
        this.partsEnd = ahead.end();
        this.id = id;
        this.tables = state.tables();
        this.transaction = transaction;
        tables.all().forEach(this::addRoute);
    }

    /**
     * Opens one table writer and discards it. The first writer is the most expensive to open, for the JVM and for the
     * target, so this pays that cost while the source is still decoding.
     */
    void warmUp() {
        TableWriter.openAll(
                transaction.connectionForReading(),
                routes.values().stream()
                        .limit(1)
                        .map(route -> route.table.mapping())
                        .toList());
        transaction.rollBack();
    }

    UncomparedRows uncompared() {
        return uncompared;
    }

    /** Announces the tables whose changes are about to arrive, so that their writers can be opened together. */
    void setUpcomingTables(Supplier<Set<Long>> oids) {
        upcoming = () -> oids.get().stream()
                .map(routes::get)
                .filter(Objects::nonNull)
                .map(route -> route.table)
                .filter(StoredTable::isReady)
                .toList();
    }

    /** Routes changes to tables that the last announcement may have lacked. */
    void withUpcomingTables(Set<Long> oids, Runnable work) {
        Supplier<List<StoredTable>> announced = upcoming;
        setUpcomingTables(() -> oids);
        work.run();
        upcoming = announced;
    }

    /** Whether a table is ready, and a message describes it otherwise than its stored layout does. */
    boolean hasOtherLayout(RelationMessage relation) {
        Route route = routes.get(relation.oid());
        return route != null && route.table.isReady() && !matchesLayout(route, relation);
    }

    void row(int xid, RelationMessage relation, RowChange received) {
        Route route = routes.get(relation.oid());
        if (route == null) {
            return;
        }
        // The row is mapped before it is buffered, so that the source's unmapped values are never stored on the target.
        RowChange change = route.table.mapping().rows().apply(received);
        if (route.touchedInGeneration != transaction.touchGeneration()) {
            route.touchedInGeneration = transaction.touchGeneration();
            transaction.touch(route.table.targetName());
        }
        if (!route.table.isReady()) {
            transaction.buffer().addRow(xid, relation, change.message());
            return;
        }
        if (conflicts.isSuspectOrSkipped() && conflicts.countAndCheckSkip(route.table, change.verb())) {
            return;
        }
        // Skip a change that parallel apply has already committed. A transaction that was begun early has no commit LSN
        // yet, and always lies past the committed parts.
        if (partsEnd.isAfter(change.commit()) && !change.commit().equals(Lsn.ZERO) && route.isInCommittedPart(change)) {
            return;
        }
        BatchBuilder batch = transaction.batch();
        boolean layoutMatches = matchesLayout(route, relation);
        if (layoutMatches && !(route.table.mapping().filtersRows() && change.isInsertMissingToast())) {
            TableWriter writer = writers.of(route.table, change.isBinary(), upcoming);
            uncompared.row(relation.oid(), writer, change);
            batch.add(writer, change);
        } else {
            LOG.warn(
                    "table {} must be copied again: {}",
                    route.table.name(),
                    layoutMatches
                            ? "a row entered its filter without its large values"
                            : "its definition on the source has changed");
            noteRequeued(new SubscriptionState(transaction.connection(), id)
                    .lifecycle()
                    .rowsOutdated(relation.oid()));
        }
    }

    void truncate(int xid, List<Long> oids) {
        List<Route> affected =
                oids.stream().map(routes::get).filter(Objects::nonNull).toList();
        affected.stream()
                .filter(route -> !route.table.isReady())
                .forEach(route -> transaction.buffer().addTruncate(xid, route.table.oid()));
        List<Route> ready = affected.stream()
                .filter(route -> route.table.isReady() && !conflicts.countAndCheckSkip(route.table, "TRUNCATE"))
                .toList();
        ready.forEach(route -> uncompared.truncate(route.table.oid()));
        if (!ready.isEmpty()) {
            transaction
                    .batch()
                    .truncate(
                            ready.stream()
                                    .map(route -> writers.of(
                                            route.table,
                                            false,
                                            () -> ready.stream()
                                                    .map(each -> each.table)
                                                    .toList()))
                                    .toList(),
                            conflicts.commitLsn(),
                            0);
        }
    }

    /**
     * Reads these tables' states again, after waiting for any transaction that is changing them. The writer thread must
     * be idle.
     */
    void reload(Collection<Long> oids) {
        for (long oid : oids) {
            routes.remove(oid);
            writers.forget(oid);
            transaction.discardBuffered(oid);
        }
        tables.lockForShare(oids).forEach(this::addRoute);
    }

    /**
     * Discards all table writers, because DDL can change any table's owner or code, including the functions that the
     * code calls. The batch must be empty.
     */
    void forgetWriters() {
        writers.forgetAll();
    }

    void noteRequeued(Collection<Long> oids) {
        reload(oids);
        requeued.addAll(oids);
    }

    /** Returns the tables that were requeued since the last call. */
    List<Long> takeRequeued() {
        List<Long> taken = List.copyOf(requeued);
        requeued.clear();
        return taken;
    }

    private void addRoute(StoredTable table) {
        if (table.state().route() != TableState.Route.DROP) {
            routes.put(table.oid(), new Route(table, partsAhead.getOrDefault(table.oid(), List.of())));
        }
    }

    @SuppressWarnings("ReferenceEquality") // The decoder passes the same object until the source sends a new one.
    private static boolean matchesLayout(Route route, RelationMessage relation) {
        if (route.checkedRelation != relation && relation.matches(route.table.layout())) {
            route.checkedRelation = relation;
        }
        return route.checkedRelation == relation;
    }
}
