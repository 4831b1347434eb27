package org.pgtandem.internal.fence;

import java.util.function.Supplier;

/**
 * A table that holds rows, and that the fence of a selection closes.
 *
 * @param filter the condition of the rows to close, as the user gave it; empty for the whole table
 * @param published the same as the stream evaluates it, with today's names of the columns
 */
public record SelectedTable(long oid, String filter, Supplier<String> published) {
    public static SelectedTable whole(long oid) {
        return new SelectedTable(oid, "", () -> "");
    }
}
