package org.pgtandem.internal.stream.format;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.output.Commit;
import org.pgtandem.output.LogicalMessage;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Values;
import org.pgtandem.output.WalPosition;

/**
 * Writes the payload of a Debezium record's value: the envelope with {@code before}, {@code after} and {@code source}.
 */
final class DebeziumEnvelope {
    /** The Debezium release whose output this matches. Consumers choose their parsers by it. */
    private static final String VERSION = "3.6.1.Final";

    /**
     * The fields of {@code source} that differ between events.
     *
     * @param snapshot "false", or a snapshot row's marker, such as "first" or "last"
     */
    record Origin(
            Optional<Transaction> transaction, WalPosition position, String schema, String table, String snapshot) {}

    private final String prefix;
    private final String database;
    private Optional<WalPosition> lastEnd = Optional.empty();
    private Optional<Instant> lastCommitTime = Optional.empty();

    DebeziumEnvelope(String prefix, String database) {
        this.prefix = prefix;
        this.database = database;
    }

    void recordCommit(Commit commit) {
        lastEnd = Optional.of(commit.end());
        lastCommitTime = Optional.of(commit.transaction().time());
    }

    /**
     * Writes the envelope of a row change or a truncation.
     *
     * @param earlier the old row, which supplies the values that an update left unchanged
     */
    void writeRow(
            JsonGenerator json,
            DebeziumTable table,
            Origin origin,
            String operation,
            Optional<Values> before,
            Optional<Values> after,
            Optional<Values> earlier)
            throws IOException {
        json.writeStartObject();
        Map<String, String> exactBefore = writeValues(json, "before", table, before, Optional.empty());
        Map<String, String> exactAfter = writeValues(json, "after", table, after, earlier);
        writeSource(json, origin);
        json.writeStringField("op", operation);
        Instant now = Instant.now();
        json.writeNumberField("ts_ms", now.toEpochMilli());
        writeMicrosAndNanos(json, now);
        List<String> unchanged =
                after.map(values -> table.unknownColumns(values, earlier)).orElse(List.of());
        if (!exactBefore.isEmpty() || !exactAfter.isEmpty() || !unchanged.isEmpty()) {
            // No schema has this field, so Connect's converter ignores it.
            json.writeObjectFieldStart("pgtandem");
            Json.writeTexts(json, "before", exactBefore);
            Json.writeTexts(json, "after", exactAfter);
            Json.writeTexts(json, "unchanged", unchanged);
            json.writeEndObject();
        }
        json.writeEndObject();
    }

    void writeMessage(JsonGenerator json, LogicalMessage message) throws IOException {
        if (message.transaction().isEmpty()) {
            lastEnd = Optional.of(message.position());
        }
        json.writeStartObject();
        json.writeStringField("op", "m");
        json.writeNumberField("ts_ms", Instant.now().toEpochMilli());
        writeSource(json, new Origin(message.transaction(), message.position(), "", "", "false"));
        json.writeObjectFieldStart("message");
        json.writeStringField("prefix", message.prefix());
        json.writeBinaryField("content", message.content());
        json.writeEndObject();
        json.writeEndObject();
    }

    private static Map<String, String> writeValues(
            JsonGenerator json, String field, DebeziumTable table, Optional<Values> values, Optional<Values> earlier)
            throws IOException {
        json.writeFieldName(field);
        if (values.isEmpty()) {
            json.writeNull();
            return Map.of();
        }
        return table.writeRow(json, values.get(), earlier);
    }

    private void writeSource(JsonGenerator json, Origin origin) throws IOException {
        Instant time = origin.transaction()
                .map(Transaction::time)
                .or(() -> lastCommitTime)
                .orElseGet(Instant::now);
        json.writeObjectFieldStart("source");
        json.writeStringField("version", VERSION);
        json.writeStringField("connector", "postgresql");
        json.writeStringField("name", prefix);
        json.writeNumberField("ts_ms", time.toEpochMilli());
        json.writeStringField("snapshot", origin.snapshot());
        json.writeStringField("db", database);
        json.writeStringField("sequence", sequence(origin));
        writeMicrosAndNanos(json, time);
        json.writeStringField("schema", origin.schema());
        json.writeStringField("table", origin.table());
        json.writeFieldName("txId");
        json.writeNumber(
                origin.transaction().map(known -> String.valueOf(known.xid())).orElse("null"));
        json.writeNumberField("lsn", origin.position().value());
        json.writeNullField("xmin");
        json.writeNullField("origin");
        json.writeNullField("origin_lsn");
        json.writeEndObject();
        json.writeNullField("transaction");
    }

    /**
     * Returns {@code source.sequence}: the end of the previous commit, and the event's LSN. Consumers drop a change
     * whose sequence is not above the last, so it must not fall after a restart. The end of the previous commit is
     * unknown then, so the start of this commit is used, which lies between that end and the next.
     */
    private String sequence(Origin origin) {
        String previous = lastEnd.or(() ->
                        origin.transaction().filter(own -> !own.isSnapshot()).map(Transaction::position))
                .map(position -> "\"" + position.value() + "\"")
                .orElse("null");
        return "[" + previous + ",\"" + origin.position().value() + "\"]";
    }

    private static void writeMicrosAndNanos(JsonGenerator json, Instant time) throws IOException {
        long nanos = time.getEpochSecond() * 1_000_000_000 + time.getNano();
        json.writeNumberField("ts_us", nanos / 1000);
        json.writeNumberField("ts_ns", nanos);
    }
}
