package org.pgtandem.internal.subscription;

import java.util.List;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.subscription.audit.Auditor;
import org.pgtandem.internal.subscription.sync.CopyScheduler;
import org.pgtandem.internal.subscription.sync.PostDataRunner;
import org.pgtandem.internal.subscription.sync.SessionContext;
import org.pgtandem.internal.subscription.tables.TableSetManager;
import org.pgtandem.internal.target.sequence.SequenceFollower;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Signal;

/** The threads that work beside the applier in one session, and the signals between them. Any thread may call it. */
final class SessionWorkers {
    private final SessionContext sessionContext;
    private final Watchdog watchdog;
    private final Signal audit = new Signal();
    private final Signal roster = new Signal();
    private final Signal snapshots = new Signal();
    private final PostDataRunner postDataRunner;
    private final CopyScheduler scheduler;

    SessionWorkers(SessionContext sessionContext, Watchdog watchdog) {
        this.sessionContext = sessionContext;
        this.watchdog = watchdog;
        this.postDataRunner = new PostDataRunner(sessionContext, () -> {
            watchdog.setAlert(false);
            audit.give();
        });
        this.scheduler = new CopyScheduler(sessionContext, postDataRunner::wake);
    }

    void start(Scope scope) {
        Endpoint source = sessionContext.context().source();
        Endpoint target = sessionContext.context().target();
        String id = sessionContext.subscription().id();
        String prefix = CommandContext.sessionPrefix(id);
        SequenceFollower sequences = new SequenceFollower(
                sessionContext.sequences(), id, sessionContext.applier()::position, sessionContext::catchUp);
        sessionContext.applier().start(scope);
        scope.spawn("snapshots", () -> new SnapshotExporter(sessionContext, scope).run(snapshots));
        scope.spawn("schedule", () -> scheduler.run(scope, scope.open(target, prefix + "schedule")));
        scope.spawn("finish", () -> postDataRunner.run(scope.open(target, prefix + "finish")));
        scope.spawn("sequences", () -> sequences.run(new Lazy<>(() -> scope.open(target, prefix + "sequences"))));
        scope.spawn(
                "roster",
                () -> new TableSetManager(sessionContext, watchdog, roster, this::restartCopies)
                        .run(scope, scope.open(source, prefix + "roster"), scope.open(target, prefix + "roster")));
        scope.spawn(
                "audit",
                () -> new Auditor(
                                sessionContext,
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
        postDataRunner.wake();
        audit.give();
        roster.give();
    }

    void exportSnapshots() {
        snapshots.give();
    }

    private void restartCopies(List<Long> oids) {
        watchdog.setAlert(true);
        scheduler.restart(oids);
        postDataRunner.wake();
    }
}
