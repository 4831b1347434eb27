package org.pgtandem.internal.schema;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.pgtandem.internal.util.JsonObject;

/**
 * Writes and reads the JSON entries in which a stream carries a model to a sink. Topics keep them, so this is a stored
 * format. An entry is either an object, in the form that {@link ModelJson} reads, or a note of named texts.
 */
public final class ModelEntries {
    /** The key of a property that marks an object of which a mask has removed something. */
    public static final String REDACTED = "redacted";

    /** The key of a property that marks a materialized view which has rows. */
    public static final String POPULATED = "populated";

    /** The note that has the source's major version. */
    public static final String SOURCE = "source";

    /** The note that has the source database's settings. */
    public static final String SETTINGS = "settings";

    /** The note that has the identities of the dropped routines, by OID. */
    public static final String DROPPED_ROUTINES = "dropped routines";

    /** The note that has the identities of all that a command has dropped, if only its script can make the change. */
    public static final String DROPPED = "dropped";

    /** The note whose presence says that the stream may leave out some tables. */
    public static final String SELECTION = "selection";

    /** The note that says why a description must not be used. */
    public static final String PROBLEM = "problem";

    private static final JsonFactory JSON = new JsonFactory();

    private interface Fields {
        void write(JsonGenerator json) throws IOException;
    }

    private ModelEntries() {}

    public static String note(String name, Map<String, String> texts) {
        return entry(json -> {
            json.writeStringField("note", name);
            writeTexts(json, "texts", texts);
        });
    }

    /** Returns the entries of a model's objects, in which each part follows what it is a part of. */
    public static List<String> of(SchemaModel model) {
        return entries(model, false).toList();
    }

    public static List<String> of(SchemaDelta delta) {
        return Stream.concat(entries(delta.before(), true), entries(delta.after(), false))
                .toList();
    }

    /** Returns the notes among some entries, by name. Those of one name are joined. */
    public static Map<String, Map<String, String>> notesIn(List<JsonObject> entries) {
        Map<String, Map<String, String>> notes = new TreeMap<>();
        entries.stream()
                .filter(entry -> entry.has("note"))
                .forEach(entry -> notes.computeIfAbsent(entry.text("note"), unused -> new TreeMap<>())
                        .putAll(entry.object("texts").asTextMap()));
        return notes;
    }

    public static boolean haveObjects(List<JsonObject> entries) {
        return entries.stream().anyMatch(entry -> !entry.has("note"));
    }

    public static List<SchemaObject> objectsIn(List<JsonObject> entries) {
        return objectsIn(entries, false);
    }

    public static SchemaDelta deltaIn(List<JsonObject> entries) {
        return new SchemaDelta(new SchemaModel(objectsIn(entries, true)), new SchemaModel(objectsIn(entries, false)));
    }

    private static List<SchemaObject> objectsIn(List<JsonObject> entries, boolean before) {
        return entries.stream()
                .filter(entry -> !entry.has("note") && entry.flag("before") == before)
                .map(ModelEntries::read)
                .toList();
    }

    private static SchemaObject read(JsonObject entry) {
        try {
            SchemaObject object = ModelJson.object(entry);
            return entry.has("grantees")
                    ? object.with(Property.GRANTEES, new Property(String.join("\0", entry.textArray("grantees")), ""))
                    : object;
        } catch (IllegalArgumentException | IndexOutOfBoundsException unknown) {
            throw new JsonObject.Malformed("Its model has an id or a kind of object that this release does not know.");
        }
    }

    private static Stream<String> entries(SchemaModel model, boolean before) {
        return model.roots().stream()
                .flatMap(root -> model.withParts(root.id()))
                .map(object -> entry(json -> write(json, object, before)));
    }

    private static void write(JsonGenerator json, SchemaObject object, boolean before) throws IOException {
        if (before) {
            json.writeBooleanField("before", true);
        }
        json.writeStringField("id", object.id().toString());
        if (object.parent() != null) {
            json.writeStringField("parent", object.parent().toString());
        }
        json.writeStringField("kind", object.kind().name());
        if (!object.schema().isEmpty()) {
            json.writeStringField("schema", object.schema());
        }
        json.writeStringField("name", object.name());
        Map<String, String> texts = new TreeMap<>();
        Map<String, String> tokens = new TreeMap<>();
        object.without(Property.GRANTEES::equals).properties().forEach((key, value) -> {
            texts.put(key, value.text());
            if (!value.equals(Property.of(value.text()))) {
                tokens.put(key, value.token());
            }
        });
        writeTexts(json, "properties", texts);
        if (!tokens.isEmpty()) {
            writeTexts(json, "tokens", tokens);
        }
        // The grantees are separated by zeros, which PostgreSQL's jsonb and other readers of a stream refuse.
        writeArray(
                json,
                "grantees",
                object.find(Property.GRANTEES).stream().flatMap(text -> Stream.of(text.split("\0", -1))));
        writeArray(json, "needs", object.dependencies().stream().sorted().map(ObjectId::toString));
    }

    private static void writeArray(JsonGenerator json, String field, Stream<String> texts) throws IOException {
        String[] elements = texts.toArray(String[]::new);
        if (elements.length > 0) {
            json.writeFieldName(field);
            json.writeArray(elements, 0, elements.length);
        }
    }

    private static void writeTexts(JsonGenerator json, String field, Map<String, String> texts) throws IOException {
        json.writeObjectFieldStart(field);
        for (Map.Entry<String, String> text : texts.entrySet()) {
            json.writeStringField(text.getKey(), text.getValue());
        }
        json.writeEndObject();
    }

    private static String entry(Fields fields) {
        StringWriter text = new StringWriter();
        try (JsonGenerator json = JSON.createGenerator(text)) {
            json.writeStartObject();
            fields.write(json);
            json.writeEndObject();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        return text.toString();
    }
}
