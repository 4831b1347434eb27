package org.pgtandem.internal.stream.format;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.SerializableString;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.pgtandem.output.PluginContext;
import org.pgtandem.output.RecordOutput;
import org.pgtandem.output.TableDefinition;

/**
 * Writes Kafka records. If the output accepts records, they are passed on as such. Otherwise each becomes a line of
 * JSON, with either the whole record or only its value.
 */
final class DebeziumRecords {
    /** Writes one JSON value. */
    interface Writer {
        void write(JsonGenerator json) throws IOException;
    }

    /** A key, a value or a header. */
    record Data(SerializableString schema, Writer payload) {}

    private final @Nullable RecordOutput records;
    private final ByteArrayOutputStream part = new ByteArrayOutputStream();
    private final JsonGenerator json;
    private final boolean withSchemas;
    private final boolean valuesOnly;
    private final Map<String, Data> context = new LinkedHashMap<>();

    DebeziumRecords(PluginContext plugin, String prefix, boolean withSchemas, boolean valuesOnly) throws IOException {
        this.records = plugin.records().orElse(null);
        this.json = Json.generator(records == null ? plugin.output() : part);
        this.withSchemas = withSchemas;
        this.valuesOnly = valuesOnly;
        addContext("connectorLogicalName", prefix);
        addContext("taskId", "0");
        addContext("connectorName", "postgresql");
        addContext("runId", UUID.randomUUID().toString());
    }

    /** Replaces the characters that Kafka forbids in a topic's name. */
    static String topicName(String name) {
        return name.replaceAll("[^A-Za-z0-9._-]", "_");
    }

    /**
     * Writes a record for a table, with Debezium's context headers.
     *
     * @param value empty for a tombstone
     */
    void writeForTable(
            TableDefinition table, String topic, Optional<Data> key, Optional<Data> value, Map<String, Data> headers)
            throws IOException {
        Map<String, Data> all = context;
        if (!headers.isEmpty()) {
            all = new LinkedHashMap<>(headers);
            all.putAll(context);
        }
        write(table, topic, key, value, all);
    }

    /** Writes the record for a logical decoding message, which has no headers. */
    void writeMessage(String topic, Data key, Data value) throws IOException {
        write(null, topic, Optional.of(key), Optional.of(value), Map.of());
    }

    void flush() throws IOException {
        json.flush();
    }

    private void addContext(String name, String value) {
        context.put(
                "__debezium.context." + name,
                new Data(DebeziumSchemas.text(ConnectType.of("string")), out -> out.writeString(value)));
    }

    private void write(
            @Nullable TableDefinition table,
            String topic,
            Optional<Data> key,
            Optional<Data> value,
            Map<String, Data> headers)
            throws IOException {
        if (valuesOnly && value.isEmpty()) {
            return;
        }
        if (records != null) {
            Map<String, String> texts = new LinkedHashMap<>();
            for (Map.Entry<String, Data> header : headers.entrySet()) {
                texts.put(header.getKey(), new String(bytes(header.getValue()), StandardCharsets.UTF_8));
            }
            records.add(
                    table, key.isEmpty() ? null : bytes(key.get()), value.isEmpty() ? null : bytes(value.get()), texts);
        } else if (valuesOnly) {
            write(value);
            json.writeRaw('\n');
        } else {
            writeLine(topic, key, value, headers);
        }
    }

    private byte[] bytes(Data data) throws IOException {
        part.reset();
        write(Optional.of(data));
        json.flush();
        return part.toByteArray();
    }

    private void writeLine(String topic, Optional<Data> key, Optional<Data> value, Map<String, Data> headers)
            throws IOException {
        json.writeStartObject();
        json.writeStringField("topic", topic);
        json.writeFieldName("key");
        write(key);
        json.writeFieldName("value");
        write(value);
        json.writeObjectFieldStart("headers");
        for (Map.Entry<String, Data> header : headers.entrySet()) {
            json.writeFieldName(header.getKey());
            write(Optional.of(header.getValue()));
        }
        json.writeEndObject();
        Json.endLine(json);
    }

    private void write(Optional<Data> data) throws IOException {
        if (data.isEmpty()) {
            json.writeNull();
        } else if (withSchemas) {
            json.writeStartObject();
            json.writeFieldName("schema");
            json.writeRawValue(data.get().schema());
            json.writeFieldName("payload");
            data.get().payload().write(json);
            json.writeEndObject();
        } else {
            data.get().payload().write(json);
        }
    }
}
