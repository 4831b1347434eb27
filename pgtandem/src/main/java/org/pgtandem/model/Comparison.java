package org.pgtandem.model;

import java.util.List;
import java.util.Locale;

/**
 * What a verify found for one table or materialized view, or for the schema, the sequences or the large objects.
 *
 * @param name a table's name, or the subject's
 * @param compared how many rows or objects the source has
 * @param differences the first few of those that are counted
 * @param reason in sentences, what the outcome and the counts leave unsaid; often empty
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
    /** What is compared. */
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

    /** Later releases may add outcomes. */
    public enum Outcome {
        EQUAL,
        /** It differed as the counts say, and a later comparison found it equal. */
        REPAIRED,
        DIFFERENT,
        /** It differs, but changes wait to be applied, and they may be all the difference. */
        BEHIND,
        NOT_COMPARED,
        /** It differs, and the user has accepted that with {@code skip}. A cutover goes ahead, but it is not equal. */
        ACCEPTED;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT).replace('_', '-');
        }
    }

    public Comparison {
        differences = List.copyOf(differences);
    }

    /** Whether it was equal when last compared. */
    public boolean isEqual() {
        return outcome == Outcome.EQUAL || outcome == Outcome.REPAIRED;
    }

    public long differing() {
        return missing + extra + changed;
    }
}
