package org.pgtandem.internal.pg;

import static java.util.Objects.requireNonNull;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** The values of one row by column index, counting from 1. The row need not come from a query result. */
public interface Fields {
    @Nullable
    String textOrNull(int column);

    default String text(int column) {
        return requireNonNull(textOrNull(column));
    }

    /** Returns the value as an integer, or zero for NULL. */
    long number(int column);

    /** Returns the value as a boolean, or false for NULL. */
    boolean flag(int column);

    /** Returns the elements of an array of any type as text, or an empty list for NULL. */
    List<String> textArray(int column);

    default List<Long> numberArray(int column) {
        return textArray(column).stream().map(Long::valueOf).toList();
    }
}
