package org.pgtandem.cli;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import org.pgtandem.cli.json.JsonLine;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.Difference;
import org.pgtandem.model.VerifyReport;

/** Formats the report of {@code verify} as one JSON object on one line. Every field is always present. */
final class VerifyJson {
    private VerifyJson() {}

    static String of(VerifyReport report) {
        return JsonLine.of(json -> {
            json.writeStartObject();
            json.writeBooleanField("equal", report.isEqual());
            json.writeArrayFieldStart("comparisons");
            for (Comparison comparison : report.comparisons()) {
                write(json, comparison);
            }
            json.writeEndArray();
            json.writeFieldName("left_out");
            json.writeArray(
                    report.leftOut().toArray(String[]::new), 0, report.leftOut().size());
            json.writeEndObject();
        });
    }

    private static void write(JsonGenerator json, Comparison comparison) throws IOException {
        json.writeStartObject();
        json.writeStringField("subject", comparison.subject().toString());
        json.writeStringField("name", comparison.name());
        json.writeStringField("outcome", comparison.outcome().toString());
        json.writeNumberField("compared", comparison.compared());
        json.writeNumberField("missing", comparison.missing());
        json.writeNumberField("extra", comparison.extra());
        json.writeNumberField("changed", comparison.changed());
        json.writeArrayFieldStart("differences");
        for (Difference difference : comparison.differences()) {
            json.writeStartObject();
            json.writeStringField("kind", difference.kind().toString());
            json.writeStringField("key", difference.key());
            json.writeStringField("detail", difference.detail().isEmpty() ? null : difference.detail());
            json.writeEndObject();
        }
        json.writeEndArray();
        json.writeStringField("reason", comparison.reason().isEmpty() ? null : comparison.reason());
        json.writeEndObject();
    }
}
