package org.pgtandem.output;

import java.util.List;

/** An event that empties tables. Only the library implements this interface, and later releases may add methods. */
public interface Truncation {
    Transaction transaction();

    WalPosition position();

    /** Returns the truncated tables, including those that CASCADE reached. */
    List<TableDefinition> tables();

    boolean cascades();

    boolean restartsIdentity();

    /**
     * Returns whether this event announces a snapshot of all the table's rows, rather than a TRUNCATE on the source.
     * That happens when DDL has written rows that logical decoding does not show, and when a snapshot starts over.
     */
    default boolean precedesSnapshot() {
        return transaction().isSnapshot();
    }
}
