package org.pgtandem.internal.source;

import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;

/** Writes a marker: a logical message whose LSN lies after everything that has committed so far. */
public final class Marker {
    private Marker() {}

    /**
     * Writes an empty message to the WAL, commits it, and returns its LSN. The commit also flushes every earlier
     * asynchronous commit, so a crash of the source cannot lose anything that is visible to a snapshot taken before
     * this call.
     */
    public static Lsn write(PgConnection source) {
        return Lsn.parse(source.queryString("SELECT pg_logical_emit_message(true, 'pgtandem', '')"));
    }
}
