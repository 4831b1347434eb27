package org.pgtandem.internal.stream.format;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.output.ColumnType;
import org.pgtandem.output.MoneyFormat;

/** Maps PostgreSQL's types as Debezium does by default. A type that Debezium would omit becomes a string. */
final class DebeziumTypes {
    private static final String DATA = "io.debezium.data.";
    private static final int MODIFIER_HEADER = 4;
    private static final Map<String, String> SPECIAL_NUMBERS =
            Map.of("NaN", "NAN", "Infinity", "POSITIVE_INFINITY", "-Infinity", "NEGATIVE_INFINITY");
    private static final Pattern HSTORE_PAIR =
            Pattern.compile("\"((?:[^\"\\\\]|\\\\.)*+)\"=>(?:NULL|\"((?:[^\"\\\\]|\\\\.)*+)\")", Pattern.DOTALL);

    private final String decimalMode;
    private final MoneyFormat money;

    DebeziumTypes(String decimalMode, MoneyFormat money) {
        this.decimalMode = decimalMode;
        this.money = money;
    }

    ConnectType of(ColumnType declared) {
        ColumnType type = declared.base();
        if (type.element().isPresent()) {
            return array(type, of(type.element().get()));
        }
        if (type.labels().isPresent()) {
            return ConnectType.of("string")
                    .named(DATA + "Enum")
                    .withParameter("allowed", String.join(",", type.labels().get()));
        }
        return type.isBuiltIn() ? builtIn(type) : extension(type);
    }

    private ConnectType builtIn(ColumnType type) {
        return switch (type.catalogName()) {
            case "int2" -> number("int16");
            case "int4" -> number("int32");
            case "int8", "oid" -> number("int64");
            case "float4" -> exact("float", (json, text) -> json.writeNumber(Float.parseFloat(text)));
            case "float8" -> exact("double", (json, text) -> json.writeNumber(Double.parseDouble(text)));
            case "bool" -> exact("boolean", (json, text) -> json.writeBoolean(text.equals("t")));
            case "bytea" -> exact("bytes", (json, text) -> json.writeBinary((byte[]) type.parse(text)));
            case "numeric" -> numeric(type.modifier());
            case "money" -> money();
            case "bit", "varbit" -> bits(type);
            case "json", "jsonb" -> ConnectType.of("string").named(DATA + "Json");
            case "uuid" -> ConnectType.of("string").named(DATA + "Uuid");
            case "xml" -> ConnectType.of("string").named(DATA + "Xml");
            case "tsvector" -> ConnectType.of("string").named(DATA + "Tsvector");
            case "point" -> point();
            default -> DebeziumTimes.of(type).orElseGet(() -> ConnectType.of("string"));
        };
    }

    private static ConnectType extension(ColumnType type) {
        return switch (type.catalogName()) {
            case "hstore" ->
                exact("string", (json, text) -> json.writeString(asJson(hstorePairs(text))))
                        .named(DATA + "Json");
            case "ltree" -> ConnectType.of("string").named(DATA + "Ltree");
            default -> DebeziumExtensions.of(type).orElseGet(() -> ConnectType.of("string"));
        };
    }

    /** Writes a value whose JSON form is always exact. */
    private interface Writer {
        void write(JsonGenerator json, String text) throws IOException;
    }

    private static ConnectType exact(String type, Writer writer) {
        return ConnectType.of(type, (json, text) -> {
            writer.write(json, text);
            return true;
        });
    }

    private static ConnectType number(String type) {
        return exact(type, JsonGenerator::writeNumber);
    }

    /**
     * Returns the type for an array. Connect's arrays have one dimension and no bounds, so a nested array is written as
     * null, and one with explicit bounds is inexact.
     */
    private static ConnectType array(ColumnType type, ConnectType element) {
        ConnectType.Encoder encoder = (json, text) -> {
            List<?> elements = type.split(text);
            if (elements.stream().anyMatch(List.class::isInstance)) {
                json.writeNull();
                return false;
            }
            boolean exact = text.startsWith("{");
            json.writeStartArray();
            for (Object each : elements) {
                if (each == null) {
                    json.writeNull();
                } else {
                    exact &= element.encoder().write(json, each.toString());
                }
            }
            json.writeEndArray();
            return exact;
        };
        return ConnectType.of("array", encoder).withParts(List.of(new ConnectType.Part("items", element, true)));
    }

    /**
     * Returns the type for {@code money}. Debezium's scale is 2 in any locale, and consumers without schemas rely on
     * that. So the scale is larger only for a currency with more digits.
     */
    private ConnectType money() {
        int scale = Math.max(2, money.scale());
        return decimal(
                Optional.of(scale),
                Optional.empty(),
                text -> money.amount(text).setScale(scale).toPlainString());
    }

    private ConnectType numeric(int modifier) {
        if (modifier < 0) {
            return decimal(Optional.empty(), Optional.empty(), text -> text);
        }
        int packed = modifier - MODIFIER_HEADER;
        // The scale has 11 bits, and may be negative.
        int scale = packed << 21 >> 21;
        return decimal(Optional.of(scale), Optional.of(packed >> 16), text -> text);
    }

