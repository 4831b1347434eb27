package org.pgtandem.internal.source;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.BlockerTerminator;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.LockWaitLog;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.runtime.WatchThread;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.internal.util.Signal;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Protects the source from one subscriber, whatever state the subscriber is in. The watchdog records what the
 * subscriber's sessions on the source are waiting for, and schedules three guards:
 * <ul>
 *   <li>{@link BlockerTerminator} terminates a copy that holds a lock for which the application waits.
 *   <li>{@link RetainedWalGuard} keeps the slot from filling the disk.
 *   <li>{@link ReplicaIdentityRepair} makes a published table writable again after it has lost its key.
 * </ul>
 *
 * <p>One thread does all of this, on a connection of its own. That thread never uses the target or the output, so
 * neither can stop it by hanging. Any thread may call the public methods, which use only volatile and concurrent
 * fields. Nothing here survives a crash; if the slot was dropped, the next start finds it missing.
 */
public final class Watchdog {
    private static final Logger LOG = LoggerFactory.getLogger(Watchdog.class);
    private static final long FAST_POLL_MILLIS = BlockerTerminator.INTERVAL_MILLIS;
    private static final long NORMAL_POLL_MILLIS = 500;
    private static final long SLOT_CHECK_MILLIS = 1000;

    /** The pause between two checks for tables that have lost their key grows with the time that a check takes. */
    private static final long SHORTEST_REPAIR_PAUSE_NANOS = 250_000_000;

    private static final long LONGEST_REPAIR_PAUSE_NANOS = 500_000_000;

    private final String id;
    private final RunOptions.Keyless keyless;
    private final RetainedWalGuard retainedWal;
    private final Signal wake = new Signal();
    private final LockWaitLog waits = new LockWaitLog();
    private final Map<OpenTransactions, List<String>> awaited = new ConcurrentHashMap<>();
    private final AtomicInteger fastPollingCalls = new AtomicInteger();
    private volatile boolean fastPolling;
    private List<String> standbyWaits = List.of();
    private Deadline nextSlotCheck = Deadline.now();
    private Deadline nextRepair = Deadline.now();

    public Watchdog(SourceSpec spec) {
        this(spec.id(), spec.kind(), spec.sourceOptions());
    }

    private Watchdog(String id, SubscriberKind kind, SourceOptions options) {
        this.id = id;
        this.keyless = options.keyless();
        this.retainedWal = new RetainedWalGuard(id, kind, options.maxRetainedWal());
    }

    /** Returns a watchdog with the default options, for dropping a subscription whose target is unreachable. */
    public static Watchdog withDefaults(String id) {
        return new Watchdog(id, SubscriberKind.SUBSCRIPTION, SourceOptions.of(RunOptions.defaults()));
    }

    /** Starts the thread, which ends with the scope. */
    public void start(Scope scope, Endpoint source) {
        WatchThread.start(scope, "watch-source", source, this::checkOnce);
    }

    /**
     * Sets whether we may be holding locks on the source. While that is so, the watchdog checks for blocked sessions at
     * a shorter interval.
     */
    public void setFastPolling(boolean fastPolling) {
        this.fastPolling = fastPolling;
        wake.signal();
    }

    /** Runs work with the shorter check interval in force, whatever is passed to {@link #setFastPolling} meanwhile. */
    public void withFastPolling(Runnable work) {
        fastPollingCalls.incrementAndGet();
        wake.signal();
        try {
            work.run();
        } finally {
            fastPollingCalls.decrementAndGet();
        }
    }

    /** Describes what the subscriber has been waiting for on the source. */
    public List<String> currentWaits() {
        return waits.current();
    }

    /** Returns why the slot was dropped at the WAL limit, until {@link #clearSlotDropReason} is called. */
    public Optional<Problem> slotDropReason() {
        return retainedWal.slotDropReason();
    }

    /**
     * Clears the record of the dropped slot. Call once the problem is stored, and before a new slot is created, to
     * which the problem does not apply.
     */
    public void clearSlotDropReason() {
        retainedWal.clearSlotDropReason();
    }

    /** Waits for transactions to end, and includes them in {@link #currentWaits} meanwhile. */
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

    private void checkOnce(PgConnection source) {
        List<String> lockWaits = List.of();
        if (BlockerTerminator.anyoneWaits(source)) {
            BlockerTerminator.terminateBlockers(source, CommandContext.snapshotSessionName(id))
                    .forEach(pid ->
                            LOG.info("ending our copy session, because pid {} on the source waits for its lock", pid));
            lockWaits = LockWaitLog.sample(source, id);
        }
        waits.recordSample(Stream.concat(Stream.of(lockWaits, standbyWaits), awaited.values().stream())
                .flatMap(List::stream)
                .toList());
        checkSlotIfDue(source);
        repairIdentitiesIfDue(source);
        wake.await(fastPolling || fastPollingCalls.get() > 0 ? FAST_POLL_MILLIS : NORMAL_POLL_MILLIS);
    }

    private void checkSlotIfDue(PgConnection source) {
        if (nextSlotCheck.hasPassed()) {
            nextSlotCheck = Deadline.afterMillis(SLOT_CHECK_MILLIS);
            retainedWal.check(source);
            standbyWaits = new PhysicalStandbys(source)
                    .inactiveSynchronizedSlots().stream()
                            .map(name -> "a standby on slot " + name
                                    + ", which synchronized_standby_slots on the source names")
                            .toList();
        }
    }

    private void repairIdentitiesIfDue(PgConnection source) {
        if (nextRepair.hasPassed()) {
            long began = System.nanoTime();
            new ReplicaIdentityRepair(source, id, keyless).repair();
            long pause = SHORTEST_REPAIR_PAUSE_NANOS + 20 * (System.nanoTime() - began);
            nextRepair = Deadline.after(Duration.ofNanos(Math.min(LONGEST_REPAIR_PAUSE_NANOS, pause)));
        }
    }
}
