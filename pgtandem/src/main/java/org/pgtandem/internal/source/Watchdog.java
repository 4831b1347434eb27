package org.pgtandem.internal.source;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.BlockerTerminator;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.LockWaitLog;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Signal;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps the source from harm, whatever state the run is in: it ends a copy that is in the application's way, mends a
 * table that has lost its key, and gives
 * the slot up past the limit on retained WAL. It also reports whom our sessions are waiting for.
 *
 * <p>Each side is watched by a thread with a connection of its own, so that a target that hangs cannot keep us from
 * protecting the source. They share only volatile and concurrent fields.
 */
public final class Watchdog {
    private static final Logger LOG = LoggerFactory.getLogger(Watchdog.class);
    private static final String NAME = "pgtandem watch";
    private static final long ALERT_MILLIS = BlockerTerminator.INTERVAL_MILLIS;
    private static final long CALM_MILLIS = 1000;

    /** The pause between two looks for tables that have lost their key grows with the time that a look takes. */
    private static final long SHORTEST_MEND_PAUSE_NANOS = 250_000_000;

    private static final long LONGEST_MEND_PAUSE_NANOS = 500_000_000;
    private static final long IDLE_MILLIS = 5000;
    private static final long SEGMENT_BYTES = 16 << 20;

    private static final String WAITS = """
            SELECT DISTINCT CASE blocker WHEN 0 THEN 'a prepared transaction (see pg_prepared_xacts)' ELSE
                       format('pid %s (%s)', blocker, concat_ws(', ', b.usename, nullif(b.application_name, ''))) END,
                   CASE WHEN a.wait_event IN ('transactionid', 'virtualxid') THEN 'the open transaction of' ELSE 'a lock held by' END
            FROM pg_stat_activity a, unnest(pg_blocking_pids(a.pid)) blocker LEFT JOIN pg_stat_activity b ON b.pid = blocker
            WHERE starts_with(a.application_name, ?) AND a.wait_event_type = 'Lock' AND NOT coalesce(starts_with(b.application_name, ?), false)
            """;

    private final StoredSubscription subscription;
    private final WalLimit walLimit;
    private final Signal wake = new Signal();
    private final LockWaitLog sourceWaits = new LockWaitLog();
    private final LockWaitLog targetWaits = new LockWaitLog();
    private final AtomicReference<@Nullable Problem> givenUp = new AtomicReference<>();
    private List<String> standbyWaits = List.of();
    private final Map<OpenTransactions, List<String>> awaited = new ConcurrentHashMap<>();
    private final AtomicInteger alertCalls = new AtomicInteger();
    private volatile boolean alert;
    private long slotCheckedAt;
    private long nextMendAt = System.nanoTime();
    private Lsn walEnd = Lsn.ZERO;
    private long walMovedAt;
    private boolean warnedOfWal;
    private @Nullable List<String> savedWaits;

    public Watchdog(StoredSubscription subscription) {
        this.subscription = subscription;
        this.walLimit = new WalLimit(subscription.settings().maxRetainedWal());
    }

    public void start(Scope scope, CommandContext context) {
        startOnSource(scope, context.source());
        scope.spawn("watch-target", () -> watch(scope, context.target(), this::watchTarget));
    }

    public void startOnSource(Scope scope, Endpoint source) {
        scope.spawn("watch-source", () -> watch(scope, source, this::watchSource));
    }

    /** While we may hold locks on the source, it is watched several times a second. */
    public void setAlert(boolean alert) {
        this.alert = alert;
        wake.give();
    }

    /** Is alert while the work runs, whatever {@link #setAlert} is told meanwhile. */
    public void whileAlert(Runnable work) {
        alertCalls.incrementAndGet();
        wake.give();
        try {
            work.run();
        } finally {
            alertCalls.decrementAndGet();
        }
    }

    /** Call before a slot is made, since it no longer matters then that an earlier one was given up. */
    public void forgetGivenUp() {
        givenUp.set(null);
    }

    /** Waits for transactions to end, and has them reported meanwhile. Any thread may call it. */
    public void awaitEnd(OpenTransactions transactions) {
        try {
            for (List<String> open = transactions.remaining(); !open.isEmpty(); open = transactions.remaining()) {
                awaited.put(
                        transactions,
                        open.stream()
                                .map(each -> "the open transaction of " + each + " on the source")
                                .toList());
                Waits.sleep(50);
            }
        } finally {
            awaited.remove(transactions);
        }
    }

    private static void watch(Scope scope, Endpoint endpoint, Consumer<PgConnection> round) {
        while (!Thread.currentThread().isInterrupted()) {
            try (PgConnection connection = scope.open(endpoint, NAME)) {
                while (!connection.isClosed()) {
                    round.accept(connection);
                }
            } catch (DatabaseException failure) {
                LOG.debug("could not watch the {}", endpoint.side(), failure);
                Waits.sleep(ALERT_MILLIS * 2);
            }
        }
    }