    private ConnectType decimal(Optional<Integer> scale, Optional<Integer> precision, UnaryOperator<String> digits) {
        if (decimalMode.equals("string")) {
            return exact(
                    "string", (json, text) -> json.writeString(SPECIAL_NUMBERS.getOrDefault(text, digits.apply(text))));
        }
        if (decimalMode.equals("double")) {
            return ConnectType.of("double", (json, text) -> {
                String number = digits.apply(text);
                double value = Double.parseDouble(number);
                json.writeNumber(value);
                return !isFinite(number)
                        || (Double.isFinite(value) && BigDecimal.valueOf(value).compareTo(new BigDecimal(number)) == 0);
            });
        }
        ConnectType.Encoder encoder = (json, text) -> writeDecimal(json, digits.apply(text), scale);
        if (scale.isPresent()) {
            ConnectType fixed = ConnectType.of("bytes", encoder)
                    .named("org.apache.kafka.connect.data.Decimal")
                    .withParameter("scale", scale.get());
            return precision
                    .map(known -> fixed.withParameter("connect.decimal.precision", known))
                    .orElse(fixed);
        }
        return ConnectType.of("struct", encoder)
                .named(DATA + "VariableScaleDecimal")
                .withAttribute("doc", "Variable scaled decimal")
                .withParts(List.of(
                        new ConnectType.Part("scale", ConnectType.of("int32"), false),
                        new ConnectType.Part("value", ConnectType.of("bytes"), false)));
    }

    private static boolean writeDecimal(JsonGenerator json, String text, Optional<Integer> scale) throws IOException {
        if (!isFinite(text)) {
            json.writeNull();
            return false;
        }
        BigDecimal value = new BigDecimal(text);
        if (scale.isPresent()) {
            json.writeBinary(value.setScale(scale.get()).unscaledValue().toByteArray());
        } else {
            json.writeStartObject();
            json.writeNumberField("scale", value.scale());
            json.writeBinaryField("value", value.unscaledValue().toByteArray());
            json.writeEndObject();
        }
        return true;
    }

    private static boolean isFinite(String number) {
        return Character.isDigit(number.charAt(number.length() - 1));
    }

    /**
     * Returns the type for a bit string. The bytes are little-endian, and do not show how many bits a value of varying
     * length has.
     */
    private static ConnectType bits(ColumnType type) {
        if (type.modifier() == 1) {
            return ConnectType.of("boolean", (json, text) -> {
                json.writeBoolean(text.equals("1"));
                return text.length() == 1;
            });
        }
        ConnectType.Encoder encoder = (json, text) -> {
            BitSet bits = new BitSet();
            IntStream.range(0, text.length())
                    .filter(bit -> text.charAt(text.length() - 1 - bit) == '1')
                    .forEach(bits::set);
            json.writeBinary(bits.toByteArray());
            return text.length() == type.modifier();
        };
        return ConnectType.of("bytes", encoder)
                .named(DATA + "Bits")
                .withParameter("length", type.modifier() < 0 ? Integer.MAX_VALUE : type.modifier());
    }

    private static ConnectType point() {
        ConnectType written = exact("struct", (json, text) -> {
            int comma = text.indexOf(',');
            double x = Double.parseDouble(text.substring(1, comma));
            double y = Double.parseDouble(text.substring(comma + 1, text.length() - 1));
            json.writeStartObject();
            json.writeNumberField("x", x);
            json.writeNumberField("y", y);
            json.writeBinaryField(
                    "wkb",
                    ByteBuffer.allocate(21)
                            .order(ByteOrder.LITTLE_ENDIAN)
                            .put((byte) 1)
                            .putInt(1)
                            .putDouble(x)
                            .putDouble(y)
                            .array());
            json.writeNullField("srid");
            json.writeEndObject();
        });
        return written.named(DATA + "geometry.Point")
                .withAttribute("doc", "Geometry (POINT)")
                .withParts(List.of(
                        new ConnectType.Part("x", ConnectType.of("double"), false),
                                new ConnectType.Part("y", ConnectType.of("double"), false),
                        new ConnectType.Part("wkb", ConnectType.of("bytes"), true),
                                new ConnectType.Part("srid", ConnectType.of("int32"), true)));
    }

    /** Parses an hstore into a HashMap, which iterates in the order in which Debezium writes the pairs. */
    private static Map<String, @Nullable String> hstorePairs(String text) {
        Map<String, @Nullable String> pairs = new HashMap<>();
        for (Matcher pair = HSTORE_PAIR.matcher(text); pair.find(); ) {
            pairs.put(unescaped(pair.group(1)), pair.group(2) == null ? null : unescaped(pair.group(2)));
        }
        return pairs;
    }

    static String asJson(Map<String, @Nullable String> pairs) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (JsonGenerator json = Json.generator(bytes)) {
            json.writeStartObject();
            for (Map.Entry<String, @Nullable String> pair : pairs.entrySet()) {
                json.writeStringField(pair.getKey(), pair.getValue());
            }
            json.writeEndObject();
        }
        return bytes.toString(StandardCharsets.UTF_8);
    }

    private static String unescaped(String text) {
        return text.replaceAll("(?s)\\\\(.)", "$1");
    }
}
