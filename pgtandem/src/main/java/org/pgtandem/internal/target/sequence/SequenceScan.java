package org.pgtandem.internal.target.sequence;

import static java.util.stream.Collectors.joining;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.SequenceReader;
import org.pgtandem.internal.pg.catalog.SequenceValue;
import org.pgtandem.internal.util.Lists;

/**
 * Reads any number of the source's sequences in one round trip, at a few microseconds each. Not thread-safe.
 *
 * <p>The scan calls {@code pg_sequence_last_value}, which, unlike a SELECT from the sequence, waits for the lock that
 * CREATE SEQUENCE and ALTER SEQUENCE hold. So a scan that succeeds has seen every such command whose commit was in the
 * WAL when the scan began, even though a commit reaches the WAL before it becomes visible.
 */
final class SequenceScan {
    /**
     * How many sequences one transaction reads. Each read holds a lock until the transaction ends, and a server has
     * room for only some thousands.
     */
    static final int IN_ONE_TRANSACTION = 500;

    private static final String POSITION = "SELECT pg_current_wal_flush_lsn()::text UNION ALL ";

    /**
     * The suffix of a value whose {@code is_called} is false. Before PostgreSQL 18 no function returns such a value.
     */
    private static final String UNCALLED = "u";

    private static final String UNCALLED_VALUE = "(SELECT last_value || CASE WHEN is_called THEN '' ELSE '" + UNCALLED
            + "' END FROM pg_get_sequence_data(oid)), ";

    /**
     * Finds the sequences that are locked or missing, and whether a lock's holder may have committed. A commit that
     * waits for a synchronous standby is streamed at once, but keeps its locks. A session whose state our role may not
     * see could be such a commit.
     */
    private static final String OBSTACLES = """
            WITH wanted (oid) AS (SELECT unnest(?::oid[]))
            SELECT relation, current_setting('synchronous_standby_names') <> '' AND pid IS NOT NULL AND (wait_event = 'SyncRep' OR state IS NULL)
            FROM pg_locks JOIN pg_database d ON d.oid = database AND d.datname = current_database() LEFT JOIN pg_stat_activity USING (pid)
            WHERE relation IN (TABLE wanted) AND mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
            UNION ALL SELECT oid, false FROM (TABLE wanted EXCEPT SELECT seqrelid FROM pg_sequence) missing
            """;

    /**
     * What keeps a scan from reading some sequences.
     *
     * @param oids the sequences that are locked or do not exist
     * @param committing whether a lock's holder may have committed, so that a sequence's visible value is out of date
     */
    record Obstacles(Set<Long> oids, boolean committing) {
        static final Obstacles NONE = new Obstacles(Set.of(), false);
    }

    private List<Long> scriptOids = List.of();
    private String script = "";

    /**
     * Reads the sequences, and omits those whose values the server does not show. Fails if a sequence is locked or
     * missing, or if our role may not read it.
     */
    SequenceReader.Sample read(PgConnection source, List<Long> oids) {
        if (!oids.equals(scriptOids)) {
            script = script(oids, source.major());
            scriptOids = oids;
        }
        List<String> rows = source.queryAll(script, row -> row.text(1));
        String[] fields = String.join(",", rows.subList(1, rows.size())).split(",", -1);
        Map<Long, SequenceValue> values = new HashMap<>();
        for (int index = 0; index < fields.length; index++) {
            String field = fields[index];
            if (!field.isEmpty()) {
                boolean called = !field.endsWith(UNCALLED);
                long last = Long.parseLong(field, 0, field.length() - (called ? 0 : UNCALLED.length()), 10);
                values.put(oids.get(index), new SequenceValue(last, called));
            }
        }
        return new SequenceReader.Sample(Lsn.parse(rows.get(0)), values);
    }

    static Obstacles obstacles(PgConnection source, List<Long> oids) {
        List<Map.Entry<Long, Boolean>> found =
                source.query(OBSTACLES, row -> Map.entry(row.number(1), row.flag(2)), oids);
        return new Obstacles(
                found.stream().map(Map.Entry::getKey).collect(Collectors.toSet()),
                found.stream().anyMatch(Map.Entry::getValue));
    }

    /**
     * Builds the scan's SQL. The OIDs are part of the text, which the driver prepares, so that they are not sent each
     * time.
     */
    private static String script(List<Long> oids, int major) {
        String queries = POSITION
                + Lists.split(oids, IN_ONE_TRANSACTION).stream()
                        .map(part -> "SELECT string_agg(coalesce(pg_sequence_last_value(oid)::text, "
                                + (major >= 18 ? UNCALLED_VALUE : "") + "''), ',') FROM unnest('"
                                + part.stream().map(String::valueOf).collect(joining(",", "{", "}"))
                                + "'::oid[]) oid")
                        .collect(joining("; COMMIT AND CHAIN; "));
        return oids.size() > IN_ONE_TRANSACTION ? "BEGIN; " + queries + "; COMMIT" : queries;
    }
}
