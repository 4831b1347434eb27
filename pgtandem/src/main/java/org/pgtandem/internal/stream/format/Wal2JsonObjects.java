package org.pgtandem.internal.stream.format;

import static java.util.stream.Collectors.joining;
import static org.pgtandem.internal.stream.format.JsonFragment.fragment;

import java.io.IOException;
import java.util.List;
import org.pgtandem.output.Change;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Values;

/** Writes a row in wal2json's format version 2, with one object for each column. */
final class Wal2JsonObjects implements Wal2JsonTable {
    private static final JsonFragment COLUMNS = fragment(",\"columns\":[");
    private static final JsonFragment IDENTITY = fragment(",\"identity\":[");

    /** @param opening the column's object up to its value */
    private record Field(Wal2JsonColumn column, JsonFragment opening) {}

    private final List<Field> all;
    private final List<Field> identity;
    private final JsonFragment primaryKey;

    Wal2JsonObjects(Wal2JsonOptions options, TableDefinition table) {
        List<Wal2JsonColumn> columns = Wal2JsonColumn.of(table, options);
        this.all = columns.stream()
                .map(column -> new Field(column, fragment(describe(column, options) + ",\"value\":")))
                .toList();
        this.identity = table.identity().stream().map(all::get).toList();
        String key = table.primaryKey().stream()
                .sorted()
                .map(index -> describe(columns.get(index), options) + "}")
                .collect(joining(","));
        this.primaryKey = fragment(options.primaryKey() ? ",\"pk\":[" + key + "]" : "");
    }

    @Override
    public void write(JsonOutput json, Change change) throws IOException {
        if (change.after().isPresent()) {
            json.add(COLUMNS);
            write(json, all, change.after().get());
        }
        if (Wal2JsonTable.hasOldKey(change)) {
            json.add(IDENTITY);
            write(json, identity, Wal2JsonTable.oldKey(change));
        }
        json.add(primaryKey);
    }

    private static void write(JsonOutput json, List<Field> fields, Values values) throws IOException {
        boolean first = true;
        for (Field field : fields) {
            if (values.isKnown(field.column().index())) {
                if (!first) {
                    json.add(',');
                }
                first = false;
                json.add(field.opening());
                field.column().writeValue(json, values);
                json.add('}');
            }
        }
        json.add(']');
    }

    private static String describe(Wal2JsonColumn column, Wal2JsonOptions options) {
        return "{\"name\":" + column.name() + (options.types() ? ",\"type\":" + column.type() : "")
                + (options.typeOids() ? ",\"typeoid\":" + column.typeOid() : "");
    }
}
