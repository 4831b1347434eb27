package org.pgtandem.internal.target.write;

/**
 * Thrown when a statement affects fewer or more rows than the changes require, or when the changes cannot be written as
 * they are.
 */
final class RowCountException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final boolean missingRow;

    RowCountException(String explanation) {
        this(explanation, false);
    }

    private RowCountException(String explanation, boolean missingRow) {
        super(explanation, null, false, false);
        this.missingRow = missingRow;
    }

    static RowCountException missingRow() {
        return new RowCountException("The target does not have the row.", true);
    }

    static RowCountException discardedRow() {
        return new RowCountException("A trigger on the target discarded the row.");
    }

    boolean isMissingRow() {
        return missingRow;
    }
}
