package org.pgtandem.cli.json;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.pgtandem.model.Conflict;
import org.pgtandem.model.Problem;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;

/**
 * Formats a status as one JSON object on one line. Every field is always present, and is null if its value is unknown.
 */
public final class StatusJson {
    private final JsonGenerator json;

    public StatusJson(JsonGenerator json) {
        this.json = json;
    }

    public static String of(Status status) {
        return JsonLine.of(json -> new StatusJson(json).write(status, status.tables()));
    }

    /** Returns an object with only the field {@code error}, for when the status cannot be read. */
    public static String unavailable(Problem why) {
        return JsonLine.of(json -> {
            json.writeStartObject();
            new StatusJson(json).writeError(Optional.of(why));
            json.writeEndObject();
        });
    }

    /**
     * Writes the status.
     *
     * @param tables the tables to list, which may be a subset of the status's tables
     */
    public void write(Status status, List<TableStatus> tables) throws IOException {
        json.writeStartObject();
        json.writeStringField("name", status.name());
        json.writeStringField("state", status.state().toString());
        json.writeBooleanField("reversed", status.reversed());
        writeText("position", status.position());
        writeOptionalLong("lag_bytes", status.lagBytes());
        writeSeconds("lag_seconds", status.lag());
        writeOptionalLong("retained_wal_bytes", status.retainedWalBytes());
        json.writeNumberField("parked_bytes", status.parkedBytes());
        writeError(status.error());
        writeTexts("waiting_for", status.waitingFor());
        writeTexts("warnings", status.warnings());
        json.writeObjectFieldStart("conflicts");
        for (Conflict.Kind kind : Conflict.Kind.values()) {
            json.writeNumberField(kind.toString(), status.conflicts().getOrDefault(kind, 0L));
        }
        json.writeEndObject();
        writeTexts("needs_verify", status.needingVerify());
        writeTexts("copied_once", status.copiedOnce());
        json.writeNumberField("pending_schema_steps", status.pendingSchemaSteps());
        json.writeNumberField("sequence_count", status.sequenceCount());
        writeSeconds("sequence_age_seconds", status.sequenceAge());
        json.writeArrayFieldStart("tables");
        for (TableStatus table : tables) {
            writeTable(table);
        }
        json.writeEndArray();
        json.writeEndObject();
    }

    private void writeTable(TableStatus table) throws IOException {
        json.writeStartObject();
        json.writeStringField("name", table.name());
        json.writeStringField("state", table.state().toString());
        json.writeNumberField("copied_rows", table.copiedRows());
        json.writeNumberField("copied_fraction", table.copiedFraction());
        json.writeNumberField("size_bytes", table.sizeBytes());
        writeError(table.error());
        json.writeEndObject();
    }

    /** Writes the field {@code error}. */
    public void writeError(Optional<Problem> error) throws IOException {
        if (error.isEmpty()) {
            json.writeNullField("error");
            return;
        }
        Problem problem = error.get();
        json.writeObjectFieldStart("error");
        json.writeStringField("message", problem.message());
        writeText("detail", problem.detail());
        writeText("hint", problem.hint());
        writeText("table", problem.table());
        writeText("key", problem.key());
        writeText("position", problem.position());
        writeConflict(problem.conflict());
        json.writeEndObject();
    }

    private void writeConflict(Optional<Conflict> cause) throws IOException {
        if (cause.isEmpty()) {
            json.writeNullField("conflict");
            return;
        }
        Conflict conflict = cause.get();
        json.writeObjectFieldStart("conflict");
        json.writeStringField("kind", conflict.kind().toString());
        json.writeNumberField("xid", conflict.transaction());
        writeTexts("changes", conflict.changes());
        writeText("source_row", conflict.sourceRow());
        writeText("target_row", conflict.targetRow());
        json.writeEndObject();
    }

    private void writeText(String field, Optional<String> text) throws IOException {
        json.writeStringField(field, text.orElse(null));
    }

    private void writeTexts(String field, List<String> texts) throws IOException {
        json.writeFieldName(field);
        json.writeArray(texts.toArray(String[]::new), 0, texts.size());
    }

    private void writeSeconds(String field, Optional<Duration> duration) throws IOException {
        json.writeNumberField(
                field,
                duration.map(known -> BigDecimal.valueOf(known.toMillis(), 3)).orElse(null));
    }

    private void writeOptionalLong(String field, OptionalLong figure) throws IOException {
        if (figure.isPresent()) {
            json.writeNumberField(field, figure.getAsLong());
        } else {
            json.writeNullField(field);
        }
    }
}
