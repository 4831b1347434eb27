package org.pgtandem.internal.stream.format;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.output.ObjectChange;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.TableChange;
import org.pgtandem.output.TableStructure;

/** The arrays in which the JSON formats describe a schema or its change. Each element is held as its JSON text. */
final class SchemaJson {
    /** How much one record holds. Kafka's default limit is 1 MB, and a character can take three bytes. */
    static final int RECORD_CHARACTERS = 200_000;

    private interface Fields {
        void write(JsonGenerator json) throws IOException;
    }

    private final Map<String, List<String>> arrays = new LinkedHashMap<>();

    static SchemaJson of(SchemaChange change) throws IOException {
        List<String> tables = new ArrayList<>();
        for (TableChange table : change.tables()) {
            tables.add(element(json -> {
                json.writeNumberField("id", table.id());
                writeStructure(json, "before", table.before());
                writeStructure(json, "after", table.after());
            }));
        }
        List<String> objects = new ArrayList<>();
        for (ObjectChange object : change.objects()) {
            objects.add(element(json -> {
                json.writeStringField("kind", object.kind());
                json.writeStringField("before", object.nameBefore().orElse(null));
                json.writeStringField("after", object.nameAfter().orElse(null));
                json.writeStringField("definition", object.definition().orElse(null));
            }));
        }
        return new SchemaJson().with("tables", tables).with("objects", objects);
    }

    SchemaJson with(String field, List<String> elements) {
        arrays.put(field, elements);
        return this;
    }

    /** Splits the arrays between elements, into one or more parts that each have all the fields. */
    List<SchemaJson> split(long maxCharacters) {
        List<SchemaJson> parts = new ArrayList<>(List.of(emptyCopy()));
        long size = 0;
        for (Map.Entry<String, List<String>> array : arrays.entrySet()) {
            for (String element : array.getValue()) {
                if (size > 0 && size + element.length() > maxCharacters) {
                    parts.add(emptyCopy());
                    size = 0;
                }
                parts.get(parts.size() - 1)
                        .arrays
                        .computeIfAbsent(array.getKey(), unused -> new ArrayList<>())
                        .add(element);
                size += element.length();
            }
        }
        return parts;
    }

    void writeTo(JsonGenerator json) throws IOException {
        for (Map.Entry<String, List<String>> array : arrays.entrySet()) {
            json.writeArrayFieldStart(array.getKey());
            for (String element : array.getValue()) {
                json.writeRawValue(element);
            }
            json.writeEndArray();
        }
    }

    private SchemaJson emptyCopy() {
        SchemaJson copy = new SchemaJson();
        arrays.keySet().forEach(field -> copy.with(field, new ArrayList<>()));
        return copy;
    }

    private static void writeStructure(JsonGenerator json, String field, Optional<TableStructure> table)
            throws IOException {
        if (table.isEmpty()) {
            json.writeNullField(field);
            return;
        }
        json.writeObjectFieldStart(field);
        json.writeStringField("schema", table.get().schema());
        json.writeStringField("table", table.get().name());
        json.writeArrayFieldStart("columns");
        for (TableStructure.Column column : table.get().columns()) {
            Json.writeColumn(json, column.id(), column.name(), column.type(), column.isGenerated(), column.isMasked());
        }
        json.writeEndArray();
        Json.writeTexts(json, "key", table.get().key());
        json.writeEndObject();
    }

    private static String element(Fields fields) throws IOException {
        StringWriter text = new StringWriter();
        try (JsonGenerator json = Json.generator(text)) {
            json.writeStartObject();
            fields.write(json);
            json.writeEndObject();
        }
        return text.toString();
    }
}
