package org.pgtandem.output;

import org.jspecify.annotations.Nullable;

/**
 * A row's values, by their places in {@link TableDefinition#columns}. Only the library implements this, and later
 * releases may add methods.
 */
public interface Values {
    /** What the source sent for a column. */
    enum State {
        PRESENT,
        NULL,
        /** A large (TOAST) value that an update left as it was, and so did not send. */
        UNCHANGED,
        /** In an old key: the column is no part of it. */
        NOT_SENT
    }

    State state(int column);

    /** Whether the value is known: present, or NULL. */
    default boolean isKnown(int column) {
        State state = state(column);
        return state == State.PRESENT || state == State.NULL;
    }

    /**
     * The server's own text for a value, which is always exact; null for NULL. Times are in UTC and ISO style, and
     * money is as {@link TableDefinition#moneyFormat} says.
     *
     * @throws IllegalStateException if it is not {@linkplain #isKnown known}, so that it is never taken for NULL
     */
    @Nullable
    String text(int column);

    /** The same by name. Throws {@link IllegalArgumentException} if the table has no such column. */
    @Nullable
    String text(String column);

    /** The text of a value that is present, in UTF-8, in an array of the caller's own. */
    byte[] utf8(int column);

    /** The value as {@link ColumnType#parse} gives it; otherwise like {@link #text(int)}. */
    @Nullable
    Object value(int column);

    /** The same by name. */
    @Nullable
    Object value(String column);
}
