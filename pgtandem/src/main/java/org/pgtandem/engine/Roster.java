package org.pgtandem.engine;

import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.pgtandem.catalog.Lists;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Signal;
import org.pgtandem.connect.Waits;
import org.pgtandem.copy.Workplace;
import org.pgtandem.state.ProblemStore;
import org.pgtandem.state.StoredTable;
import org.pgtandem.state.TableStore;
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
final class Roster {
    private static final Logger LOG = LoggerFactory.getLogger(Roster.class);
    private static final int MOST_AT_ONCE = 8;
    private static final long RETRY_MILLIS = 2000;

    private record Job(List<Long> oids, Scope scope, AtomicBoolean ended) {}

    private final Workplace workplace;
    private final Watchdog watchdog;
    private final Consumer<List<Long>> onChange;
    private final Signal wake;
    private final Map<Long, Job> jobs = new HashMap<>();

    /** @param onChange told of tables whose stored state has changed */
    Roster(Workplace workplace, Watchdog watchdog, Signal wake, Consumer<List<Long>> onChange) {
        this.workplace = workplace;
        this.watchdog = watchdog;
        this.wake = wake;
        this.onChange = onChange;
    }

    /** The roster thread's work. */
    void run(Scope scope, Database source, Database target) {
        Intake intake = new Intake(workplace.context(), workplace.subscription(), source, target, workplace.reporter());
        TableStore tables = new TableStore(target, workplace.subscription().id());
        try {
            while (!Thread.currentThread().isInterrupted()) {
                List<Long> changed =
                        intake.takeAll((oids, work) -> workplace.applier().between(oids, work));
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
        long afterRequest = workplace.reporter().lastRequest();
        long commands = workplace.applier().ddlHistory().count();
        watchdog.setAlert(true);
        try (Transit transit = new Transit(workplace, job.scope(), watchdog)) {
            if (leaving) {
                transit.seeOut(tables, step -> workplace.reporter().clear(ProblemStore.ofStep(step)));
            } else {
                transit.seeIn(tables);
            }
            job.oids().forEach(oid -> workplace.reporter().clear(ProblemStore.ofTable(oid)));
            onChange.accept(job.oids());
        } catch (RuntimeException failure) {
            LOG.debug("a change to the set of tables failed", failure);
            boolean passing =
                    Failures.isPassing(failure) || Thread.currentThread().isInterrupted() || hasDdlComeSince(commands);
            if (!passing) {
                String action = (leaving ? "remove " : "add ")
                        + Lists.some(tables.stream().map(StoredTable::name).toList());
                job.oids()
                        .forEach(oid -> workplace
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
        workplace.catchUp();
        return workplace.applier().ddlHistory().count() != commands;
    }
}
