package org.pgtandem.internal.pg.catalog;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;

/** Reads the sequences of one database, by OID. For one thread at a time. */
public final class SequenceReader {
    /**
     * @param lsn the WAL flush position. Every transaction that committed up to it had called nextval before these
     *     values were read
     */
    public record Sample(Lsn lsn, Map<Long, SequenceValue> values) {}

    /**
     * A query of more sequences is not prepared, because each sequence in it would hold about 10 kB of the server's
     * memory.
     */
    private static final int MAX_PREPARED = 20;

    private final Map<Long, String> names = new HashMap<>();

    /**
     * Reads the sequences' states. Leaves out sequences that no longer exist, and fails if any other cannot be read.
     */
    public Sample read(PgConnection connection, List<Long> oids) {
        loadNames(
                connection, oids.stream().filter(oid -> !names.containsKey(oid)).toList());
        List<Long> named = oids.stream().filter(names::containsKey).toList();
        // Select from each sequence, because the pg_sequences view hides the value while is_called is false.
        String query = "SELECT 0::oid, (pg_current_wal_flush_lsn() - '0/0')::int8, true"
                + named.stream()
                        .map(oid -> " UNION ALL SELECT tableoid, last_value, is_called FROM " + names.get(oid))
                        .collect(joining());
        Map<Long, SequenceValue> values = new HashMap<>();
        Function<Row, Map.Entry<Long, SequenceValue>> reader =
                row -> Map.entry(row.number(1), new SequenceValue(row.number(2), row.flag(3)));
        (named.size() <= MAX_PREPARED ? connection.query(query, reader) : connection.queryUnprepared(query, reader))
                .forEach(entry -> values.put(entry.getKey(), entry.getValue()));
        if (!values.keySet().containsAll(named)) {
            throw new DatabaseException(
                    connection.side(), new SQLException("it was renamed", DatabaseException.UNDEFINED_TABLE));
        }
        return new Sample(new Lsn(requireNonNull(values.remove(0L)).last()), values);
    }

    /**
     * Returns only the last values, far more cheaply than {@link #read}. Leaves out sequences whose {@code is_called}
     * is false.
     */
    public static Map<Long, Long> readLastValues(PgConnection connection, List<Long> oids) {
        return connection
                .query(
                        "SELECT * FROM (SELECT oid, pg_sequence_last_value(oid) FROM unnest(?::oid[]) oid OFFSET 0) sequences (oid, value) WHERE value IS NOT NULL",
                        row -> Map.entry(row.number(1), row.number(2)),
                        oids)
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    /** Drops the cached names. Call this when reading has failed, since a sequence may have been renamed. */
    public void forgetNames(List<Long> oids) {
        oids.forEach(names::remove);
    }

    public String nameOf(long oid) {
        return names.getOrDefault(oid, "with OID " + oid);
    }

    private void loadNames(PgConnection connection, List<Long> oids) {
        if (!oids.isEmpty()) {
            connection
                    .query(
                            "SELECT c.oid, format('%I.%I', nspname, relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ANY (?::oid[])",
                            row -> Map.entry(row.number(1), row.text(2)), oids)
                    .forEach(entry -> names.put(entry.getKey(), entry.getValue()));
        }
    }
}
