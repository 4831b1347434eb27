package org.pgtandem.internal.source.ddl;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.pgtandem.internal.schema.SchemaDelta;

/** The log records of one command, by kind, in the order in which they were logged. */
final class LogRecords {
    private final Map<String, List<LogRecord>> byKind = new HashMap<>();
    private final Map<String, List<LogRecord>> byRelation = new HashMap<>();
    private final Map<Long, Long> firstAlike = new HashMap<>();

    private Optional<SchemaDelta> delta = Optional.empty();

    /** Adds an element of a log entry, which is either a record or the JSON of the changed objects. */
    void add(String element) {
        if (element.startsWith("{\"keys\":")) {
            delta = SchemaDelta.parse(element);
        } else {
            add(LogRecord.parse(element));
        }
    }

    Optional<SchemaDelta> delta() {
        return delta;
    }

    /** Returns the records of a table's columns. Of tables that are alike, only the first has its own. */
    List<LogRecord> columnsOf(long table) {
        return forRelation(firstAlike.getOrDefault(table, table), "column");
    }

    private void add(LogRecord record) {
        byKind.computeIfAbsent(record.kind(), unused -> new ArrayList<>()).add(record);
        if (record.kind().equals("relation")) {
            // A later description of a relation replaces an earlier one.
            Stream.of("relation", "subscriber", "table", "column", "filled")
                    .forEach(kind -> byRelation.remove(kind + record.text(1)));
            firstAlike.remove(record.number(1));
        } else if (record.kind().equals("alike")) {
            List<Long> tables = record.numberArray(1);
            tables.forEach(table -> firstAlike.put(table, tables.get(0)));
        }
        if (record.elements().size() > 1) {
            byRelation
                    .computeIfAbsent(record.kind() + record.textOrNull(1), unused -> new ArrayList<>())
                    .add(record);
        }
    }

    List<LogRecord> all(String kind) {
        return byKind.getOrDefault(kind, List.of());
    }

    /** Returns the records of a kind whose first field is this relation's OID. */
    List<LogRecord> forRelation(long oid, String kind) {
        return byRelation.getOrDefault(kind + oid, List.of());
    }

    /** Returns the first field of each record of a kind. */
    List<String> firstFields(String kind) {
        return all(kind).stream().map(record -> record.text(1)).toList();
    }
}
