package org.pgtandem.internal.subscription.tables;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.subscription.SessionSignals;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.PublishingCause;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.TableState;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.Signal;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Processes requests while the stream runs, and starts the jobs that add tables to the publication or remove them.
 *
 * <p>The manager's thread processes each request in one pause of the applier. The tables of one request then get their
 * own thread, because publishing can wait a long time for a lock or an open transaction. If a later request names one
 * of those tables, that thread is stopped and joined before another starts. So only one thread at a time works on a
 * table's entry in the publication. The remaining work is read from the stored states, so a crash loses nothing.
 */
public final class TableSetManager {
    private static final Logger LOG = LoggerFactory.getLogger(TableSetManager.class);
    private static final int MAX_JOBS = 8;
    private static final long RETRY_MILLIS = 2000;

    private record Job(List<Long> oids, Scope scope, AtomicBoolean ended) {}

    private final ApplierControl applier;
    private final ProblemReporter reporter;
    private final SessionSignals signals;
    private final Watchdog watchdog;
    private final Function<Scope, TablePublisher> publishers;
    private final Signal wake;
    private final Map<PublishingCause, Job> jobs = new HashMap<>();

    /** @param publishers creates a publisher whose connections belong to a job's scope */
    public TableSetManager(
            ApplierControl applier,
            ProblemReporter reporter,
            SessionSignals signals,
            Watchdog watchdog,
            Signal wake,
            Function<Scope, TablePublisher> publishers) {
        this.applier = applier;
        this.reporter = reporter;
        this.signals = signals;
        this.watchdog = watchdog;
        this.wake = wake;
        this.publishers = publishers;
    }

    /**
     * Processes requests on the calling thread until it is interrupted.
     *
     * @param processRequests does the work of {@link RequestProcessor#processAll}
     * @param joiningOrLeavingTables reads those tables from the target
     */
    public void run(
            Scope scope, Supplier<List<Long>> processRequests, Supplier<List<StoredTable>> joiningOrLeavingTables) {
        try {
            while (!Thread.currentThread().isInterrupted()) {
                List<Long> changed = processRequests.get();
                endJobs(job -> job.ended().get() || !Collections.disjoint(job.oids(), changed));
                Map<PublishingCause, List<StoredTable>> byCause = new TreeMap<>();
                for (StoredTable table : joiningOrLeavingTables.get()) {
                    if (table.state() instanceof TableState.JoiningOrLeaving joiningOrLeaving) {
                        byCause.computeIfAbsent(joiningOrLeaving.cause(), unused -> new ArrayList<>())
                                .add(table);
                    }
                }
                byCause.forEach((cause, group) -> start(scope, cause, group));
                wake.await(60_000);
            }
        } finally {
            endJobs(job -> true);
        }
    }

    private void endJobs(Predicate<Job> which) {
        List<Job> ending = jobs.values().stream().filter(which).toList();
        ending.forEach(job -> job.scope().close());
        jobs.values().removeAll(ending);
    }

    private void start(Scope parent, PublishingCause cause, List<StoredTable> tables) {
        boolean leaving = tables.get(0).state() instanceof TableState.Leaving;
        // A removal is exempt from the limit, because it may be the only way to end the jobs that are stuck.
        if (jobs.containsKey(cause) || (jobs.size() >= MAX_JOBS && !leaving)) {
            return;
        }
        Job job = new Job(tables.stream().map(StoredTable::oid).toList(), parent.child(), new AtomicBoolean());
        jobs.put(cause, job);
        job.scope().spawn("tables", () -> {
            try {
                attempt(job, tables, leaving);
            } finally {
                job.ended().set(true);
                wake.signal();
            }
        });
    }

    private void attempt(Job job, List<StoredTable> tables, boolean leaving) {
        long afterRequest = reporter.lastRequest();
        long ddlCount = applier.ddlHistory().count();
        watchdog.setFastPolling(true);
        try (TablePublisher tablePublisher = publishers.apply(job.scope())) {
            if (leaving) {
                tablePublisher.removeTables(tables, step -> reporter.clear(ProblemStore.stepSubject(step)));
            } else {
                tablePublisher.addTables(tables);
            }
            job.oids().forEach(oid -> reporter.clear(ProblemStore.tableSubject(oid)));
            signals.tablesChanged(job.oids());
        } catch (RuntimeException failure) {
            LOG.debug("a change to the set of tables failed", failure);
            boolean retryable = Failures.isTransient(failure)
                    || Thread.currentThread().isInterrupted()
                    || hasSeenDdlSince(ddlCount);
            if (!retryable) {
                String action = (leaving ? "remove " : "add ")
                        + Lists.abbreviate(
                                tables.stream().map(StoredTable::name).toList());
                job.oids()
                        .forEach(oid -> reporter.record(
                                ProblemStore.Entry.of(ProblemStore.tableSubject(oid), action, failure, afterRequest)));
            }
            // Some of the tables may have been admitted before the failure.
            signals.workAdded();
            Waits.sleep(retryable ? RETRY_MILLIS / 10 : RETRY_MILLIS);
        }
    }

    /**
     * Waits for the applier to catch up, and returns whether it has seen DDL since the given count. If so, the failure
     * counts as transient: a table may have been renamed or dropped during the job, which the applier has now recorded.
     */
    private boolean hasSeenDdlSince(long ddlCount) {
        applier.catchUp();
        return applier.ddlHistory().count() != ddlCount;
    }
}
