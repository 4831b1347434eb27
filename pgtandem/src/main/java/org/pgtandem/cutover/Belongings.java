package org.pgtandem.cutover;

import java.util.List;
import org.pgtandem.belongings.RolesAndSettings;
import org.pgtandem.check.Findings;
import org.pgtandem.fence.Fence;
import org.pgtandem.model.Problem;
import org.pgtandem.state.SharedSource;

/** Roles, and the settings and privileges of the database and the server, which no stream carries. */
final class Belongings {
    private final Sides sides;
    private final RolesAndSettings rolesAndSettings;

    Belongings(Sides sides) {
        this.sides = sides;
        this.rolesAndSettings = new RolesAndSettings(
                sides.source(),
                sides.target(),
                sides.settings(),
                Fence.SETTINGS,
                SharedSource.read(sides.target(), sides.id()));
    }

    /** Returns what could not be carried. A second call is quick. */
    List<Problem> synchronize() {
        return rolesAndSettings.synchronize();
    }

    boolean hasTargetOtherUsers() {
        return rolesAndSettings.hasTargetOtherUsers();
    }

    /** Tells the way back what has been left to the target's other users. Call after {@link #synchronize}. */
    void noteForWayBack(String id) {
        rolesAndSettings.sharedOnTarget().save(sides.source(), id);
    }

    /** Lists what {@link #synchronize} would do to roles, settings and privileges, and what it would not carry. */
    void plan(Findings findings) {
        RolesAndSettings.Rehearsal rehearsal = rolesAndSettings.rehearse();
        rehearsal.changes().forEach(change -> findings.plan("target: " + change));
        rehearsal
                .problems()
                .forEach(problem -> findings.warning(
                        problem.message(),
                        problem.detail().orElse(null),
                        problem.hint().orElse(null)));
    }
}
