package org.pgtandem.internal.stream.format;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.SerializableString;
import com.fasterxml.jackson.core.io.SerializedString;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Optional;

/** The schemas of Debezium's envelope and of its records for logical decoding messages. */
final class DebeziumSchemas {
    private static final String CONNECTOR = "io.debezium.connector.postgresql.";

    private DebeziumSchemas() {}

    static ConnectType envelope(String topic, ConnectType row) {
        return ConnectType.struct(
                topic + ".Envelope",
                List.of(
                        new ConnectType.Part("before", row, true),
                        new ConnectType.Part("after", row, true),
                        source(),
                        transaction(),
                        required("op", "string"),
                        optional("ts_ms", "int64"),
                        optional("ts_us", "int64"),
                        optional("ts_ns", "int64")));
    }

    static ConnectType messageKey() {
        return ConnectType.struct(CONNECTOR + "MessageKey", List.of(optional("prefix", "string")));
    }

    static ConnectType messageValue() {
        ConnectType message = ConnectType.struct(
                CONNECTOR + "Message", List.of(optional("prefix", "string"), optional("content", "bytes")));
        return ConnectType.struct(
                CONNECTOR + "MessageValue",
                List.of(
                        required("op", "string"),
                        optional("ts_ms", "int64"),
                        source(),
                        transaction(),
                        new ConnectType.Part("message", message, false)));
    }

    /** Serializes a schema to JSON once, so that it can be copied into every record. */
    static SerializableString text(ConnectType schema) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (JsonGenerator json = Json.generator(bytes)) {
            schema.writeSchema(json, false, Optional.empty());
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
        return new SerializedString(bytes.toString(StandardCharsets.UTF_8));
    }

    private static ConnectType.Part source() {
        ConnectType snapshot = ConnectType.of("string")
                .named("io.debezium.data.Enum")
                .withParameter(
                        "allowed", "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental")
                .withAttribute("default", "false");
        List<ConnectType.Part> fields = List.of(
                required("version", "string"),
                required("connector", "string"),
                required("name", "string"),
                required("ts_ms", "int64"),
                new ConnectType.Part("snapshot", snapshot, true),
                required("db", "string"),
                optional("sequence", "string"),
                optional("ts_us", "int64"),
                optional("ts_ns", "int64"),
                required("schema", "string"),
                required("table", "string"),
                optional("txId", "int64"),
                optional("lsn", "int64"),
                optional("xmin", "int64"),
                optional("origin", "string"),
                optional("origin_lsn", "int64"));
        return new ConnectType.Part("source", ConnectType.struct(CONNECTOR + "Source", fields), false);
    }

    private static ConnectType.Part transaction() {
        List<ConnectType.Part> fields = List.of(
                required("id", "string"), required("total_order", "int64"), required("data_collection_order", "int64"));
        return new ConnectType.Part("transaction", ConnectType.struct("event.block", fields), true);
    }

    private static ConnectType.Part required(String field, String type) {
        return new ConnectType.Part(field, ConnectType.of(type), false);
    }

    private static ConnectType.Part optional(String field, String type) {
        return new ConnectType.Part(field, ConnectType.of(type), true);
    }
}
