package org.pgtandem.cli.terminal;

import java.time.Duration;
import java.util.List;
import java.util.Locale;

/** Formats counts, sizes and durations for display, the same way in every locale. */
public final class Units {
    private static final List<String> BYTE_UNITS = List.of("B", "kB", "MB", "GB", "TB");

    private Units() {}

    public static String count(long count) {
        return String.format(Locale.ROOT, "%,d", count);
    }

    /** Returns a count with its noun, such as {@code 1 table} or {@code 1,200 tables}. */
    public static String count(long count, String noun) {
        return count(count) + " " + noun + (count == 1 ? "" : "s");
    }

    public static String bytes(long bytes) {
        double amount = (double) bytes;
        int unit = 0;
        for (; amount >= 1024 && unit < BYTE_UNITS.size() - 1; unit++) {
            amount /= 1024;
        }
        return String.format(Locale.ROOT, unit == 0 ? "%.0f %s" : "%.1f %s", amount, BYTE_UNITS.get(unit));
    }

    public static String duration(Duration duration) {
        if (duration.toHours() > 0) {
            return String.format(Locale.ROOT, "%dh%02dm", duration.toHours(), duration.toMinutesPart());
        }
        if (duration.toMinutes() > 0) {
            return String.format(Locale.ROOT, "%dm%02ds", duration.toMinutes(), duration.toSecondsPart());
        }
        return duration.toSeconds() >= 10
                ? duration.toSeconds() + "s"
                : String.format(Locale.ROOT, "%.1fs", (double) duration.toMillis() / 1000);
    }

    /** Rounds down, so that 100% means finished. */
    public static String percent(double fraction) {
        return (int) (fraction * 100) + "%";
    }
}
