package org.pgtandem.internal.util;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;

/** Splits lists into chunks, and abbreviates them for messages. */
public final class Lists {
    private static final int MAX_SHOWN = 20;

    private Lists() {}

    public static <T> List<List<T>> split(List<T> all, int size) {
        List<List<T>> chunks = new ArrayList<>();
        for (int start = 0; start < all.size(); start += size) {
            chunks.add(all.subList(start, Math.min(all.size(), start + size)));
        }
        return chunks;
    }

    /** Joins the first 20 items with commas, and adds the number of the rest. */
    public static String abbreviate(Collection<?> items) {
        return abbreviate(items, ", ", " ");
    }

    /** Like {@link #abbreviate(Collection)}, with one item on each line. */
    public static String abbreviateAsLines(Collection<?> items) {
        return abbreviate(items, "\n", "\n");
    }

    private static String abbreviate(Collection<?> items, String separator, String beforeRest) {
        String shown = items.stream().limit(MAX_SHOWN).map(String::valueOf).collect(joining(separator));
        return items.size() > MAX_SHOWN ? shown + beforeRest + "and " + (items.size() - MAX_SHOWN) + " more" : shown;
    }
}
