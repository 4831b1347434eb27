package org.pgtandem.internal.stream.format;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.pgtandem.output.ColumnType;

/**
 * Maps the types of PostGIS and pgvector as Debezium does. Like Debezium, it recognizes them by name alone, so a value
 * may turn out to be of a user's own type with that name. Such a value is written as null, and reported as inexact.
 */
final class DebeziumExtensions {
    private static final String DATA = "io.debezium.data.";
    private static final int HAS_SRID = 0x20000000;
    private static final String NUMBER = "-?\\d++(?:\\.\\d++)?(?:e[-+]?\\d++)?";
    private static final Pattern SHAPE = Pattern.compile("0[01](?:\\p{XDigit}{2}){8,}+");
    private static final Pattern DENSE = Pattern.compile("\\[" + NUMBER + "(?:," + NUMBER + ")*+]");
    private static final Pattern SPARSE_ENTRY = Pattern.compile("(\\d{1,5}+):(" + NUMBER + ")");
    private static final Pattern SPARSE = Pattern.compile("\\{(?:" + SPARSE_ENTRY + ",?)*+}/(?<dimensions>\\d{1,5})");

    private DebeziumExtensions() {}

    static Optional<ConnectType> of(ColumnType type) {
        return Optional.ofNullable(
                switch (type.catalogName()) {
                    case "geometry" -> shape("Geometry");
                    case "geography" -> shape("Geography");
                    case "vector" -> dense("double").named(DATA + "DoubleVector");
                    case "halfvec" -> dense("float").named(DATA + "FloatVector");
                    case "sparsevec" -> sparse();
                    default -> null;
                });
    }

    private static ConnectType shape(String name) {
        return ConnectType.of("struct", DebeziumExtensions::writeShape)
                .named(DATA + "geometry." + name)
                .withAttribute("doc", name)
                .withParts(List.of(
                        new ConnectType.Part("wkb", ConnectType.of("bytes"), false),
                        new ConnectType.Part("srid", ConnectType.of("int32"), true)));
    }

    /**
     * Writes a PostGIS value. Its text is EWKB in hex: a byte order, a type with flags, an SRID if a flag says so, and
     * the coordinates.
     */
    private static boolean writeShape(JsonGenerator json, String text) throws IOException {
        if (!SHAPE.matcher(text).matches()) {
            json.writeNull();
            return false;
        }
        byte[] bytes = HexFormat.of().parseHex(text);
        ByteBuffer header =
                ByteBuffer.wrap(bytes).order(bytes[0] == 0 ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
        json.writeStartObject();
        json.writeBinaryField("wkb", bytes);
        if ((header.getInt(1) & HAS_SRID) == 0) {
            json.writeNullField("srid");
        } else {
            json.writeNumberField("srid", header.getInt(5));
        }
        json.writeEndObject();
        return true;
    }

    private static ConnectType dense(String element) {
        ConnectType.Encoder encoder = (json, text) -> {
            if (!DENSE.matcher(text).matches()) {
                json.writeNull();
                return false;
            }
            json.writeStartArray();
            for (String number : text.substring(1, text.length() - 1).split(",", -1)) {
                if (element.equals("float")) {
                    json.writeNumber(Float.parseFloat(number));
                } else {
                    json.writeNumber(Double.parseDouble(number));
                }
            }
            json.writeEndArray();
            return true;
        };
        return ConnectType.of("array", encoder)
                .withParts(List.of(new ConnectType.Part("items", ConnectType.of(element), false)));
    }

    private static ConnectType sparse() {
        ConnectType entries = ConnectType.of("map")
                .withParts(List.of(
                        new ConnectType.Part("keys", ConnectType.of("int16"), false),
                        new ConnectType.Part("values", ConnectType.of("double"), false)));
        return ConnectType.of("struct", DebeziumExtensions::writeSparse)
                .named(DATA + "SparseDoubleVector")
                .withAttribute("doc", "Sparse double vector")
                .withParts(List.of(
                        new ConnectType.Part("dimensions", ConnectType.of("int16"), false),
                        new ConnectType.Part("vector", entries, false)));
    }

    private static boolean writeSparse(JsonGenerator json, String text) throws IOException {
        Matcher whole = SPARSE.matcher(text);
        if (!whole.matches() || Integer.parseInt(whole.group("dimensions")) > Short.MAX_VALUE) {
            json.writeNull();
            return false;
        }
        json.writeStartObject();
        json.writeNumberField("dimensions", Integer.parseInt(whole.group("dimensions")));
        json.writeArrayFieldStart("vector");
        // A HashMap iterates in the order in which Debezium writes the entries.
        Map<Integer, Double> entries = new HashMap<>();
        for (Matcher entry = SPARSE_ENTRY.matcher(text); entry.find(); ) {
            entries.put(Integer.valueOf(entry.group(1)), Double.valueOf(entry.group(2)));
        }
        for (Map.Entry<Integer, Double> entry : entries.entrySet()) {
            json.writeStartArray();
            json.writeNumber(entry.getKey());
            json.writeNumber(entry.getValue());
            json.writeEndArray();
        }
        json.writeEndArray();
        json.writeEndObject();
        return true;
    }
}
