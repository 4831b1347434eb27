package org.pgtandem.internal.util;

import java.util.List;
import java.util.Locale;

/** Formats byte counts for messages, as in "1.5 MB". */
public final class ByteCounts {
    private static final List<String> UNITS = List.of("kB", "MB", "GB", "TB");

    private ByteCounts() {}

    public static String format(long bytes) {
        double amount = bytes / 1024.0;
        int unit = 0;
        while (amount >= 1024 && unit < UNITS.size() - 1) {
            amount /= 1024;
            unit++;
        }
        return String.format(Locale.ROOT, amount < 10 ? "%.1f %s" : "%.0f %s", amount, UNITS.get(unit));
    }
}
