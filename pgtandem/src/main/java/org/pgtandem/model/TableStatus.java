package org.pgtandem.model;

import java.util.Locale;
import java.util.Optional;

/**
 * The status of one table in a subscription. Only the library implements this interface, and later releases may add
 * methods.
 */
public interface TableStatus {
    /** Where a table is in its life cycle. */
    enum State {
        QUEUED,
        COPYING,
        CATCHING_UP,
        READY,
        BLOCKED;

        /** Returns the name as the command line prints it, such as {@code catching-up}. */
        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT).replace('_', '-');
        }
    }

    /** Returns the schema-qualified name, with each part quoted only where necessary. */
    String name();

    State state();

    /** Returns how many rows the table's current or most recent copy has transferred. */
    long copiedRows();

    /** Returns an estimate of the fraction of rows that are copied, from 0 to 1. */
    double copiedFraction();

    /** Returns the size that the table had on the source when it was queued, without indexes. */
    long sizeBytes();

    /** Returns why the table is blocked, if it is. */
    Optional<Problem> error();
}
