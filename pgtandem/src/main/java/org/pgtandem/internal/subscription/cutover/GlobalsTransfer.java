package org.pgtandem.internal.subscription.cutover;

import java.util.List;
import org.pgtandem.internal.check.CheckFindings;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.target.globals.Globals;
import org.pgtandem.internal.target.store.SharedSource;
import org.pgtandem.model.Problem;

/**
 * Copies the globals for a cutover: roles, and the settings and privileges of the database and the server. Logical
 * replication does not stream these.
 */
final class GlobalsTransfer {
    private final CutoverSides sides;
    private final Globals globals;

    GlobalsTransfer(CutoverSides sides) {
        this.sides = sides;
        this.globals = new Globals(
                sides.source(),
                sides.target(),
                sides.settings(),
                Fence.SETTINGS,
                SharedSource.read(sides.target(), sides.id()));
    }

    /** Copies the globals to the target, and returns what could not be copied. A second call is fast. */
    List<Problem> synchronize() {
        return globals.synchronize();
    }

    boolean hasTargetOtherUsers() {
        return globals.targetHasOtherUsers();
    }

    /**
     * Stores, for the reverse subscription, which globals were left to the target's other users. Call this after
     * {@link #synchronize}.
     */
    void saveForReverse(String id) {
        globals.sharedOnTarget().save(sides.source(), id);
    }

    /** Lists what {@link #synchronize} would do to roles, settings and privileges, and what it could not copy. */
    void plan(CheckFindings findings) {
        Globals.DryRunResult rehearsal = globals.dryRun();
        rehearsal.changes().forEach(change -> findings.plan("target: " + change));
        rehearsal
                .problems()
                .forEach(problem -> findings.warning(
                        problem.message(),
                        problem.detail().orElse(null),
                        problem.hint().orElse(null)));
    }
}
