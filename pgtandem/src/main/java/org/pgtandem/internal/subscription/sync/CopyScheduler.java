package org.pgtandem.internal.subscription.sync;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.subscription.SessionSignals;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.TableState;
import org.pgtandem.internal.util.Lists;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Starts a copy for each group of tables that is not ready, largest group first, as workers become free.
 *
 * <p>The scheduler's thread reads the queued tables from the target, and each copy attempt runs on a new thread. Other
 * threads communicate with the scheduler only through {@link RunningCopies}. A failed attempt is reported and retried
 * after a delay, while the other copies continue.
 */
public final class CopyScheduler {
    private static final Logger LOG = LoggerFactory.getLogger(CopyScheduler.class);
    private static final long TRANSIENT_RETRY_MILLIS = 500;
    private static final long BLOCKED_RETRY_MILLIS = 3000;

    private record Group(long number, List<Long> oids, String names, long sizeBytes) {}

    private final ApplierControl applier;
    private final WorkerPool workers;
    private final TableSync sync;
    private final ProblemReporter reporter;
    private final SessionSignals signals;
    private final RunningCopies running;
    private final CheckViolations checkViolations;
    private final List<Group> queue = new ArrayList<>();

    public CopyScheduler(
            StoredSubscription subscription,
            ApplierControl applier,
            WorkerPool workers,
            TableSync sync,
            ProblemReporter reporter,
            SessionSignals signals) {
        this.applier = applier;
        this.workers = workers;
        this.sync = sync;
        this.reporter = reporter;
        this.signals = signals;
        this.running = signals.copies();
        this.checkViolations = new CheckViolations(subscription, workers);
    }

    /**
     * Schedules copies on the calling thread until it is interrupted.
     *
     * @param notReady reads the tables that are not ready from the target
     */
    public void run(Scope scope, Supplier<List<StoredTable>> notReady) {
        boolean caughtUp = false;
        while (!Thread.currentThread().isInterrupted()) {
            if (running.takeStale()) {
                readQueue(notReady.get());
            }
            if (nextDue().isEmpty()) {
                running.awaitChange(queue.isEmpty() ? 60_000 : 100);
                continue;
            }
            if (!caughtUp) {
                // Catch up first, or the copy's snapshot would stay open until the stream's backlog is applied.
                applier.catchUp();
                caughtUp = true;
            }
            start(scope, workers.newGroup());
        }
    }

    /** Reads the groups that need a copy. A group is left out until all of its tables have joined the publication. */
    private void readQueue(List<StoredTable> notReady) {
        Map<Long, List<StoredTable>> groups = new HashMap<>();
        for (StoredTable table : notReady) {
            if (table.state() instanceof TableState.NeedsCopy copy) {
                groups.computeIfAbsent(copy.plan().group(), unused -> new ArrayList<>())
                        .add(table);
            }
        }
        queue.clear();
        groups.forEach((number, tables) -> {
            if (tables.stream().allMatch(StoredTable::isMember)) {
                queue.add(new Group(
                        number,
                        tables.stream().map(StoredTable::oid).sorted().toList(),
                        Lists.abbreviate(tables.stream().map(StoredTable::name).toList()),
                        tables.stream().mapToLong(StoredTable::sizeBytes).sum()));
            }
        });
        queue.sort(Comparator.comparingLong(Group::sizeBytes).reversed());
    }

    private Optional<Group> nextDue() {
        return queue.stream().filter(group -> running.isDue(group.number())).findFirst();
    }

    private void start(Scope scope, WorkerGroup workerGroup) {
        nextDue()
                .filter(group -> running.start(
                        group.number(),
                        group.oids(),
                        workerGroup,
                        () -> scope.spawn("copy", () -> attempt(group, workerGroup))))
                .ifPresentOrElse(queue::remove, () -> workers.release(workerGroup.firstWorker()));
    }

    private void attempt(Group group, WorkerGroup workerGroup) {
        long afterRequest = reporter.lastRequest();
        try {
            copy(group, workerGroup);
            group.oids().forEach(oid -> reporter.clear(ProblemStore.tableSubject(oid)));
            signals.copyFinished();
        } catch (CancellationException superseded) {
            running.retryAfter(group.number(), 0);
            // The tables may have become ready just before the cancellation.
            signals.copyFinished();
        } catch (RuntimeException | OutOfMemoryError failure) {
            handleFailure(group, failure, afterRequest);
        } finally {
            running.ended(group.number());
        }
    }

    private void copy(Group group, WorkerGroup workerGroup) {
        try {
            workerGroup.runAndRelease(() -> sync.run(workerGroup, group.number(), group.oids()));
        } catch (RuntimeException failure) {
            if (checkViolations.bypassCauseOf(failure, group.oids())) {
                throw Failures.transientFailure("a constraint had to be bypassed");
            }
            throw failure;
        }
    }

    private void handleFailure(Group group, Throwable failure, long afterRequest) {
        LOG.debug("the copy of {} failed", group.names(), failure);
        boolean retryable = Failures.isTransient(failure);
        running.retryAfter(group.number(), retryable ? TRANSIENT_RETRY_MILLIS : BLOCKED_RETRY_MILLIS);
        if (Thread.currentThread().isInterrupted()) {
            return;
        }
        if (retryable) {
            LOG.info("the copy of {} was interrupted and starts again: {}", group.names(), failure.getMessage());
        } else {
            group.oids()
                    .forEach(oid -> reporter.record(ProblemStore.Entry.of(
                            ProblemStore.tableSubject(oid), "copy table " + group.names(), failure, afterRequest)));
        }
    }
}
