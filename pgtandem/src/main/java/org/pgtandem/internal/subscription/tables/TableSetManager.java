package org.pgtandem.internal.subscription.tables;

import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.subscription.sync.SessionContext;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.Signal;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes requests while the stream runs, and sees tables into and out of the publication.
 *
 * <p>Its own thread takes the requests, each in one pause of the applier. The tables of one request then have a thread
 * to themselves, since joining can mean a long wait for a lock or an open transaction. When a later request names one
 * of them, that thread is stopped and awaited before another starts, so a table's entry in the publication has only one
 * thread working on it. What is left to do is read from the stored standings, so a crash loses nothing.
 */
public final class TableSetManager {
    private static final Logger LOG = LoggerFactory.getLogger(TableSetManager.class);
    private static final int MOST_AT_ONCE = 8;
    private static final long RETRY_MILLIS = 2000;

    private record Job(List<Long> oids, Scope scope, AtomicBoolean ended) {}

    private final SessionContext sessionContext;
    private final Watchdog watchdog;
    private final Consumer<List<Long>> onChange;
    private final Signal wake;
    private final Map<Long, Job> jobs = new HashMap<>();

    /** @param onChange told of tables whose stored state has changed */
    public TableSetManager(
            SessionContext sessionContext, Watchdog watchdog, Signal wake, Consumer<List<Long>> onChange) {
        this.sessionContext = sessionContext;
        this.watchdog = watchdog;
        this.wake = wake;
        this.onChange = onChange;
    }

    /** The roster thread's work. */
    public void run(Scope scope, PgConnection source, PgConnection target) {
        RequestProcessor requestProcessor = new RequestProcessor(
                sessionContext.context(), sessionContext.subscription(), source, target, sessionContext.reporter());
        TableStore tables = sessionContext.subscription().state(target).tables();
        try {
            while (!Thread.currentThread().isInterrupted()) {
                List<Long> changed = requestProcessor.takeAll(
                        (oids, work) -> sessionContext.applier().between(oids, work));
                endJobs(job -> job.ended().get() || !Collections.disjoint(job.oids(), changed));
                if (!changed.isEmpty()) {
                    onChange.accept(changed);
                }
                tables.inTransit().stream()
                        .collect(Collectors.groupingBy(StoredTable::request, TreeMap::new, Collectors.toList()))
                        .forEach((request, some) -> start(scope, request, some));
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

    private void start(Scope parent, long request, List<StoredTable> tables) {
        boolean leaving = tables.get(0).standing() == StoredTable.Standing.LEAVING;
        // A removal may be the way out for the tables that fill the other places.
        if (jobs.containsKey(request) || (jobs.size() >= MOST_AT_ONCE && !leaving)) {
            return;
        }
        Job job = new Job(tables.stream().map(StoredTable::oid).toList(), parent.child(), new AtomicBoolean());
        jobs.put(request, job);
        job.scope().spawn("roster", () -> {
            try {
                attempt(job, tables, leaving);
            } finally {
                job.ended().set(true);
                wake.give();
            }
        });
    }

    private void attempt(Job job, List<StoredTable> tables, boolean leaving) {
        long afterRequest = sessionContext.reporter().lastRequest();
        long commands = sessionContext.applier().ddlHistory().count();
        watchdog.setAlert(true);
        try (TablePublisher tablePublisher = new TablePublisher(sessionContext, job.scope(), watchdog)) {
            if (leaving) {
                tablePublisher.seeOut(tables, step -> sessionContext.reporter().clear(ProblemStore.ofStep(step)));
            } else {
                tablePublisher.seeIn(tables);
            }
            job.oids().forEach(oid -> sessionContext.reporter().clear(ProblemStore.ofTable(oid)));
            onChange.accept(job.oids());
        } catch (RuntimeException failure) {
            LOG.debug("a change to the set of tables failed", failure);
            boolean passing = Failures.isTransient(failure)
                    || Thread.currentThread().isInterrupted()
                    || hasDdlComeSince(commands);
            if (!passing) {
                String action = (leaving ? "remove " : "add ")
                        + Lists.some(tables.stream().map(StoredTable::name).toList());
                job.oids()
                        .forEach(oid -> sessionContext
                                .reporter()
                                .record(ProblemStore.Entry.of(
                                        ProblemStore.ofTable(oid), action, failure, afterRequest)));
            }
            // Some of the tables may have been admitted before the failure.
            onChange.accept(List.of());
            Waits.sleep(passing ? RETRY_MILLIS / 10 : RETRY_MILLIS);
        }
    }

    /** A table that is renamed or dropped under our hands needs nobody's help, once the applier has heard of it. */
    private boolean hasDdlComeSince(long commands) {
        sessionContext.catchUp();
        return sessionContext.applier().ddlHistory().count() != commands;
    }
}
