package org.pgtandem.cli.monitor;

import java.util.Locale;

/** A line in the page's charts. */
enum Series {
    LAG_SECONDS,
    LAG_BYTES,
    RETAINED_WAL_BYTES,
    CHANGES_PER_SECOND,
    COPIED_ROWS_PER_SECOND;

    String field() {
        return name().toLowerCase(Locale.ROOT);
    }

    /**
     * Returns whether this is a rate. A chart shows a rate's mean over each time step, and the maximum of any other
     * series.
     */
    boolean isRate() {
        return this == CHANGES_PER_SECOND || this == COPIED_ROWS_PER_SECOND;
    }
}
