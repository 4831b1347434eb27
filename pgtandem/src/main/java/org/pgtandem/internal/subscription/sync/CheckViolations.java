package org.pgtandem.internal.subscription.sync;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.constraints.ReplicatedConstraints;
import org.pgtandem.internal.target.constraints.ViolatedChecks;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StepStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.util.Waits;

/**
 * Gets a copy past the source's constraints, once it has failed. They are set aside in a short transaction of their own, so
 * readers are not locked out while the rows load. A step that commits with it puts them back when all tables are ready.
 */
final class CheckViolations {
    private final StoredSubscription subscription;
    private final WorkerPool workers;

    /** What was set aside when each group last failed. Any attempt's thread may use it. */
    private final Map<List<Long>, List<BypassedConstraints.Entry>> atLastFailure = new ConcurrentHashMap<>();

    CheckViolations(StoredSubscription subscription, WorkerPool workers) {
        this.subscription = subscription;
        this.workers = workers;
    }

    /** Returns whether the copy is worth starting again at once. Another partition's may have set the cause aside first. */
    boolean setAsideCauseOf(RuntimeException failure, List<Long> oids) {
        if (!(failure instanceof DatabaseException refusal) || refusal.side() != Side.TARGET || refusal.isPassing()) {
            return false;
        }
        AtomicBoolean any = new AtomicBoolean();
        WorkerGroup workerGroup = workers.newGroup();
        workerGroup.lead(() -> {
            boolean found = setAside(workerGroup.leader(), refusal, oids);
            List<BypassedConstraints.Entry> now =
                    new BypassedConstraints(workerGroup.leader().target(), subscription.id()).all();
            List<BypassedConstraints.Entry> before = atLastFailure.put(oids, now);
            any.set(found || !now.equals(before == null ? List.of() : before));
        });
        return any.get();
    }

    /** Another partition's copy holds a lock that this needs. Waiting for it in one go would queue readers behind us. */
    private boolean setAside(CopyWorker worker, DatabaseException refusal, List<Long> oids) {
        PgConnection target = worker.target();
        AtomicBoolean any = new AtomicBoolean();
        while (true) {
            try {
                new ReplicatedConstraints(target, subscription.id()).matchWith(worker.source(), false);
                target.inTransaction(() -> any.set(setAsideBriefly(target, refusal, oids)));
                return any.get();
            } catch (DatabaseException failure) {
                if (!failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE, "40P01")) {
                    throw failure;
                }
                Waits.sleep(1000);
            }
        }
    }

    private boolean setAsideBriefly(PgConnection target, DatabaseException refusal, List<Long> oids) {
        target.execute("SET LOCAL lock_timeout = '500ms'");
        List<String> names = subscription.state(target).tables().some(oids).stream()
                .map(table -> table.targetName().sql())
                .toList();
        if (!new ViolatedChecks(target, subscription.id()).setAsideSuspectsOf(refusal, names)) {
            return false;
        }
        StepStore steps = subscription.state(target).steps();
        steps.insert(List.of(new SchemaStep(
                steps.unusedNumbers(),
                SchemaStep.Stage.LAST,
                SchemaStep.RETURN,
                "constraints (set aside)",
                "",
                List.of(),
                List.of())));
        return true;
    }
}
