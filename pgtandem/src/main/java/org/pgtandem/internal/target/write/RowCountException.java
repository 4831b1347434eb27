package org.pgtandem.internal.target.write;

/** A statement found fewer or more rows than the changes named. */
final class RowCountException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private static final String MISSING = "The target does not have the row.";

    RowCountException(String explanation) {
        super(explanation, null, false, false);
    }

    static RowCountException missingRow() {
        return new RowCountException(MISSING);
    }

    static RowCountException discardedRow() {
        return new RowCountException("A trigger on the target discarded the row.");
    }

    boolean isMissingRow() {
        return MISSING.equals(getMessage());
    }
}
