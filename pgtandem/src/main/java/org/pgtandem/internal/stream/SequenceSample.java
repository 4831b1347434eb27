package org.pgtandem.internal.stream;

import static java.util.Objects.requireNonNull;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.SequenceReader;
import org.pgtandem.internal.pg.catalog.SequenceValue;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.util.Lists;

/**
 * Reads sequence values for a stream. A batch with a sequence that cannot be read right now is left for the next
 * sample.
 */
final class SequenceSample {
    private static final int BATCH_SIZE = 200;

    private SequenceSample() {}

    static Map<TableName, SequenceValue> read(PgConnection source, List<Relation> sequences) {
        Map<Long, TableName> names = sequences.stream().collect(Collectors.toMap(Relation::oid, Relation::name));
        List<Long> readable = source.queryLongs(
                "SELECT oid FROM unnest(?::oid[]) oid WHERE has_table_privilege(oid, 'SELECT') ORDER BY 1",
                names.keySet());
        Map<TableName, SequenceValue> values = new LinkedHashMap<>();
        for (List<Long> batch : Lists.split(readable, BATCH_SIZE)) {
            try {
                source.runAndRollBack(() -> new SequenceReader()
                        .read(source, batch)
                        .values()
                        .forEach((oid, value) -> values.put(requireNonNull(names.get(oid)), value)));
            } catch (DatabaseException failure) {
                if (!failure.hasState("42", DatabaseException.LOCK_NOT_AVAILABLE, DatabaseException.UNDEFINED_SCHEMA)) {
                    throw failure;
                }
            }
        }
        return values;
    }
}
