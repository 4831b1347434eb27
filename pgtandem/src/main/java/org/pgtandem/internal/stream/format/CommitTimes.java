package org.pgtandem.internal.stream.format;

import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;

/** Formats commit times. A {@code DateTimeFormatter} would cost more than the rest of a small transaction. */
final class CommitTimes {
    private static final byte[] ISO_PATTERN = "0000-00-00T00:00:00.000000Z".getBytes(StandardCharsets.ISO_8859_1);

    private CommitTimes() {}

    /** Returns a text of fixed width, such as {@code 2026-12-25T08:12:28.371000Z}, which sorts in order of time. */
    static String iso(Instant time) {
        LocalDateTime utc = LocalDateTime.ofEpochSecond(time.getEpochSecond(), 0, ZoneOffset.UTC);
        byte[] text = ISO_PATTERN.clone();
        fill(text, 4, utc.getYear());
        fill(text, 7, utc.getMonthValue());
        fill(text, 10, utc.getDayOfMonth());
        fill(text, 13, utc.getHour());
        fill(text, 16, utc.getMinute());
        fill(text, 19, utc.getSecond());
        fill(text, 26, time.getNano() / 1000);
        return new String(text, StandardCharsets.ISO_8859_1);
    }

    /** Returns the time as the server prints it in UTC, such as {@code 2026-12-25 08:12:28.371+00}. */
    static String postgres(Instant time) {
        return iso(time).replace('T', ' ').replaceFirst("\\.?0*Z", "+00");
    }

    private static void fill(byte[] text, int end, int number) {
        int index = end;
        for (int rest = number; rest > 0; rest /= 10) {
            text[--index] = (byte) ('0' + rest % 10);
        }
    }
}
