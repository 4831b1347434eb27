package org.pgtandem.internal.util;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** An immutable JSON object. Numbers and booleans are held in PostgreSQL's text format. */
public final class JsonObject {
    /** Thrown for a text that is not JSON, or lacks what is asked of it. */
    public static final class Malformed extends RuntimeException {
        private static final long serialVersionUID = 1;

        public Malformed(String message) {
            super(message);
        }
    }

    private static final JsonFactory JSON = JsonFactory.builder()
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxStringLength(Integer.MAX_VALUE)
                    .build())
            .build();

    /** Each value is a String, a JsonObject, a List of those, or null. */
    private final Map<String, @Nullable Object> fields = new LinkedHashMap<>();

    private JsonObject() {}

    public static JsonObject parse(String text) {
        try (JsonParser parser = JSON.createParser(text)) {
            if (parser.nextToken() != JsonToken.START_OBJECT) {
                throw new Malformed("It is not a JSON object.");
            }
            JsonObject event = readObject(parser);
            if (parser.nextToken() != null) {
                throw new Malformed("It holds more than one line.");
            }
            return event;
        } catch (IOException failure) {
            // Drop the parser's message, because it would reveal the row's values.
            throw new Malformed("It is not valid JSON.");
        }
    }

    private static JsonObject readObject(JsonParser parser) throws IOException {
        JsonObject event = new JsonObject();
        for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
            parser.nextToken();
            event.fields.put(name, readValue(parser));
        }
        return event;
    }

    private static @Nullable Object readValue(JsonParser parser) throws IOException {
        return switch (parser.currentToken()) {
            case START_OBJECT -> readObject(parser);
            case START_ARRAY -> {
                List<@Nullable Object> elements = new ArrayList<>();
                while (parser.nextToken() != JsonToken.END_ARRAY) {
                    elements.add(readValue(parser));
                }
                yield elements;
            }
            case VALUE_NULL -> null;
            case VALUE_TRUE -> "t";
            case VALUE_FALSE -> "f";
            default -> parser.getText();
        };
    }

    /** Returns whether the field is present, even if its value is null. */
    public boolean has(String name) {
        return fields.containsKey(name);
    }

    public Set<String> names() {
        return fields.keySet();
    }

    /** Returns a boolean field, or false if the field is absent. */
    public boolean flag(String name) {
        return "t".equals(fields.get(name));
    }

    public String text(String name) {
        return as(String.class, name, fields.get(name));
    }

    /** Returns a text field that holds a number or an LSN, as the parser reads it. */
    public <T> T parsed(String name, Function<String, T> parser) {
        try {
            return parser.apply(text(name));
        } catch (NumberFormatException | IndexOutOfBoundsException failure) {
            throw wrongField(name);
        }
    }

    public @Nullable String textOrNull(String name) {
        return fields.get(name) == null ? null : text(name);
    }

    public JsonObject object(String name) {
        return as(JsonObject.class, name, fields.get(name));
    }

    public @Nullable JsonObject objectOrNull(String name) {
        return fields.get(name) == null ? null : object(name);
    }

    public List<String> textArray(String name) {
        return list(String.class, name);
    }

    public List<List<String>> textArrays(String name) {
        return list(List.class, name).stream()
                .map(texts -> ((List<?>) texts)
                        .stream().map(text -> as(String.class, name, text)).toList())
                .toList();
    }

    public List<JsonObject> objectArray(String name) {
        return list(JsonObject.class, name);
    }

    /** Returns all fields in their order. Every value must be text. */
    public Map<String, String> asTextMap() {
        Map<String, String> texts = new LinkedHashMap<>();
        names().forEach(name -> texts.put(name, text(name)));
        return texts;
    }

    private <T> List<T> list(Class<T> type, String name) {
        List<?> elements = as(List.class, name, fields.get(name));
        return elements.stream().map(element -> as(type, name, element)).toList();
    }

    private static <T> T as(Class<T> type, String name, @Nullable Object value) {
        if (value == null || !type.isInstance(value)) {
            throw wrongField(name);
        }
        return type.cast(value);
    }

    private static Malformed wrongField(String name) {
        return new Malformed("Its field \"" + name + "\" is missing, or of the wrong kind.");
    }
}
