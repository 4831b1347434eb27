package org.pgtandem.internal.fence;

import java.util.function.Supplier;

/**
 * A table that stores rows and is fenced as part of a selection.
 *
 * @param filter the condition for the rows to fence, as the user gave it; empty for the whole table
 * @param published the same condition as the stream evaluates it, with the current column names
 */
public record SelectedTable(long oid, String filter, Supplier<String> published) {
    public static SelectedTable whole(long oid) {
        return new SelectedTable(oid, "", () -> "");
    }
}
