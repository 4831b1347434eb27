package org.pgtandem.kafka;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.pgtandem.output.Change;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Values;

/**
 * Builds a row's Kafka record key, which is a JSON array of the schema, the table and the text of the key's values. It
 * has no column names, so renaming a column does not change it.
 */
final class RowKeys {
    private RowKeys() {}

    /**
     * Returns the record key, or null if the table has no key. If the change alters the row's key, the new key is used.
     */
    static byte @Nullable [] of(Change change) {
        TableDefinition table = change.table();
        List<Integer> columns = columnsOf(table);
        if (columns.isEmpty()) {
            return null;
        }
        StringBuilder key = new StringBuilder("[");
        append(key, table.schema());
        append(key.append(','), table.name());
        for (int column : columns) {
            append(key.append(','), text(change, column));
        }
        return key.append(']').toString().getBytes(StandardCharsets.UTF_8);
    }

    /**
     * Returns the key's columns. A delete includes only the replica identity and must get the same record key as the
     * row's other changes, so the primary key is used only if a delete would include it.
     */
    private static List<Integer> columnsOf(TableDefinition table) {
        boolean primary = table.hasFullIdentity()
                || table.identity().isEmpty()
                || (!table.primaryKey().isEmpty() && table.identity().containsAll(table.primaryKey()));
        return primary ? table.primaryKey() : table.identityInIndexOrder();
    }

    /** Returns a key column's text. An update sends an unchanged TOAST value of the key only in the old row. */
    private static @Nullable String text(Change change, int column) {
        Values values = change.after().orElse(null);
        if (values == null || !values.isKnown(column)) {
            values = change.before().orElse(null);
        }
        return values != null && values.isKnown(column) ? values.text(column) : null;
    }

    private static void append(StringBuilder key, @Nullable String text) {
        if (text == null) {
            key.append("null");
        } else {
            JsonStringEncoder.getInstance().quoteAsString(text, key.append('"'));
            key.append('"');
        }
    }
}
