package org.pgtandem.output;

import java.util.Optional;

/**
 * A row that was read by a snapshot, or was inserted, updated or deleted. Only the library implements this interface,
 * and later releases may add methods.
 */
public interface Change {
    /** What happened to the row. */
    enum Kind {
        SNAPSHOT,
        INSERT,
        UPDATE,
        DELETE
    }

    Kind kind();

    Transaction transaction();

    /**
     * Returns the LSN of the change itself, not of its commit. The LSNs of concurrent transactions' changes interleave.
     */
    WalPosition position();

    /**
     * Returns the table as it was defined at the time of this change. For a partitioned table, this is the partition.
     */
    TableDefinition table();

    /** Returns the new row, or empty for a delete. */
    Optional<Values> after();

    /**
     * Returns the old row under REPLICA IDENTITY FULL, and otherwise the old key. It is empty for an insert, and for an
     * update that did not change the key unless the identity is FULL.
     */
    Optional<Values> before();

    /**
     * Returns whether the table's delivered rows are out of date, and will all be delivered again as a snapshot. Until
     * then, a change may refer to a row that was never delivered. A plugin that maintains a copy of the table can
     * ignore such a change.
     */
    boolean isSuperseded();
}
