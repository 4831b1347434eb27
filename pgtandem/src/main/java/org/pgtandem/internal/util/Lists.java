package org.pgtandem.internal.util;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;

/** Splits lists into chunks, and abbreviates them for messages. */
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

    /** Joins the first 20 items with commas, and adds the number of the rest. */
    public static String some(Collection<?> items) {
        return some(items, ", ", " ");
    }

    /** Like {@link #some(Collection)}, with one item on each line. */
    public static String lines(Collection<?> items) {
        return some(items, "\n", "\n");
    }

    private static String some(Collection<?> items, String separator, String beforeRest) {
        String named = items.stream().limit(MOST_NAMED).map(String::valueOf).collect(joining(separator));
        return items.size() > MOST_NAMED ? named + beforeRest + "and " + (items.size() - MOST_NAMED) + " more" : named;
    }
}
