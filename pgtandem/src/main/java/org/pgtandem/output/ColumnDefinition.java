package org.pgtandem.output;

/** A column of a streamed table. Only the library implements this interface, and later releases may add methods. */
public interface ColumnDefinition {
    String name();

    /** Returns the column's type, which is {@code text} if the column is masked by a hash or a constant. */
    ColumnType type();

    /** Returns whether this is a generated column, which no statement can set. */
    boolean isGenerated();

    /** Returns whether the column is GENERATED ALWAYS AS IDENTITY, so that no UPDATE can give it a value. */
    boolean isAlwaysIdentity();

    boolean isMasked();
}
