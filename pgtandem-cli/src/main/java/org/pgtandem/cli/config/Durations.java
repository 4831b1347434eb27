package org.pgtandem.cli.config;

import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.pgtandem.model.PgtandemException;

/** Reads durations such as {@code 90s} or {@code 1h30m}. A number alone is seconds. */
public final class Durations {
    private static final String NUMBER = "\\d+(?:\\.\\d+)?";
    private static final Pattern PART = Pattern.compile("\\G(" + NUMBER + ") *([a-z]+) *");
    private static final Map<String, Long> MILLISECONDS =
            Map.of("ms", 1L, "s", 1_000L, "m", 60_000L, "min", 60_000L, "h", 3_600_000L, "d", 86_400_000L);
    // Longer durations are capped at 100 years, so that a deadline in nanoseconds still fits in a long.
    private static final Duration LONGEST = Duration.ofDays(36_500);

    private Durations() {}

    /**
     * Parses a duration.
     *
     * @param flag the flag to name in an error message
     */
    public static Duration parse(String flag, String text) {
        String written = text.strip().toLowerCase(Locale.ROOT);
        String duration = written.matches(NUMBER) ? written + "s" : written;
        double milliseconds = 0;
        int end = 0;
        for (Matcher part = PART.matcher(duration); part.find(); end = part.end()) {
            Long unit = MILLISECONDS.get(part.group(2));
            if (unit == null) {
                break;
            }
            milliseconds += Double.parseDouble(part.group(1)) * unit.doubleValue();
        }
        if (end == 0 || end < duration.length()) {
            throw PgtandemException.refused(flag + " must be a duration, such as 500ms, 90s or 1h30m", null, null);
        }
        return Duration.ofMillis(Math.min(Math.round(milliseconds), LONGEST.toMillis()));
    }
}
