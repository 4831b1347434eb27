package org.pgtandem.model;

import java.util.Locale;
import java.util.Optional;

/** One table of a subscription. Only the library implements this, and later releases may add methods. */
public interface TableStatus {
    /** Where a table is in its life cycle. */
    enum State {
        QUEUED,
        COPYING,
        CATCHING_UP,
        READY,
        BLOCKED;

        /** The name as the command line prints it, such as {@code catching-up}. */
        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT).replace('_', '-');
        }
    }

    /** Schema and table, each quoted only where it must be. */
    String name();

    State state();

    /** The rows that its current or last copy has moved. */
    long copiedRows();

    /** An estimate of how much of its rows are copied, from 0 to 1. */
    double copiedFraction();

    /** The table's size on the source when it was queued, without indexes. */
    long sizeBytes();

    /** Why it is blocked. */
    Optional<Problem> error();
}
