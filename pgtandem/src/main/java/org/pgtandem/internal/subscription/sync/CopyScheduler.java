package org.pgtandem.internal.subscription.sync;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.Signal;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Starts an attempt for each group of tables that is not ready, largest first, as workers become free.
 *
 * <p>Its own thread reads the queue from the target, and each attempt has a thread that ends with it. Others call only
 * {@link #restart}. A failed attempt is reported and tried again after a pause, while the rest go on.
 */
public final class CopyScheduler {
    private static final Logger LOG = LoggerFactory.getLogger(CopyScheduler.class);
    private static final long PASSING_RETRY_MILLIS = 500;
    private static final long BLOCKED_RETRY_MILLIS = 3000;

    private record Group(long number, List<Long> oids, String names, long sizeBytes) {}

    private record Running(Group group, WorkerGroup workerGroup, Thread thread) {}

    private final SessionContext sessionContext;
    private final Runnable onReady;
    private final CheckViolations checkViolations;
    private final Signal wake = new Signal();
    private final AtomicBoolean queueIsStale = new AtomicBoolean(true);
    private final Map<Long, Running> running = new HashMap<>();
    private final Map<Long, Long> retryAt = new ConcurrentHashMap<>();
    private final List<Group> queue = new ArrayList<>();

    public CopyScheduler(SessionContext sessionContext, Runnable onReady) {
        this.sessionContext = sessionContext;
        this.onReady = onReady;
        this.checkViolations = new CheckViolations(sessionContext);
    }

    /** Call after these tables were queued, requeued or removed. */
    public synchronized void restart(Collection<Long> oids) {
        for (Running attempt : running.values()) {
            if (!Collections.disjoint(attempt.group().oids(), oids)) {
                attempt.workerGroup().cancel(new CancellationException("requeued"));
                attempt.thread().interrupt();
            }
        }
        oids.forEach(retryAt::remove);
        queueIsStale.set(true);
        wake.give();
    }

    /** The scheduling thread's work. */
    public void run(Scope scope, PgConnection target) {
        boolean caughtUp = false;
        while (!Thread.currentThread().isInterrupted()) {
            if (queueIsStale.getAndSet(false)) {
                readQueue(sessionContext.tables(target));
            }
            if (queue.isEmpty() || nextDue().isEmpty()) {
                wake.await(queue.isEmpty() ? 60_000 : 100);
                continue;
            }
            if (!caughtUp) {
                // A snapshot taken while the stream has a backlog would be held until that is gone.
                sessionContext.catchUp();
                caughtUp = true;
            }
            start(scope, sessionContext.workers().take());
        }
    }

    private void readQueue(TableStore store) {
        queue.clear();
        List<StoredTable> tables = store.notReady();
        Set<Long> incomplete = tables.stream()
                .filter(table -> table.standing() != StoredTable.Standing.MEMBER)
                .map(StoredTable::group)
                .collect(toSet());
        tables.stream()
                .filter(table -> !incomplete.contains(table.group()))
                .collect(Collectors.groupingBy(StoredTable::group))
                .forEach((number, group) -> queue.add(new Group(
                        number,
                        group.stream().map(StoredTable::oid).sorted().toList(),
                        Lists.some(group.stream().map(StoredTable::name).toList()),
                        group.stream().mapToLong(StoredTable::sizeBytes).sum())));
        queue.sort(Comparator.comparingLong(Group::sizeBytes).reversed());
    }

    private synchronized Optional<Group> nextDue() {
        long now = System.nanoTime();
        return queue.stream()
                .filter(group ->
                        !running.containsKey(group.number()) && retryAt.getOrDefault(group.number(), now) - now <= 0)
                .findFirst();
    }

    private synchronized void start(Scope scope, CopyWorker worker) {
        Optional<Group> next = nextDue();
        if (next.isEmpty() || queueIsStale.get()) {
            sessionContext.workers().giveBack(worker);
            return;
        }
        Group group = next.get();
        queue.remove(group);
        WorkerGroup workerGroup = new WorkerGroup(sessionContext.workers(), worker);
        running.put(
                group.number(),
                new Running(group, workerGroup, scope.spawn("copy", () -> attempt(group, workerGroup))));
    }

    private void attempt(Group group, WorkerGroup workerGroup) {
        long afterRequest = sessionContext.reporter().lastRequest();
        try {
            copy(group, workerGroup);
            group.oids().forEach(oid -> sessionContext.reporter().clear(ProblemStore.ofTable(oid)));
            onReady.run();
        } catch (CancellationException superseded) {
            queueIsStale.set(true);
        } catch (RuntimeException | OutOfMemoryError failure) {
            failed(group, failure, afterRequest);
        } finally {
            synchronized (this) {
                running.remove(group.number());
            }
            wake.give();
        }
    }

    private void copy(Group group, WorkerGroup workerGroup) {
        try {
            workerGroup.lead(() -> new TableSync(sessionContext, workerGroup, group.number(), group.oids()).run());
        } catch (RuntimeException failure) {
            if (checkViolations.setAsideCauseOf(failure, group.oids())) {
                throw Failures.transientFailure("a constraint had to be set aside");
            }
            throw failure;
        }
    }

    private void failed(Group group, Throwable failure, long afterRequest) {
        LOG.debug("the copy of {} failed", group.names(), failure);
        boolean passing = Failures.isTransient(failure);
        retryAt.put(
                group.number(),
                System.nanoTime() + (passing ? PASSING_RETRY_MILLIS : BLOCKED_RETRY_MILLIS) * 1_000_000);
        queueIsStale.set(true);
        if (Thread.currentThread().isInterrupted()) {
            return;
        }
        if (passing) {
            LOG.info("the copy of {} was cut short and starts again: {}", group.names(), failure.getMessage());
        } else {
            group.oids()
                    .forEach(oid -> sessionContext
                            .reporter()
                            .record(ProblemStore.Entry.of(
                                    ProblemStore.ofTable(oid), "copy table " + group.names(), failure, afterRequest)));
        }
    }
}
