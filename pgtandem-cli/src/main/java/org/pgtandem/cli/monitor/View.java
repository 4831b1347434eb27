package org.pgtandem.cli.monitor;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.math.BigDecimal;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.cli.json.JsonLine;
import org.pgtandem.cli.json.StatusJson;
import org.pgtandem.cli.terminal.TableProgress;
import org.pgtandem.model.Activity;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;

/**
 * Writes everything that the status page shows as one JSON object. It includes only one page of the table list, so it
 * stays small.
 */
record View(String kind, String name, Sampler sampler, History history) {
    private static final int TABLES_ON_A_PAGE = 25;

    String of(Query query) {
        Reading reading = sampler.reading();
        Optional<Activity> activity = sampler.activity();
        return JsonLine.of(json -> {
            json.writeStartObject();
            json.writeStringField("kind", kind);
            json.writeStringField("name", name);
            json.writeNumberField("now", Instant.now().getEpochSecond());
            json.writeNumberField(
                    "age_seconds",
                    reading.age()
                            .map(age -> BigDecimal.valueOf(age.toSeconds()))
                            .orElse(null));
            json.writeBooleanField(
                    "standby", activity.filter(Activity::isStandby).isPresent());
            new StatusJson(json).writeError(reading.failure());
            if (reading.status().isPresent()) {
                writeStatus(json, reading.status().get(), query);
            }
            writeFigures(json, history.rates());
            writeHistory(json, query.span());
            writeDdl(json, activity.map(Activity::recentDdl).orElse(List.of()));
            json.writeEndObject();
        });
    }

    private static void writeStatus(JsonGenerator json, Status status, Query query) throws IOException {
        List<TableStatus> matching = status.tables().stream()
                .filter(query::matches)
                .sorted(TableProgress.MOST_URGENT_FIRST.thenComparing(TableStatus::name))
                .toList();
        int page = Math.min(query.page(), Math.max(0, matching.size() - 1) / TABLES_ON_A_PAGE);
        int first = page * TABLES_ON_A_PAGE;
        json.writeFieldName("status");
        new StatusJson(json)
                .write(status, matching.subList(first, Math.min(matching.size(), first + TABLES_ON_A_PAGE)));
        json.writeNumberField("page", page);
        json.writeNumberField("first", first);
        json.writeNumberField("matching", matching.size());
        json.writeNumberField("copied_fraction", TableProgress.totalFraction(status.tables()));
        json.writeObjectFieldStart("table_counts");
        for (TableStatus.State state : TableStatus.State.values()) {
            json.writeNumberField(
                    state.toString(),
                    TableProgress.inState(status.tables(), state).size());
        }
        json.writeEndObject();
    }

    private void writeHistory(JsonGenerator json, History.Span span) throws IOException {
        json.writeNumberField("step_seconds", span.stepSeconds());
        json.writeArrayFieldStart("history");
        for (Timeline.Point point : history.points(span)) {
            json.writeStartObject();
            json.writeNumberField("time", point.epochSecond());
            writeFigures(json, point.figures());
            json.writeEndObject();
        }
        json.writeEndArray();
    }

    private static void writeFigures(JsonGenerator json, Map<Series, Double> figures) throws IOException {
        for (Map.Entry<Series, Double> figure : figures.entrySet()) {
            json.writeNumberField(figure.getKey().field(), figure.getValue());
        }
    }

    private static void writeDdl(JsonGenerator json, List<Activity.Ddl> commands) throws IOException {
        json.writeArrayFieldStart("ddl");
        for (Activity.Ddl command : commands) {
            json.writeStartObject();
            json.writeNumberField("time", command.time().getEpochSecond());
            json.writeStringField("statement", command.statement());
            json.writeEndObject();
        }
        json.writeEndArray();
    }
}
