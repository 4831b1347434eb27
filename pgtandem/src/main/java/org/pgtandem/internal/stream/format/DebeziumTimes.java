package org.pgtandem.internal.stream.format;

import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.pgtandem.output.ColumnType;

/** Maps dates, times and intervals as Debezium does by default. */
final class DebeziumTimes {
    private static final String TIME = "io.debezium.time.";
    private static final long INFINITE_TIMESTAMP = 9223372036825200000L;
    private static final long INFINITE_PAST = -9223372036832400000L;
    private static final long DAY_MICROS = 86_400_000_000L;

    /** 30.4375 days. */
    private static final long MONTH_MICROS = DAY_MICROS * 487 / 16;

    private static final Pattern INTERVAL = Pattern.compile(
            "(?:([-+]?\\d+) years? ?)?(?:([-+]?\\d+) mons? ?)?(?:([-+]?\\d+) days? ?)?(?:([-+]?)(\\d+):(\\d+):([\\d.]+))?");

    private DebeziumTimes() {}

    static Optional<ConnectType> of(ColumnType type) {
        boolean millis = type.modifier() >= 0 && type.modifier() <= 3;
        long unit = millis ? 1000 : 1;
        return Optional.ofNullable(
                switch (type.catalogName()) {
                    case "date" ->
                        ConnectType.of("int32", (json, text) -> writeDate(json, (LocalDate) type.parse(text)))
                                .named(TIME + "Date");
                    case "time" ->
                        ConnectType.of(millis ? "int32" : "int64", (json, text) -> {
                                    json.writeNumber(micros((LocalTime) type.parse(text)) / unit);
                                    return true;
                                })
                                .named(TIME + (millis ? "Time" : "MicroTime"));
                    case "timestamp" ->
                        ConnectType.of(
                                        "int64",
                                        (json, text) -> writeTimestamp(json, (LocalDateTime) type.parse(text), unit))
                                .named(TIME + (millis ? "Timestamp" : "MicroTimestamp"));
                    case "timestamptz" -> zonedTimestamp(type);
                    case "timetz" ->
                        ConnectType.of("string", (json, text) -> writeZonedTime(json, (OffsetTime) type.parse(text)))
                                .named(TIME + "ZonedTime");
                    case "interval" ->
                        ConnectType.of("int64", DebeziumTimes::writeInterval).named(TIME + "MicroDuration");
                    default -> null;
                });
    }

    /** Returns the type for {@code timestamptz}, whose text has as many fractional digits as the column's precision. */
    private static ConnectType zonedTimestamp(ColumnType type) {
        int digits = type.modifier() < 0 ? 6 : type.modifier();
        String fraction = digits == 0 ? "" : "." + "S".repeat(digits);
        DateTimeFormatter format = DateTimeFormatter.ofPattern("uuuu-MM-dd'T'HH:mm:ss" + fraction + "X", Locale.ROOT);
        return ConnectType.of("string", (json, text) -> {
                    json.writeString(
                            text.endsWith("infinity") ? text : format.format((OffsetDateTime) type.parse(text)));
                    return true;
                })
                .named(TIME + "ZonedTimestamp");
    }

    private static boolean writeDate(JsonGenerator json, LocalDate date) throws IOException {
        long days = date.toEpochDay();
        json.writeNumber(Math.max(Integer.MIN_VALUE, Math.min(Integer.MAX_VALUE, days)));
        return days == (int) days;
    }

    private static long micros(LocalTime time) {
        return time.equals(LocalTime.MAX) ? DAY_MICROS : time.toNanoOfDay() / 1000;
    }

    private static boolean writeTimestamp(JsonGenerator json, LocalDateTime time, long unit) throws IOException {
        if (time.equals(LocalDateTime.MAX) || time.equals(LocalDateTime.MIN)) {
            json.writeNumber((time.equals(LocalDateTime.MAX) ? INFINITE_TIMESTAMP : INFINITE_PAST) / unit);
            return true;
        }
        return writeIfItFits(
                json,
                multiply(time.toLocalDate().toEpochDay(), DAY_MICROS / unit)
                        .add(BigInteger.valueOf(micros(time.toLocalTime()) / unit)));
    }

    private static boolean writeZonedTime(JsonGenerator json, OffsetTime time) throws IOException {
        boolean endOfDay = time.toLocalTime().equals(LocalTime.MAX);
        json.writeString(DateTimeFormatter.ISO_OFFSET_TIME.format(
                (endOfDay ? time.plusNanos(1) : time).withOffsetSameInstant(ZoneOffset.UTC)));
        return !endOfDay && time.getOffset().equals(ZoneOffset.UTC);
    }

    private static boolean writeInterval(JsonGenerator json, String text) throws IOException {
        Matcher parts = INTERVAL.matcher(text);
        if (!parts.matches()) {
            json.writeNull();
            return false;
        }
        long months = 12 * number(parts.group(1)) + number(parts.group(2));
        long days = number(parts.group(3));
        BigInteger clock = parts.group(5) == null
                ? BigInteger.ZERO
                : multiply(number(parts.group(5)) * 60 + number(parts.group(6)), 60_000_000)
                        .add(new BigDecimal(parts.group(7)).movePointRight(6).toBigInteger());
        BigInteger total = multiply(months, MONTH_MICROS)
                .add(multiply(days, DAY_MICROS))
                .add("-".equals(parts.group(4)) ? clock.negate() : clock);
        return writeIfItFits(json, total) && months == 0 && days == 0;
    }

    private static boolean writeIfItFits(JsonGenerator json, BigInteger value) throws IOException {
        boolean fits = value.bitLength() < Long.SIZE;
        json.writeNumber(fits ? value : null);
        return fits;
    }

    private static BigInteger multiply(long count, long size) {
        return BigInteger.valueOf(count).multiply(BigInteger.valueOf(size));
    }

    private static long number(@Nullable String digits) {
        return digits == null ? 0 : Long.parseLong(digits);
    }
}
