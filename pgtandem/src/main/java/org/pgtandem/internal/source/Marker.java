package org.pgtandem.internal.source;

import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;

/** A point in the stream that lies after everything committed so far. */
public final class Marker {
    private Marker() {}

    /**
     * Writes an empty message to the WAL and commits it. That also flushes every earlier asynchronous commit, so
     * nothing that a snapshot taken before this call sees can be lost in a crash of the source.
     */
    public static Lsn write(PgConnection source) {
        return Lsn.parse(source.queryString("SELECT pg_logical_emit_message(true, 'pgtandem', '')"));
    }
}
