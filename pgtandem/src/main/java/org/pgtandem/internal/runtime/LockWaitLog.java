package org.pgtandem.internal.runtime;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.pgtandem.internal.pg.PgConnection;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tracks and logs what our sessions on one server are waiting for. A wait is reported once it has been seen for about a
 * second. It stays reported for 2.5 seconds after it was last seen, which bridges the pauses between attempts to get a
 * lock.
 *
 * <p>One thread records the samples, and any thread may call {@link #current}.
 */
public final class LockWaitLog {
    private static final Logger LOG = LoggerFactory.getLogger(LockWaitLog.class);
    private static final long REPORT_AFTER_NANOS = 900_000_000;
    private static final long EXPIRE_AFTER_NANOS = 2_500_000_000L;

    private static final String WAITS = """
            SELECT DISTINCT CASE blocker WHEN 0 THEN 'a prepared transaction (see pg_prepared_xacts)' ELSE
                    format('pid %s (%s)', blocker, concat_ws(', ', b.usename, nullif(b.application_name, ''))) END,
                CASE WHEN a.wait_event IN ('transactionid', 'virtualxid') THEN 'the open transaction of' ELSE 'a lock held by' END
            FROM pg_stat_activity a, unnest(pg_blocking_pids(a.pid)) blocker LEFT JOIN pg_stat_activity b ON b.pid = blocker
            WHERE starts_with(a.application_name, ?) AND a.wait_event_type = 'Lock' AND NOT coalesce(starts_with(b.application_name, ?), false)
            """;

    private record Seen(long first, long last) {}

    private final Map<String, Seen> seen = new TreeMap<>();
    private volatile List<String> current = List.of();

    /** Describes the locks of other sessions for which a subscriber's sessions on this server are waiting now. */
    public static List<String> sample(PgConnection connection, String id) {
        String prefix = CommandContext.applicationNamePrefix(id);
        return connection.query(
                WAITS, row -> row.text(2) + " " + row.text(1) + " on the " + connection.side(), prefix, prefix);
    }

    public void recordSample(List<String> waits) {
        long now = System.nanoTime();
        waits.forEach(
                wait -> seen.merge(wait, new Seen(now, now), (earlier, latest) -> new Seen(earlier.first(), now)));
        seen.values().removeIf(times -> now - times.last() > EXPIRE_AFTER_NANOS);
        List<String> lasting = seen.entrySet().stream()
                .filter(entry -> entry.getValue().last() - entry.getValue().first() >= REPORT_AFTER_NANOS)
                .map(Map.Entry::getKey)
                .toList();
        lasting.stream().filter(wait -> !current.contains(wait)).forEach(wait -> LOG.warn("waiting for {}", wait));
        current = lasting;
    }

    public List<String> current() {
        return current;
    }
}
