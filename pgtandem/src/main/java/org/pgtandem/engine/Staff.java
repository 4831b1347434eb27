package org.pgtandem.engine;

import java.util.List;
import org.pgtandem.connect.Endpoint;
import org.pgtandem.connect.Lazy;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Signal;
import org.pgtandem.copy.CopyScheduler;
import org.pgtandem.copy.Finisher;
import org.pgtandem.copy.Workplace;
import org.pgtandem.sequence.SequenceFollower;
import org.pgtandem.state.Context;

/** The threads that work beside the applier in one session, and the signals between them. Any thread may call it. */
final class Staff {
    private final Workplace workplace;
    private final Watchdog watchdog;
    private final Signal audit = new Signal();
    private final Signal roster = new Signal();
    private final Signal snapshots = new Signal();
    private final Finisher finisher;
    private final CopyScheduler scheduler;

    Staff(Workplace workplace, Watchdog watchdog) {
        this.workplace = workplace;
        this.watchdog = watchdog;
        this.finisher = new Finisher(workplace, () -> {
            watchdog.setAlert(false);
            audit.give();
        });
        this.scheduler = new CopyScheduler(workplace, finisher::wake);
    }

    void start(Scope scope) {
        Endpoint source = workplace.context().source();
        Endpoint target = workplace.context().target();
        String id = workplace.subscription().id();
        String prefix = Context.sessionPrefix(id);
        SequenceFollower sequences =
                new SequenceFollower(workplace.sequences(), id, workplace.applier()::position, workplace::catchUp);
        workplace.applier().start(scope);
        scope.spawn("snapshots", () -> new SnapshotExporter(workplace, scope).run(snapshots));
        scope.spawn("schedule", () -> scheduler.run(scope, scope.open(target, prefix + "schedule")));
        scope.spawn("finish", () -> finisher.run(scope.open(target, prefix + "finish")));
        scope.spawn("sequences", () -> sequences.run(new Lazy<>(() -> scope.open(target, prefix + "sequences"))));
        scope.spawn(
                "roster",
                () -> new Roster(workplace, watchdog, roster, this::restartCopies)
                        .run(scope, scope.open(source, prefix + "roster"), scope.open(target, prefix + "roster")));
        scope.spawn(
                "audit",
                () -> new Auditor(
                                workplace,
                                scope,
                                scope.open(source, prefix + "audit"),
                                scope.open(target, prefix + "audit"),
                                sequences,
                                watchdog,
                                this::restart)
                        .run(audit));
    }

    /** Ends the attempts to copy these tables. */
    void cancel(List<Long> oids) {
        scheduler.restart(oids);
    }

    /** Call after a change to these tables' stored states, or to the steps. */
    void restart(List<Long> oids) {
        restartCopies(oids);
        roster.give();
    }

    void hearOfRequest() {
        // A cutover leaves steps, too.
        finisher.wake();
        audit.give();
        roster.give();
    }

    void exportSnapshots() {
        snapshots.give();
    }

    private void restartCopies(List<Long> oids) {
        watchdog.setAlert(true);
        scheduler.restart(oids);
        finisher.wake();
    }
}
