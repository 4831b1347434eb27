package org.pgtandem.internal.source;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Waits;

/**
 * Queries the state of the source's physical standbys, as far as it affects our slot. The queries need no privileges.
 */
public final class PhysicalStandbys {
    /**
     * Selects the physical slots in {@code synchronized_standby_slots}, called the awaited slots here. The source sends
     * changes from a failover slot only after their standbys have received them. The result is empty before version 17.
     */
    private static final String AWAITED = """
            SELECT coalesce(replace(entry[1], '""', '"'), lower(entry[2])) AS slot_name
            FROM pg_settings, regexp_matches(setting, '"((?:[^"]|"")+)"|([^\\s,]+)', 'g') entry
            WHERE name = 'synchronized_standby_slots'
            """;

    private final PgConnection source;

    public PhysicalStandbys(PgConnection source) {
        this.source = source;
    }

    /** Returns whether any physical standby is connected. Its walsender is recognized by having no database. */
    public boolean areConnected() {
        return source.queryBoolean("""
                SELECT true FROM pg_stat_replication r JOIN pg_stat_activity USING (pid)
                WHERE datid IS NULL AND r.state IS DISTINCT FROM 'backup'
                """);
    }

    public boolean hasSynchronizedSlots() {
        return source.queryBoolean("SELECT EXISTS (" + AWAITED + ")");
    }

    /** Returns the awaited slots that are missing or inactive. While there is one, the source sends us nothing. */
    public List<String> inactiveSynchronizedSlots() {
        return source.queryStrings("SELECT slot_name FROM (" + AWAITED + ") awaited WHERE slot_name NOT IN"
                + " (SELECT slot_name::text FROM pg_replication_slots WHERE slot_type = 'physical' AND active)");
    }

    /**
     * Waits until the awaited standbys have received all WAL that is flushed now, just as the source waits before it
     * sends changes.
     */
    public void awaitFlushedWal() {
        if (hasSynchronizedSlots()) {
            String end = source.queryString("SELECT pg_current_wal_flush_lsn()::text");
            Waits.until(
                    () -> !source.queryBoolean(
                            "SELECT true FROM (" + AWAITED + ") awaited WHERE slot_name NOT IN"
                                    + " (SELECT slot_name::text FROM pg_replication_slots WHERE restart_lsn >= ?::pg_lsn)",
                            end),
                    10);
        }
    }

    /**
     * Returns the awaited slots whose standbys send no hot standby feedback. Without feedback, a standby cannot
     * synchronize our slot.
     */
    public List<String> slotsWithoutFeedback() {
        return source.queryStrings("SELECT s.slot_name FROM pg_replication_slots s JOIN (" + AWAITED
                + ") awaited ON awaited.slot_name = s.slot_name WHERE active AND s.xmin IS NULL");
    }
}
