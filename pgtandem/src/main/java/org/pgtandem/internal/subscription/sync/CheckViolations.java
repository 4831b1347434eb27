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
 * Bypasses the replicated constraints that have made a copy fail. They are bypassed in a separate short transaction, so
 * that readers are not locked out while the rows load. The same transaction stores a schema step, which restores the
 * constraints when all tables are ready.
 */
final class CheckViolations {
    private final StoredSubscription subscription;
    private final WorkerPool workers;

    /** The constraints that were bypassed when each group last failed. The threads of all copies share this map. */
    private final Map<List<Long>, List<BypassedConstraints.Entry>> bypassedAtLastFailure = new ConcurrentHashMap<>();

    CheckViolations(StoredSubscription subscription, WorkerPool workers) {
        this.subscription = subscription;
        this.workers = workers;
    }

    /**
     * Bypasses the constraints that may have caused a failure, and returns whether the copy should be retried at once.
     * That is also the case if the copy of another partition has bypassed them first.
     */
    boolean bypassCauseOf(RuntimeException failure, List<Long> oids) {
        if (!(failure instanceof DatabaseException refusal)
                || refusal.side() != Side.TARGET
                || refusal.isTransientOrDiskFull()) {
            return false;
        }
        AtomicBoolean any = new AtomicBoolean();
        WorkerGroup workerGroup = workers.newGroup();
        workerGroup.runAndRelease(() -> {
            boolean found = bypass(workerGroup.firstWorker(), refusal, oids);
            List<BypassedConstraints.Entry> now =
                    new BypassedConstraints(workerGroup.firstWorker().target(), subscription.id()).all();
            List<BypassedConstraints.Entry> before = bypassedAtLastFailure.put(oids, now);
            any.set(found || !now.equals(before == null ? List.of() : before));
        });
        return any.get();
    }

    /**
     * Bypasses the constraints, retrying with a short lock timeout. The copy of another partition may hold a
     * conflicting lock, and readers would queue up behind a long wait for it.
     */
    private boolean bypass(CopyWorker worker, DatabaseException refusal, List<Long> oids) {
        PgConnection target = worker.target();
        AtomicBoolean any = new AtomicBoolean();
        while (true) {
            try {
                new ReplicatedConstraints(target, subscription.id()).recordMatching(worker.source(), false);
                target.inTransaction(() -> any.set(bypassWithLockTimeout(target, refusal, oids)));
                return any.get();
            } catch (DatabaseException failure) {
                if (!failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE, "40P01")) {
                    throw failure;
                }
                Waits.sleep(1000);
            }
        }
    }

    private boolean bypassWithLockTimeout(PgConnection target, DatabaseException refusal, List<Long> oids) {
        target.execute("SET LOCAL lock_timeout = '500ms'");
        List<String> names = subscription.state(target).tables().withOids(oids).stream()
                .map(table -> table.targetName().sql())
                .toList();
        if (!new ViolatedChecks(target, subscription.id()).bypassSuspectsOf(refusal, names)) {
            return false;
        }
        StepStore steps = subscription.state(target).steps();
        steps.insert(List.of(new SchemaStep(
                steps.firstUnusedNumber(),
                SchemaStep.Stage.LAST,
                SchemaStep.RESTORE_BYPASSED,
                "constraints (bypassed)",
                "",
                List.of(),
                List.of())));
        return true;
    }
}
