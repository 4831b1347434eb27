package org.pgtandem.model;

import java.util.List;
import java.util.Locale;

/**
 * The result of verifying one table or materialized view, or the schema, the sequences or the large objects.
 *
 * @param name the table's name, or otherwise the subject's
 * @param compared how many rows or objects the source has
 * @param missing how many of them the target lacks
 * @param extra how many rows or objects only the target has
 * @param changed how many exist on both sides but differ
 * @param differences the first few of the counted differences
 * @param reason sentences that explain the outcome where the counts do not; often empty
 */
public record Comparison(
        Subject subject,
        String name,
        Outcome outcome,
        long compared,
        long missing,
        long extra,
        long changed,
        List<Difference> differences,
        String reason) {
    /** The kind of thing that was compared. */
    public enum Subject {
        TABLE,
        SCHEMA,
        SEQUENCES,
        LARGE_OBJECTS;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT).replace('_', '-');
        }
    }

    /** The result of the comparison. Later releases may add outcomes. */
    public enum Outcome {
        EQUAL,
        /** The two sides differed as the counts show, and a later comparison found them equal. */
        REPAIRED,
        DIFFERENT,
        /** The two sides differ, but changes are waiting to be applied and may account for the whole difference. */
        BEHIND,
        NOT_COMPARED,
        /**
         * The two sides differ, and the user has accepted that with {@code skip}. This does not block a cutover, but
         * does not count as equal.
         */
        ACCEPTED;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT).replace('_', '-');
        }
    }

    public Comparison {
        differences = List.copyOf(differences);
    }

    /** Returns whether the two sides were equal when last compared. */
    public boolean isEqual() {
        return outcome == Outcome.EQUAL || outcome == Outcome.REPAIRED;
    }

    /** Returns the sum of the missing, extra and changed counts. */
    public long differing() {
        return missing + extra + changed;
    }
}
