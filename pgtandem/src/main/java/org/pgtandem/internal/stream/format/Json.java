package org.pgtandem.internal.stream.format;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonFactoryBuilder;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.json.JsonWriteFeature;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Writer;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.output.MoneyFormat;
import org.pgtandem.output.SchemaChange;

/** Helpers that the JSON formats share. */
final class Json {
    private static final JsonFactory FACTORY = new JsonFactoryBuilder()
            .rootValueSeparator((String) null)
            .disable(JsonWriteFeature.WRITE_HEX_UPPER_CASE)
            .enable(JsonWriteFeature.COMBINE_UNICODE_SURROGATES_IN_UTF8)
            .build();

    private Json() {}

    /** Returns a generator that writes no separator between two documents. */
    static JsonGenerator generator(OutputStream output) throws IOException {
        return FACTORY.createGenerator(output);
    }

    static JsonGenerator generator(Writer output) throws IOException {
        return FACTORY.createGenerator(output);
    }

    static void writeColumn(JsonGenerator json, int id, String name, String type, boolean generated, boolean masked)
            throws IOException {
        json.writeStartObject();
        json.writeStringField("name", name);
        json.writeStringField("type", type);
        json.writeBooleanField("generated", generated);
        json.writeBooleanField("masked", masked);
        json.writeNumberField("id", id);
        json.writeEndObject();
    }

    static void endLine(JsonGenerator json) throws IOException {
        json.writeEndObject();
        json.writeRaw('\n');
    }

    static void writeText(JsonGenerator json, byte[] utf8) throws IOException {
        json.writeUTF8String(utf8, 0, utf8.length);
    }

    static void writeTexts(JsonGenerator json, String field, List<String> texts) throws IOException {
        json.writeFieldName(field);
        json.writeArray(texts.toArray(String[]::new), 0, texts.size());
    }

    static void writeTexts(JsonGenerator json, String field, Map<String, String> texts) throws IOException {
        json.writeObjectFieldStart(field);
        for (Map.Entry<String, String> entry : texts.entrySet()) {
            json.writeStringField(entry.getKey(), entry.getValue());
        }
        json.writeEndObject();
    }

    /** Writes the fields that describe a DDL command, except those of {@link SchemaJson}. */
    static void writeDetails(JsonGenerator json, SchemaChange change) throws IOException {
        json.writeStringField("command", change.command());
        json.writeStringField("statement", change.statement().orElse(null));
        json.writeStringField("script", change.script().orElse(null));
        json.writeNumberField("source_version", change.sourceVersion());
        json.writeStringField("role", change.role());
        writeTexts(json, "relations", change.relations());
        writeTexts(json, "superseded", change.superseded());
        writeTexts(json, "settings", change.settings());
        json.writeObjectFieldStart("filled");
        for (Map.Entry<String, Map<String, String>> table :
                change.filledValues().entrySet()) {
            writeTexts(json, table.getKey(), table.getValue());
        }
        json.writeEndObject();
        writeMoneyFormat(json, change.moneyFormat());
    }

    /**
     * Writes the money locale and scale, unless the locale is C. Output without these fields has money in the C
     * locale's format, as does all output of the first release.
     */
    static void writeMoneyFormat(JsonGenerator json, Optional<MoneyFormat> format) throws IOException {
        if (format.isPresent() && !format.get().equals(MoneyFormat.C)) {
            json.writeStringField("money_locale", format.get().locale());
            json.writeNumberField("money_scale", format.get().scale());
        }
    }
}
