package org.pgtandem.internal.subscription.verify;

import java.util.Optional;
import org.pgtandem.model.Problem;

/**
 * Why the source's changes are not being applied to the target just now.
 *
 * @param problem the error that blocks {@code run}, or makes it fail
 */
record NotApplyingReason(Cause cause, Optional<Problem> problem) {
    /** The possible causes, each with its description for messages. */
    enum Cause {
        NO_RUN("no `run` is up"),
        PAUSED("the subscription is paused"),
        BLOCKED("the run is blocked"),
        FAILING("the run keeps failing"),
        CUT_OVER("the subscription has been cut over");

        private final String description;

        Cause(String description) {
            this.description = description;
        }
    }

    /** Returns the table whose conflicting row blocks {@code run}, if that is the cause. */
    Optional<String> conflictingTable() {
        return problem.filter(each -> cause == Cause.BLOCKED && each.key().isPresent())
                .flatMap(Problem::table);
    }

    @Override
    public String toString() {
        return cause.description
                + problem.map(each -> " (" + each.message() + ")").orElse("");
    }
}
