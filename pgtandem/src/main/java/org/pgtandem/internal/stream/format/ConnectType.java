package org.pgtandem.internal.stream.format;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A Kafka Connect schema, with the encoder that converts a value from the server's text form to it.
 *
 * @param type Connect's name for the type in JSON
 * @param name the logical type, if there is one
 * @param attributes the schema's "doc" or "default" attribute, if it has one
 * @param parts a struct's fields, an array's "items", or a map's "keys" and "values"
 */
record ConnectType(
        String type,
        Optional<String> name,
        Map<String, String> parameters,
        Map<String, String> attributes,
        List<ConnectType.Part> parts,
        ConnectType.Encoder encoder) {
    /** Writes one value. */
    interface Encoder {
        /** Writes the value, and returns whether the JSON represents it exactly. */
        boolean write(JsonGenerator json, String text) throws IOException;
    }

    /** A field of a struct, or the element of an array or map. */
    record Part(String field, ConnectType type, boolean optional) {}

    /**
     * Returns a schema whose encoder writes the text as a JSON string. It also serves for schemas whose encoder is
     * never used.
     */
    static ConnectType of(String type) {
        return of(type, (json, text) -> {
            json.writeString(text);
            return true;
        });
    }

    static ConnectType of(String type, Encoder encoder) {
        return new ConnectType(type, Optional.empty(), Map.of(), Map.of(), List.of(), encoder);
    }

    static ConnectType struct(String name, List<Part> parts) {
        return of("struct").named(name).withParts(parts);
    }

    ConnectType named(String logicalType) {
        return new ConnectType(type, Optional.of(logicalType), parameters, attributes, parts, encoder);
    }

    /**
     * Adds a parameter. Parameters keep their order, because the schema is part of a record's key, and Kafka chooses
     * the partition by the key's bytes.
     */
    ConnectType withParameter(String parameter, Object value) {
        Map<String, String> all = new LinkedHashMap<>(parameters);
        all.put(parameter, value.toString());
        return new ConnectType(type, name, all, attributes, parts, encoder);
    }

    ConnectType withAttribute(String attribute, String text) {
        return new ConnectType(type, name, parameters, Map.of(attribute, text), parts, encoder);
    }

    ConnectType withParts(List<Part> given) {
        return new ConnectType(type, name, parameters, attributes, given, encoder);
    }

    void writeSchema(JsonGenerator json, boolean optional, Optional<String> field) throws IOException {
        json.writeStartObject();
        json.writeStringField("type", type);
        if (type.equals("struct")) {
            json.writeArrayFieldStart("fields");
            for (Part part : parts) {
                part.type().writeSchema(json, part.optional(), Optional.of(part.field()));
            }
            json.writeEndArray();
        } else {
            for (Part part : parts) {
                json.writeFieldName(part.field());
                part.type().writeSchema(json, part.optional(), Optional.empty());
            }
        }
        json.writeBooleanField("optional", optional);
        if (name.isPresent()) {
            json.writeStringField("name", name.get());
            if (!name.get().matches(".*\\.(Key|Value)")) {
                json.writeNumberField("version", name.get().endsWith(".Envelope") ? 2 : 1);
            }
        }
        if (!parameters.isEmpty()) {
            Json.writeTexts(json, "parameters", parameters);
        }
        for (Map.Entry<String, String> attribute : attributes.entrySet()) {
            json.writeStringField(attribute.getKey(), attribute.getValue());
        }
        if (field.isPresent()) {
            json.writeStringField("field", field.get());
        }
        json.writeEndObject();
    }
}
