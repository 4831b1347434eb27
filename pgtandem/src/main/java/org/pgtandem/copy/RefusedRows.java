package org.pgtandem.copy;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Waits;
import org.pgtandem.state.Carried;
import org.pgtandem.state.CarriedChecks;
import org.pgtandem.state.SetAside;
import org.pgtandem.state.Step;
import org.pgtandem.state.StepStore;

/**
 * Gets a copy past the source's constraints, once it has failed. They are set aside in a short transaction of their own, so
 * readers are not locked out while the rows load. A step that commits with it puts them back when all tables are ready.
 */
final class RefusedRows {
    private final Workplace workplace;

    /** What was set aside when each group last failed. Any attempt's thread may use it. */
    private final Map<List<Long>, List<SetAside.Entry>> atLastFailure = new ConcurrentHashMap<>();

    RefusedRows(Workplace workplace) {
        this.workplace = workplace;
    }

    /** Returns whether the copy is worth starting again at once. Another partition's may have set the cause aside first. */
    boolean setAsideCauseOf(RuntimeException failure, List<Long> oids) {
        if (!(failure instanceof DatabaseException refusal) || refusal.side() != Side.TARGET || refusal.isPassing()) {
            return false;
        }
        AtomicBoolean any = new AtomicBoolean();
        Crew crew = new Crew(workplace.workers(), workplace.workers().take());
        crew.lead(() -> {
            boolean found = setAside(crew.leader(), refusal, oids);
            List<SetAside.Entry> now = new SetAside(crew.leader().target(), workplace.id()).all();
            List<SetAside.Entry> before = atLastFailure.put(oids, now);
            any.set(found || !now.equals(before == null ? List.of() : before));
        });
        return any.get();
    }

    /** Another partition's copy holds a lock that this needs. Waiting for it in one go would queue readers behind us. */
    private boolean setAside(Worker worker, DatabaseException refusal, List<Long> oids) {
        Database target = worker.target();
        AtomicBoolean any = new AtomicBoolean();
        while (true) {
            try {
                new Carried(target, workplace.id()).matchWith(worker.source(), false);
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

    private boolean setAsideBriefly(Database target, DatabaseException refusal, List<Long> oids) {
        target.execute("SET LOCAL lock_timeout = '500ms'");
        List<String> names = workplace.tables(target).some(oids).stream()
                .map(table -> table.name().sql())
                .toList();
        if (!new CarriedChecks(target, workplace.id()).setAsideSuspectsOf(refusal, names)) {
            return false;
        }
        StepStore steps = new StepStore(target, workplace.id());
        steps.insert(List.of(new Step(
                steps.unusedNumbers(),
                Step.Stage.LAST,
                Step.RETURN,
                "constraints (set aside)",
                "",
                List.of(),
                List.of())));
        return true;
    }
}
