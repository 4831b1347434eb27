package org.pgtandem.internal.stream.format;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.SerializableString;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.IntStream;
import org.pgtandem.output.ColumnType;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Values;

/** One table's topic, schemas, key and rows in Debezium's format. */
final class DebeziumTable {
    private final TableDefinition table;
    private final String topic;
    private final String placeholder;
    private final List<ConnectType> types;
    private final List<Integer> allColumns;
    private final List<Integer> key;
    private final SerializableString keySchema;
    private final SerializableString valueSchema;

    DebeziumTable(TableDefinition table, String prefix, String placeholder, DebeziumTypes mapping) {
        this.table = table;
        this.topic = DebeziumRecords.topicName(prefix + "." + table.schema() + "." + table.name());
        this.placeholder = placeholder;
        this.types = table.columns().stream()
                .map(column -> mapping.of(column.type()))
                .toList();
        this.allColumns = IntStream.range(0, types.size()).boxed().toList();
        // Use the primary key only if the replica identity includes it, because a delete contains only the identity's
        // columns.
        boolean primary = !table.primaryKey().isEmpty() && table.identity().containsAll(table.primaryKey());
        this.key = primary || table.hasFullIdentity() ? table.primaryKey() : table.identityInIndexOrder();
        this.keySchema = DebeziumSchemas.text(ConnectType.struct(topic + ".Key", parts(key)));
        this.valueSchema = DebeziumSchemas.text(
                DebeziumSchemas.envelope(topic, ConnectType.struct(topic + ".Value", parts(allColumns))));
    }

    String topic() {
        return topic;
    }

    SerializableString keySchema() {
        return keySchema;
    }

    SerializableString valueSchema() {
        return valueSchema;
    }

    boolean hasKey() {
        return !key.isEmpty();
    }

    boolean changesKey(Values before, Values after) {
        return key.stream()
                .anyMatch(column -> after.isKnown(column) && !Objects.equals(before.text(column), after.text(column)));
    }

    /**
     * Writes a row's key.
     *
     * @param earlier the old row, which supplies the values that an update left unchanged
     */
    void writeKey(JsonGenerator json, Values values, Optional<Values> earlier) throws IOException {
        write(json, key, values, earlier);
    }

    /** Writes a row, and returns the text of each value that could not be written exactly, by column name. */
    Map<String, String> writeRow(JsonGenerator json, Values values, Optional<Values> earlier) throws IOException {
        return write(json, allColumns, values, earlier);
    }

    private Map<String, String> write(
            JsonGenerator json, List<Integer> columns, Values values, Optional<Values> earlier) throws IOException {
        Map<String, String> inexact = new LinkedHashMap<>();
        json.writeStartObject();
        for (int column : columns) {
            String name = table.columns().get(column).name();
            Values supplier = values.isKnown(column)
                    ? values
                    : earlier.filter(old -> old.isKnown(column)).orElse(values);
            json.writeFieldName(name);
            switch (supplier.state(column)) {
                case NULL, NOT_SENT -> json.writeNull();
                case UNCHANGED ->
                    writePlaceholder(json, table.columns().get(column).type().base(), types.get(column));
                case PRESENT -> {
                    String text = requireNonNull(supplier.text(column));
                    if (!types.get(column).encoder().write(json, text)) {
                        inexact.put(name, text);
                    }
                }
            }
        }
        json.writeEndObject();
        return inexact;
    }

    /** Returns the names of the columns for which an update has a value in neither the new nor the old row. */
    List<String> unknownColumns(Values after, Optional<Values> before) {
        return allColumns.stream()
                .filter(column -> !after.isKnown(column)
                        && before.filter(old -> old.isKnown(column)).isEmpty())
                .map(column -> table.columns().get(column).name())
                .toList();
    }

    private void writePlaceholder(JsonGenerator json, ColumnType declared, ConnectType type) throws IOException {
        byte[] bytes = placeholder.getBytes(StandardCharsets.UTF_8);
        String element =
                type.type().equals("array") ? type.parts().get(0).type().type() : "";
        if (declared.catalogName().equals("hstore")) {
            json.writeString(DebeziumTypes.asJson(Map.of(placeholder, placeholder)));
        } else if (declared.catalogName().equals("uuid")) {
            json.writeString(UUID.nameUUIDFromBytes(bytes).toString());
        } else if (type.type().equals("string")) {
            json.writeString(placeholder);
        } else if (type.type().equals("bytes") && type.name().isEmpty()) {
            json.writeBinary(bytes);
        } else if (element.equals("string") || element.equals("bytes")) {
            json.writeStartArray();
            writePlaceholder(
                    json,
                    declared.element().orElseThrow().base(),
                    type.parts().get(0).type());
            json.writeEndArray();
        } else if (element.startsWith("int")) {
            json.writeArray(
                    IntStream.range(0, bytes.length).map(index -> bytes[index]).toArray(), 0, bytes.length);
        } else {
            json.writeNull();
        }
    }

    /**
     * Returns the schema fields for these columns. Only key columns are present in every event, so only they can be
     * required.
     */
    private List<ConnectType.Part> parts(List<Integer> columns) {
        return columns.stream()
                .map(column -> new ConnectType.Part(
                        table.columns().get(column).name(),
                        types.get(column),
                        !key.contains(column) || table.columns().get(column).isMasked()))
                .toList();
    }
}
