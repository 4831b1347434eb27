package org.pgtandem.internal.subscription;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.BlockerTerminator;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.LockWaitLog;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.runtime.WatchThread;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Problem;

/**
 * Stores two things on the target for {@code status}: what the run is waiting for on either database, and whether the
 * {@link Watchdog} has dropped the slot.
 *
 * <p>The reporter has its own thread and connection, so that a target that hangs cannot stop the watchdog.
 */
final class WatchdogReporter {
    private static final long INTERVAL_MILLIS = 1000;

    private final Watchdog watchdog;
    private final String id;
    private final LockWaitLog targetWaits = new LockWaitLog();
    private @Nullable List<String> savedWaits;

    WatchdogReporter(Watchdog watchdog, String id) {
        this.watchdog = watchdog;
        this.id = id;
    }

    /** Starts the thread, which ends with the scope. */
    void start(Scope scope, Endpoint target) {
        WatchThread.start(scope, "watch-target", target, this::reportOnce);
    }

    private void reportOnce(PgConnection target) {
        targetWaits.recordSample(BlockerTerminator.anyoneWaits(target) ? LockWaitLog.sample(target, id) : List.of());
        List<String> waits = Stream.concat(watchdog.currentWaits().stream(), targetWaits.current().stream())
                .toList();
        if (!waits.equals(savedWaits)) {
            new SubscriptionStore(target).saveWaitingFor(id, waits);
            savedWaits = waits;
        }
        watchdog.slotDropReason().ifPresent(problem -> {
            target.inTransaction(() -> recordDroppedSlot(target, problem));
            watchdog.clearSlotDropReason();
        });
        Waits.sleep(INTERVAL_MILLIS);
    }

    /**
     * Records that the watchdog has dropped the slot. This locks the subscription's row first, as a request does, so
     * the problem cannot be stored after the resync that resolves it. Nothing is recorded if the subscription is not
     * running yet, because the setup then creates a new slot anyway.
     */
    private void recordDroppedSlot(PgConnection target, Problem problem) {
        SubscriptionState stored = new SubscriptionState(target, id);
        if (new SubscriptionStore(target).lockIfRunning(id)
                && watchdog.slotDropReason().equals(Optional.of(problem))
                && !stored.requests().has(RequestStore.Kind.ALL)) {
            stored.problems().record(new ProblemStore.Entry(ProblemStore.WAL_LIMIT, problem, true, Long.MAX_VALUE));
        }
    }
}
