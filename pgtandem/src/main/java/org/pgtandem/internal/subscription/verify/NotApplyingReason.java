package org.pgtandem.internal.subscription.verify;

import java.util.Optional;
import org.pgtandem.model.Problem;

/**
 * Why the target is not following the source just now.
 *
 * @param problem what blocks the run, or makes it fail
 */
record NotApplyingReason(Cause cause, Optional<Problem> problem) {
    /** Each with the words for it. */
    enum Cause {
        NO_RUN("no `run` is up"),
        PAUSED("the subscription is paused"),
        BLOCKED("the run is blocked"),
        FAILING("the run keeps failing"),
        CUT_OVER("the subscription has been cut over");

        private final String words;

        Cause(String words) {
            this.words = words;
        }
    }

    /** The table with a row that cannot be applied. */
    Optional<String> conflictingTable() {
        return problem.filter(each -> cause == Cause.BLOCKED && each.key().isPresent())
                .flatMap(Problem::table);
    }

    @Override
    public String toString() {
        return cause.words + problem.map(each -> " (" + each.message() + ")").orElse("");
    }
}