    private void watchSource(PgConnection source) {
        BlockerTerminator.endBlockers(source, CommandContext.readerName(subscription.id()))
                .forEach(
                        pid -> LOG.info("giving way to pid {} on the source, which waits for a lock of our copy", pid));
        sourceWaits.saw(Stream.concat(Stream.of(waits(source), standbyWaits), awaited.values().stream())
                .flatMap(List::stream)
                .toList());
        if ((System.nanoTime() - slotCheckedAt) / 1_000_000 >= CALM_MILLIS) {
            slotCheckedAt = System.nanoTime();
            Slot slot = new Slot(source, subscription);
            Optional<Slot.State> state = slot.state();
            // A slot that is yet to be made starts below the limit.
            if (walLimit.isExceededBy(state.map(Slot.State::retainedBytes).orElse(0L))) {
                giveUp(slot, state.orElseThrow());
            } else if (state.isPresent()) {
                warnOfWal(state.get());
                moveRestartPoint(source, state.get());
            }
            standbyWaits = new PhysicalStandbys(source)
                    .stalling().stream()
                            .map(name -> "a standby on slot " + name
                                    + ", which synchronized_standby_slots on the source names")
                            .toList();
        }
        keepTablesWritable(source);
        wake.await(alert || alertCalls.get() > 0 ? ALERT_MILLIS : CALM_MILLIS / 2);
    }

    private void giveUp(Slot slot, Slot.State state) {
        slot.drop();
        Problem problem = slot.givenUp(state, subscription.settings().maxRetainedWal());
        LOG.error("{}", problem);
        givenUp.set(problem);
    }

    private void warnOfWal(Slot.State state) {
        Optional<String> warning = state.warning(subscription.settings().maxRetainedWal());
        if (!warnedOfWal) {
            warning.ifPresent(LOG::warn);
        }
        warnedOfWal = warning.isPresent();
    }

    /**
     * The source frees WAL up to a record of its running transactions, and passes over such records while it sends a
     * backlog. It logs the next only after something has been written, so an idle source is given a marker.
     */
    private void moveRestartPoint(PgConnection source, Slot.State state) {
        long heldBehindConfirmed = state.retainedBytes()
                - (state.current().value() - state.confirmed().value());
        if (!state.current().equals(walEnd)) {
            walEnd = state.current();
            walMovedAt = System.nanoTime();
        } else if (heldBehindConfirmed > SEGMENT_BYTES && (System.nanoTime() - walMovedAt) / 1_000_000 >= IDLE_MILLIS) {
            Marker.write(source);
        }
    }

    private void keepTablesWritable(PgConnection source) {
        long began = System.nanoTime();
        if (began - nextMendAt >= 0) {
            new ReplicaIdentityRepair(source, subscription).mend();
            long ended = System.nanoTime();
            nextMendAt = ended + Math.min(LONGEST_MEND_PAUSE_NANOS, SHORTEST_MEND_PAUSE_NANOS + 20 * (ended - began));
        }
    }

    private void watchTarget(PgConnection target) {
        targetWaits.saw(waits(target));
        List<String> waits = Stream.concat(sourceWaits.current().stream(), targetWaits.current().stream())
                .toList();
        SubscriptionStore store = new SubscriptionStore(target);
        if (!waits.equals(savedWaits)) {
            store.saveWaitingFor(subscription.id(), waits);
            savedWaits = waits;
        }
        Problem problem = givenUp.get();
        if (problem != null) {
            target.inTransaction(() -> recordGivenUp(target, problem));
            givenUp.set(null);
        }
        Waits.sleep(CALM_MILLIS);
    }

    /** The subscription's row is locked first, as by a request, so this cannot come after the resync that answers it. */
    private void recordGivenUp(PgConnection target, Problem problem) {
        String id = subscription.id();
        SubscriptionState stored = new SubscriptionState(target, id);
        // Before the subscription is running, setting up simply makes a new slot.
        if (new SubscriptionStore(target).lockIfRunning(id)
                && problem.equals(givenUp.get())
                && !stored.requests().has(RequestStore.Kind.ALL)) {
            stored.problems().record(new ProblemStore.Entry(ProblemStore.WAL_LIMIT, problem, true, Long.MAX_VALUE));
        }
    }

    private List<String> waits(PgConnection connection) {
        String prefix = CommandContext.sessionPrefix(subscription.id());
        return connection.query(
                WAITS, row -> row.text(2) + " " + row.text(1) + " on the " + connection.side(), prefix, prefix);
    }
}
