package org.pgtandem.internal.target.sequence;

import java.util.List;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Why a sequence could not be brought up to date.
 *
 * @param isTransient whether the problem can end without intervention, as a lock does
 */
public record SequenceProblem(String description, boolean isTransient) {
    /**
     * Throws if there is a problem, because {@code wait} must not succeed while a sequence differs. The failure is
     * transient if all the problems are.
     */
    public static void requireNone(List<SequenceProblem> problems) {
        List<String> lasting = problems.stream()
                .filter(problem -> !problem.isTransient())
                .map(SequenceProblem::description)
                .toList();
        if (!lasting.isEmpty()) {
            throw PgtandemException.blocked(Problem.of(
                    Lists.abbreviate(lasting),
                    "The other sequences and the rows are still replicated.",
                    "Grant SELECT on it on the source, or make the target's like the source's."));
        }
        if (!problems.isEmpty()) {
            throw Failures.transientFailure(Lists.abbreviate(
                    problems.stream().map(SequenceProblem::description).toList()));
        }
    }

    static SequenceProblem of(String name, String verb, DatabaseException failure) {
        boolean locked = failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE);
        return new SequenceProblem(
                "sequence " + name
                        + (locked
                                ? " is locked on the " + failure.side()
                                : " cannot be " + verb + ". " + failure.explanation()),
                failure.isTransientOrDiskFull()
                        || failure.hasState(DatabaseException.UNDEFINED_TABLE, DatabaseException.UNDEFINED_SCHEMA));
    }
}
