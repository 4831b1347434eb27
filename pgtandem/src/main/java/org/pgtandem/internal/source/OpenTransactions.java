package org.pgtandem.internal.source;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;

/**
 * The transactions in the source database that had written something, and had not ended, when this object was created.
 */
public final class OpenTransactions {
    /**
     * Lists the transactions in progress from the snapshot. It excludes only those that are known to be in another
     * database, so that none can be missed.
     */
    private static final String STILL_OPEN = """
            SELECT coalesce('pid ' || pid || ' (' || concat_ws(', ', usename, nullif(application_name, '')) || ')', 'prepared transaction ' || quote_literal(gid), 'id ' || open)
            FROM pg_snapshot_xip(pg_current_snapshot()) open
            LEFT JOIN pg_stat_activity ON backend_xid = open::xid LEFT JOIN pg_prepared_xacts ON transaction = open::xid
            WHERE open < ?::xid8 AND coalesce(datname, database, current_database()) = current_database() ORDER BY 1
            """;

    private final PgConnection source;
    private final String laterXid;

    /**
     * Allocates a transaction id and commits it, so that every later snapshot lists the older transactions that are
     * still open.
     */
    public OpenTransactions(PgConnection source) {
        this.source = source;
        this.laterXid = source.queryString("SELECT pg_current_xact_id()::text");
    }

    /** Returns a readable description of each of these transactions that is still open. */
    public List<String> remaining() {
        return source.queryStrings(STILL_OPEN, laterXid);
    }
}
