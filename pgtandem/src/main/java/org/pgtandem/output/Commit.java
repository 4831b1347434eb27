package org.pgtandem.output;

/** The end of a transaction. Only the library implements this interface, and later releases may add methods. */
public interface Commit {
    Transaction transaction();

    /** Returns the LSN at which the commit record ends. */
    WalPosition end();

    /** Returns whether the next transaction holds more rows of the same snapshot. */
    boolean snapshotContinues();

    /**
     * Returns whether this commit ends a snapshot that left some tables, or some of their rows, to a later snapshot.
     */
    boolean tablesRemain();
}
