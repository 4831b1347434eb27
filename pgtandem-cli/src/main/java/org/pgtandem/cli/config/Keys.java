package org.pgtandem.cli.config;

import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;

/** Matches the keys of the configuration file, ignoring case and the difference between hyphens and underscores. */
final class Keys {
    private static final int LONGEST_COMPARED = 100;

    private Keys() {}

    static String normalize(String key) {
        return key.toLowerCase(Locale.ROOT).replace('_', '-');
    }

    /** Returns a hint that names the known key with the smallest edit distance. */
    static String suggest(String key, List<String> known) {
        String typed = normalize(key.substring(0, Math.min(key.length(), LONGEST_COMPARED)));
        String nearest = Collections.min(known, Comparator.comparingInt(each -> editDistance(each, typed)));
        return "The nearest known key is \"" + nearest + "\".";
    }

    private static int editDistance(String first, String second) {
        int[] row = new int[second.length() + 1];
        Arrays.setAll(row, column -> column);
        for (int line = 1; line <= first.length(); line++) {
            int[] above = row.clone();
            row[0] = line;
            for (int column = 1; column < row.length; column++) {
                int replace = first.charAt(line - 1) == second.charAt(column - 1) ? 0 : 1;
                row[column] = Math.min(above[column - 1] + replace, Math.min(above[column], row[column - 1]) + 1);
            }
        }
        return row[second.length()];
    }
}
