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
 * Brings large objects and unlogged tables up to date for {@code wait}, because their changes are not in the stream.
 * Only the auditor's thread, which answers {@code wait}, uses this class.
 *
 * <p>One refresh serves all requests that were made before it began. The next refresh does not begin until those
 * requests are answered, so a {@code wait} ends even if the source keeps writing and new requests keep arriving. An
 * unlogged table that differs is queued for a repair, which runs in one transaction. So the table keeps its foreign
 * keys, and readers see the old rows until the new ones commit. A new replication session refreshes again.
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
    private final Consumer<Runnable> withWatchdog;

    private long refreshedUpTo;

    /**
     * @param sides the calling thread's connections, for short queries
     * @param withWatchdog runs work under the watchdog, so that the work releases its locks on the source if another
     *     session waits for them
     */
    public UnstreamedData(
            StoredSubscription subscription,
            WorkerPool workers,
            TableLifecycle lifecycle,
            BothSides<PgConnection> sides,
            Consumer<Runnable> withWatchdog) {
        this.subscription = subscription;
        this.workers = workers;
        this.lifecycle = lifecycle;
        this.sides = sides;
        this.withWatchdog = withWatchdog;
    }

    /**
     * Returns the number of the last request that has been served. The data is up to date for that request as soon as
     * all tables are ready.
     */
    public long refreshedUpTo() {
        return refreshedUpTo;
    }

    /**
     * Refreshes the data, unless a {@code wait} that the previous refresh served is still unanswered. Call this only if
     * all tables have been ready, and the applier has caught up, since {@code lastRequest} was made.
     */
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
        if (!LargeObjectMirror.isEnabled(settings) || !LargeObjectMirror.hasAny(sides.source(), sides.target())) {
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
                    ? Failures.transientFailure(
                            "the copy of the large objects was interrupted: " + failure.getMessage())
                    : PgtandemException.blocked(Failures.describe("copy the large objects", failure));
        }
    }

    private void refreshUnloggedTables() {
        TableStore tables = subscription.state(sides.target()).tables();
        List<StoredTable> stale = tables.all().stream()
                .filter(table -> !table.logged() && table.isReady() && !isEqual(table))
                .toList();
        if (!stale.isEmpty()) {
            lifecycle.unloggedRowsDiffer(groups(stale));
        }
    }

    /**
     * Forms the copy groups. All tables with foreign keys form one group, so that they share a snapshot. Every other
     * table is its own group, because a copy restarts whenever one of its tables is truncated.
     */
    private List<List<Long>> groups(List<StoredTable> tables) {
        Set<String> withForeignKeys = Set.copyOf(sides.target()
                .queryStrings(
                        WITH_FOREIGN_KEYS,
                        tables.stream().map(table -> table.targetName().sql()).toList()));
        return List.copyOf(tables.stream()
                .collect(Collectors.groupingBy(
                        table -> withForeignKeys.contains(table.targetName().sql()) ? 0 : table.oid(),
                        Collectors.mapping(StoredTable::oid, Collectors.toList())))
                .values());
    }

    /**
     * Compares a table. A table that cannot be compared counts as different, and its repair then either succeeds or
     * reports the cause.
     */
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
        workerGroup.runAndRelease(() -> withWatchdog.accept(() -> work.accept(workerGroup.firstWorker())));
    }
}
