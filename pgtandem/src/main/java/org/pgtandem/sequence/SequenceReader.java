package org.pgtandem.sequence;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;

/** Reads sequences on one side, by OID. Not for use by two threads at once. */
final class SequenceReader {
    /** @param at every transaction that had committed up to here had drawn its values before these were read */
    record Sample(Lsn at, Map<Long, SequenceValue> values) {}

    private final Map<Long, String> names = new HashMap<>();

    /** Leaves out sequences that no longer exist. Fails if any other cannot be read. */
    Sample read(Database database, List<Long> oids) {
        learnNames(
                database, oids.stream().filter(oid -> !names.containsKey(oid)).toList());
        List<Long> named = oids.stream().filter(names::containsKey).toList();
        // Each is read by itself, as the pg_sequences view hides a value that was set but not yet drawn.
        String query = "SELECT 0::oid, (pg_current_wal_flush_lsn() - '0/0')::int8, true"
                + named.stream()
                        .map(oid -> " UNION ALL SELECT tableoid, last_value, is_called FROM " + names.get(oid))
                        .collect(joining());
        Map<Long, SequenceValue> values = new HashMap<>();
        database.query(query, row -> Map.entry(row.number(1), new SequenceValue(row.number(2), row.flag(3))))
                .forEach(entry -> values.put(entry.getKey(), entry.getValue()));
        if (!values.keySet().containsAll(named)) {
            throw new DatabaseException(
                    database.side(), new SQLException("it was renamed", DatabaseException.UNDEFINED_TABLE));
        }
        return new Sample(new Lsn(requireNonNull(values.remove(0L)).last()), values);
    }

    /** Call when reading has failed, since a name may have changed. */
    void forgetNames(List<Long> oids) {
        oids.forEach(names::remove);
    }

    String nameOf(long oid) {
        return names.getOrDefault(oid, "with OID " + oid);
    }

    private void learnNames(Database database, List<Long> oids) {
        if (!oids.isEmpty()) {
            database.query(
                            "SELECT c.oid, format('%I.%I', nspname, relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ANY (?::oid[])",
                            row -> Map.entry(row.number(1), row.text(2)), oids)
                    .forEach(entry -> names.put(entry.getKey(), entry.getValue()));
        }
    }
}
