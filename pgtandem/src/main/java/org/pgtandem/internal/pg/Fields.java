package org.pgtandem.internal.pg;

import static java.util.Objects.requireNonNull;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** Values by their place, counting from 1: a row of a result, or one that came another way. */
public interface Fields {
    @Nullable
    String textOrNull(int column);

    default String text(int column) {
        return requireNonNull(textOrNull(column));
    }

    /** Zero for NULL. */
    long number(int column);

    /** False for NULL. */
    boolean flag(int column);

    /** The elements of an array of any type, as text; none for NULL. */
    List<String> texts(int column);

    default List<Long> numbers(int column) {
        return texts(column).stream().map(Long::valueOf).toList();
    }
}
