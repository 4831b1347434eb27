package org.pgtandem.output;

import org.jspecify.annotations.Nullable;

/**
 * A row's values, addressed by their indexes in {@link TableDefinition#columns}. Only the library implements this
 * interface, and later releases may add methods.
 */
public interface Values {
    /** What the source sent for a column. */
    enum State {
        PRESENT,
        NULL,
        /** The source did not send the value, because it is a TOAST value that the update left unchanged. */
        UNCHANGED,
        /** The source did not send the value, because this is an old key and the column is not part of the key. */
        NOT_SENT
    }

    State state(int column);

    /** Returns whether the source sent the value, that is, whether its state is {@code PRESENT} or {@code NULL}. */
    default boolean isKnown(int column) {
        State state = state(column);
        return state == State.PRESENT || state == State.NULL;
    }

    /**
     * Returns a value in PostgreSQL's text format, which is always exact, or null for SQL NULL. Times are in UTC and
     * ISO style, and money is written as {@link TableDefinition#moneyFormat} describes.
     *
     * @throws IllegalStateException if the value is not {@linkplain #isKnown known}, so that it cannot be mistaken for
     *     NULL
     */
    @Nullable
    String text(int column);

    /**
     * Returns the text of the named column, as {@link #text(int)} does.
     *
     * @throws IllegalArgumentException if the table has no such column
     */
    @Nullable
    String text(String column);

    /** Returns the UTF-8 text of a value whose state is {@code PRESENT}, in a new array that the caller may change. */
    byte[] utf8(int column);

    /**
     * Returns a value as {@link ColumnType#parse} converts it. NULL and unknown values are handled as in
     * {@link #text(int)}.
     */
    @Nullable
    Object value(int column);

    /** Returns the value of the named column, as {@link #value(int)} does. */
    @Nullable
    Object value(String column);
}
