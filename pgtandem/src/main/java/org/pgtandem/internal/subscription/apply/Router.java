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
 * Sends each change where its table's state says: nowhere while the table is queued, aside while it is copied, and to
 * the batch once it is ready. Only the applier's thread uses it.
 */
final class Router {
    private static final Logger LOG = LoggerFactory.getLogger(Router.class);

    private static final class Route {
        final StoredTable table;

        /** What of the table an earlier session has applied past the stored position. */
        final List<CommittedPart> ahead;

        final Supplier<KeyPartitions> keys;

        @Nullable
        RelationMessage checked;

        long touchedIn = -1;

        Route(StoredTable table, List<CommittedPart> ahead) {
            this.table = table;
            this.ahead = ahead;
            this.keys = new Lazy<>(() -> new KeyPartitions(table.layout()));
        }

        boolean isInShareAhead(RowChange change) {
            return ahead.stream()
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
    private final Map<Long, List<CommittedPart>> sharesAhead;
    private final Lsn sharesEnd;
    private Supplier<List<StoredTable>> upcoming = List::of;

    Router(
            PgConnection target,
            String id,
            TargetTransaction transaction,
            ConflictHandler conflicts,
            CommittedPartStore.Ahead ahead) {
        this.conflicts = conflicts;
        this.writers = new TableWriters(transaction);
        this.sharesAhead = ahead.shares().stream().collect(Collectors.groupingBy(CommittedPart::table));
        SubscriptionState state = new SubscriptionState(target, id);
        this.uncompared = new UncomparedRows(
                state.compared().all().keySet(),
                oid -> new SubscriptionState(transaction.connection(), id)
                        .compared()
                        .forget(oid));
        this.sharesEnd = ahead.end();
        this.id = id;
        this.tables = state.tables();
        this.transaction = transaction;
        tables.all().forEach(this::route);
    }

    /** Opens a writer in vain while the source is still decoding, since the first costs both sides the most. */
    void warmUp() {
        TableWriter.openAll(
                transaction.catalog(),
                routes.values().stream()
                        .limit(1)
                        .map(route -> route.table.mapping())
                        .toList());
        transaction.rollBack();
    }

    UncomparedRows uncompared() {
        return uncompared;
    }

    /** Says which tables' changes are about to come. */
    void expect(Supplier<Set<Long>> oids) {
        upcoming = () -> oids.get().stream()
                .map(routes::get)
                .filter(Objects::nonNull)
                .map(route -> route.table)
                .filter(StoredTable::isReady)
                .toList();
    }

    void row(int xid, RelationMessage relation, RowChange received) {
        Route route = routes.get(relation.oid());
        if (route == null) {
            return;
        }
        // This comes before the buffer, so that nothing of the source's own row is ever stored on the target.
        RowChange change = route.table.mapping().rows().apply(received);
        if (route.touchedIn != transaction.stretch()) {
            route.touchedIn = transaction.stretch();
            transaction.touch(route.table.targetName());
        }
        if (!route.table.isReady()) {
            transaction.buffer().keepRow(xid, relation, change.message());
            return;
        }
        if (conflicts.isWatching() && conflicts.drops(route.table, change.verb())) {
            return;
        }
        // A transaction that is begun early has no position yet, and lies past the shares.
        if (sharesEnd.isAfter(change.commit()) && !change.commit().equals(Lsn.ZERO) && route.isInShareAhead(change)) {
            return;
        }
        BatchBuilder batch = transaction.batch();
        boolean fits = fits(route, relation);
        if (fits && !(route.table.mapping().filtersRows() && change.isIncomplete())) {
            TableWriter writer = writers.of(route.table, change.isBinary(), upcoming);
            uncompared.row(relation.oid(), writer, change);
            batch.add(writer, change);
        } else {
            LOG.warn(
                    "table {} must be copied again: {}",
                    route.table.name(),
                    fits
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
                .forEach(route -> transaction.buffer().keepTruncate(xid, route.table.oid()));
        List<Route> ready = affected.stream()
                .filter(route -> route.table.isReady() && !conflicts.drops(route.table, "TRUNCATE"))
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
                            conflicts.commit(),
                            0);
        }
    }

    /** Reads these tables' states again, after any commit to them that is still in flight. The lane must be idle. */
    void reload(Collection<Long> oids) {
        for (long oid : oids) {
            routes.remove(oid);
            writers.forget(oid);
            transaction.forgetKept(oid);
        }
        tables.settled(oids).forEach(this::route);
    }

    /** DDL can change any table's owner or code, also through the functions that it calls. The batch must be empty. */
    void forgetWriters() {
        writers.forgetAll();
    }

    void noteRequeued(Collection<Long> oids) {
        reload(oids);
        requeued.addAll(oids);
    }

    /** The tables that were sent back to the queue since the last call. */
    List<Long> takeRequeued() {
        List<Long> taken = List.copyOf(requeued);
        requeued.clear();
        return taken;
    }

    private void route(StoredTable table) {
        if (table.state().route() != TableState.Route.DROP) {
            routes.put(table.oid(), new Route(table, sharesAhead.getOrDefault(table.oid(), List.of())));
        }
    }

    @SuppressWarnings("ReferenceEquality") // The decoder passes the same object until the source sends another.
    private static boolean fits(Route route, RelationMessage relation) {
        if (route.checked != relation && relation.fits(route.table.layout())) {
            route.checked = relation;
        }
        return route.checked == relation;
    }
}
