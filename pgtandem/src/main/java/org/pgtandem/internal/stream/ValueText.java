package org.pgtandem.internal.stream;

import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.time.ZoneOffset;
import java.util.HexFormat;
import java.util.Optional;
import java.util.UUID;

/** Parses PostgreSQL's text output for built-in types, as it is printed under our sessions' settings. */
final class ValueText {
    private static final String BEFORE_CHRIST = " BC";

    private ValueText() {}

    static Object parse(String type, String text) {
        return switch (type) {
            case "bool" -> text.equals("t");
            case "int2" -> Short.valueOf(text);
            case "int4" -> Integer.valueOf(text);
            case "int8", "oid" -> Long.valueOf(text);
            case "float4" -> Float.valueOf(text);
            case "float8" -> Double.valueOf(text);
            case "numeric" -> number(text);
            case "bytea" -> HexFormat.of().parseHex(text, 2, text.length());
            case "uuid" -> UUID.fromString(text);
            case "date" -> infinite(text, LocalDate.MIN, LocalDate.MAX).orElseGet(() -> date(text));
            case "time" -> time(text);
            case "timetz" -> timeWithZone(text);
            case "timestamp" ->
                infinite(text, LocalDateTime.MIN, LocalDateTime.MAX).orElseGet(() -> timestamp(text));
            case "timestamptz" ->
                infinite(text, OffsetDateTime.MIN, OffsetDateTime.MAX)
                        .orElseGet(() -> timestamp(text.replace("+00", "")).atOffset(ZoneOffset.UTC));
            default -> text;
        };
    }

    private static Number number(String text) {
        if (Character.isDigit(text.charAt(text.length() - 1))) {
            return new BigDecimal(text);
        }
        return Double.valueOf(text);
    }

    private static <T> Optional<T> infinite(String text, T least, T greatest) {
        return text.endsWith("infinity") ? Optional.of(text.startsWith("-") ? least : greatest) : Optional.empty();
    }

    /**
     * Parses a date. The year may have more than four digits. PostgreSQL has no year zero, so 1 BC is Java's year 0.
     */
    private static LocalDate date(String text) {
        int dash = text.indexOf('-');
        int year = Integer.parseInt(text, 0, dash, 10);
        return LocalDate.of(
                text.endsWith(BEFORE_CHRIST) ? 1 - year : year,
                Integer.parseInt(text, dash + 1, dash + 3, 10),
                Integer.parseInt(text, dash + 4, dash + 6, 10));
    }

    private static LocalTime time(String text) {
        return text.startsWith("24") ? LocalTime.MAX : LocalTime.parse(text);
    }

    private static OffsetTime timeWithZone(String text) {
        int sign = Math.max(text.indexOf('+'), text.indexOf('-'));
        return time(text.substring(0, sign)).atOffset(ZoneOffset.of(text.substring(sign)));
    }

    private static LocalDateTime timestamp(String text) {
        return date(text).atTime(time(text.replace(BEFORE_CHRIST, "").substring(text.indexOf(' ') + 1)));
    }
}
