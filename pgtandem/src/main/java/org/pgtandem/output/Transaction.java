package org.pgtandem.output;

import java.time.Instant;

/**
 * A source transaction, or a part of a snapshot. Only the library implements this interface, and later releases may add
 * methods.
 */
public interface Transaction {
    /** Returns the source's 32-bit transaction id, or zero for a snapshot. */
    long xid();

    /**
     * Returns the LSN at which the commit record begins, or at which the snapshot was taken. It never decreases from
     * one transaction to the next.
     */
    WalPosition position();

    /** Returns when the transaction committed or the snapshot was taken, by the source's clock. */
    Instant time();

    /** Returns whether this is a part of a snapshot, which holds existing rows. */
    boolean isSnapshot();
}
