package org.pgtandem.output;

/** A column of a streamed table. Only the library implements this interface, and later releases may add methods. */
public interface ColumnDefinition {
    /**
     * Returns the column's id within its table, which is its {@code attnum} on the source. A column keeps its id when it is
     * renamed or gets another type, and no other column ever gets that id. Without event triggers, the ids in a
     * {@linkplain Change#isSuperseded superseded} change may be wrong; those of the snapshot that follows are right.
     */
    int id();

    String name();

    /** Returns the column's type, which is {@code text} if the column is masked by a hash or a constant. */
    ColumnType type();

    /** Returns whether this is a generated column, which no statement can set. */
    boolean isGenerated();

    /** Returns whether the column is GENERATED ALWAYS AS IDENTITY, so that no UPDATE can give it a value. */
    boolean isAlwaysIdentity();

    boolean isMasked();
}
