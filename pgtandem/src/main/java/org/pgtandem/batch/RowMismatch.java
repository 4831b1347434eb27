package org.pgtandem.batch;

/** A statement found fewer or more rows than the changes named. */
final class RowMismatch extends RuntimeException {
    private static final long serialVersionUID = 1;

    RowMismatch(String explanation) {
        super(explanation, null, false, false);
    }

    static RowMismatch missingRow() {
        return new RowMismatch("The target does not have the row.");
    }
}
