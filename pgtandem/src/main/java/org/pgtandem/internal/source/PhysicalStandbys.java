package org.pgtandem.internal.source;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Waits;

/** The source's physical standbys, as far as they bear on our slot. Any role can see all this. */
public final class PhysicalStandbys {
    /** The physical slots that the source keeps a failover slot's reader behind. Empty before version 17. */
    private static final String AWAITED = """
            SELECT coalesce(replace(entry[1], '""', '"'), lower(entry[2])) AS slot_name
            FROM pg_settings, regexp_matches(setting, '"((?:[^"]|"")+)"|([^\\s,]+)', 'g') entry
            WHERE name = 'synchronized_standby_slots'
            """;

    private final PgConnection source;

    public PhysicalStandbys(PgConnection source) {
        this.source = source;
    }

    /** A physical standby's session belongs to no database. */
    public boolean areConnected() {
        return source.queryBoolean("""
                SELECT true FROM pg_stat_replication r JOIN pg_stat_activity USING (pid)
                WHERE datid IS NULL AND r.state IS DISTINCT FROM 'backup'
                """);
    }

    public boolean areAwaited() {
        return source.queryBoolean("SELECT EXISTS (" + AWAITED + ")");
    }

    /** Those of the awaited slots that nothing moves, so that the source sends us nothing. */
    public List<String> stalling() {
        return source.queryStrings("SELECT slot_name FROM (" + AWAITED + ") awaited WHERE slot_name NOT IN"
                + " (SELECT slot_name::text FROM pg_replication_slots WHERE slot_type = 'physical' AND active)");
    }

    /** Returns when the awaited standbys have all that has been committed, as the source itself waits before it sends. */
    public void awaitCommitted() {
        if (areAwaited()) {
            String end = source.queryString("SELECT pg_current_wal_flush_lsn()::text");
            Waits.until(
                    () -> !source.queryBoolean(
                            "SELECT true FROM (" + AWAITED + ") awaited WHERE slot_name NOT IN"
                                    + " (SELECT slot_name::text FROM pg_replication_slots WHERE restart_lsn >= ?::pg_lsn)",
                            end),
                    10);
        }
    }

    /** Those of the awaited slots whose standbys send no feedback, without which they cannot keep a copy of ours. */
    public List<String> withoutFeedback() {
        return source.queryStrings("SELECT s.slot_name FROM pg_replication_slots s JOIN (" + AWAITED
                + ") awaited ON awaited.slot_name = s.slot_name WHERE active AND s.xmin IS NULL");
    }
}
