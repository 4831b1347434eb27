package org.pgtandem.internal.subscription.sync;

import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.target.largeobject.LargeObjectMirror;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.TableLifecycle;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Brings large objects and unlogged tables, whose changes are not in the stream, up to date for {@code wait}. Only the
 * thread that answers {@code wait} uses it.
 *
 * <p>One refresh serves all requests that were made before it began. The next does not begin until those are answered,
 * so a wait ends although the source keeps writing and other waits keep coming. An unlogged table that differs is
 * repaired by the table life cycle, in one transaction, so it keeps its foreign keys and readers see its old rows until
 * they see the new. A new session refreshes again.
 */
public final class UnstreamedData {
    private static final Logger LOG = LoggerFactory.getLogger(UnstreamedData.class);

    private static final String WITH_FOREIGN_KEYS = """
            SELECT name FROM unnest(?::text[]) name
            WHERE to_regclass(name) IN (SELECT unnest(ARRAY[conrelid, confrelid]) FROM pg_constraint WHERE contype = 'f')
            """;

    private final StoredSubscription subscription;
    private final WorkerPool workers;
    private final TableLifecycle lifecycle;
    private final BothSides<PgConnection> sides;
    private final Consumer<Runnable> givingWay;

    private long refreshedUpTo;

    /**
     * @param sides connections of the calling thread, for brief queries
     * @param givingWay runs work that must give up its locks on the source to anyone who waits for them
     */
    public UnstreamedData(
            StoredSubscription subscription,
            WorkerPool workers,
            TableLifecycle lifecycle,
            BothSides<PgConnection> sides,
            Consumer<Runnable> givingWay) {
        this.subscription = subscription;
        this.workers = workers;
        this.lifecycle = lifecycle;
        this.sides = sides;
        this.givingWay = givingWay;
    }

    /** The last request for which this data is up to date, as soon as all tables are ready. */
    public long refreshedUpTo() {
        return refreshedUpTo;
    }

    /** Call once all tables have been ready, and the applier has caught up, after that request was made. */
    public void refresh(long lastRequest) {
        if (subscription.state(sides.target()).requests().numbersOf(RequestStore.Kind.WAIT).stream()
                .noneMatch(number -> number <= refreshedUpTo)) {
            refreshLargeObjects();
            refreshUnloggedTables();
            refreshedUpTo = lastRequest;
        }
    }

    private void refreshLargeObjects() {
        SubscriptionSettings settings = subscription.settings();
        if (!LargeObjectMirror.isCarried(settings) || !LargeObjectMirror.hasAny(sides.source(), sides.target())) {
            return;
        }
        try {
            onWorker(worker -> {
                long changed = new LargeObjectMirror(worker.source(), worker.target(), settings).refresh();
                if (changed > 0) {
                    LOG.info("brought {} large objects up to date", changed);
                }
            });
        } catch (DatabaseException failure) {
            throw Failures.isTransient(failure)
                    ? Failures.transientFailure("the copy of the large objects was cut short: " + failure.getMessage())
                    : PgtandemException.blocked(Failures.describe("copy the large objects", failure));
        }
    }

    private void refreshUnloggedTables() {
        TableStore tables = subscription.state(sides.target()).tables();
        List<StoredTable> stale = tables.all().stream()
                .filter(table -> !table.streams() && table.isReady() && !isEqual(table))
                .toList();
        if (!stale.isEmpty()) {
            lifecycle.unloggedRowsDiffer(groups(stale));
        }
    }

    /**
     * Tables with foreign keys share a snapshot. Each other goes by itself, since a copy starts again when anyone
     * truncates one of its tables.
     */
    private List<List<Long>> groups(List<StoredTable> tables) {
        Set<String> joined = Set.copyOf(sides.target()
                .queryStrings(
                        WITH_FOREIGN_KEYS,
                        tables.stream().map(table -> table.targetName().sql()).toList()));
        return List.copyOf(tables.stream()
                .collect(Collectors.groupingBy(
                        table -> joined.contains(table.targetName().sql()) ? 0 : table.oid(),
                        Collectors.mapping(StoredTable::oid, Collectors.toList())))
                .values());
    }

    /** A table that cannot be compared counts as different. Its repair then succeeds, or reports the cause. */
    private boolean isEqual(StoredTable table) {
        AtomicBoolean equal = new AtomicBoolean();
        try {
            onWorker(worker -> equal.set(new UnloggedComparison(subscription.id(), worker, table).isEqual()));
        } catch (DatabaseException | PgtandemException failure) {
            CopyWorker.requireNotCancelled();
            LOG.debug("could not compare unlogged table {}", table.name(), failure);
        }
        return equal.get();
    }

    private void onWorker(Consumer<CopyWorker> work) {
        WorkerGroup workerGroup = workers.newGroup();
        workerGroup.lead(() -> givingWay.accept(() -> work.accept(workerGroup.leader())));
    }
}
