package org.pgtandem.internal.util;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;

/** Lists in pieces, and lists in messages. */
public final class Lists {
    private static final int MOST_NAMED = 20;

    private Lists() {}

    public static <T> List<List<T>> split(List<T> all, int size) {
        List<List<T>> pieces = new ArrayList<>();
        for (int start = 0; start < all.size(); start += size) {
            pieces.add(all.subList(start, Math.min(all.size(), start + size)));
        }
        return pieces;
    }

    /** Names the first few, and counts the rest. */
    public static String some(Collection<?> items) {
        return some(items, ", ", " ");
    }

    /** The same with a line for each. */
    public static String lines(Collection<?> items) {
        return some(items, "\n", "\n");
    }

    private static String some(Collection<?> items, String separator, String beforeRest) {
        String named = items.stream().limit(MOST_NAMED).map(String::valueOf).collect(joining(separator));
        return items.size() > MOST_NAMED ? named + beforeRest + "and " + (items.size() - MOST_NAMED) + " more" : named;
    }
}
