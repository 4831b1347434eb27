package org.pgtandem.output;

import java.util.List;

/**
 * A streamed table's name and columns on one side of a DDL command. Only the library implements this interface, and later
 * releases may add methods.
 */
public interface TableStructure {
    /** A column. Only the library implements this interface, and later releases may add methods. */
    interface Column {
        /** Returns the column's {@linkplain ColumnDefinition#id id}. */
        int id();

        String name();

        /** Returns the type as it is written in SQL, which is {@code text} if the column is masked by a hash or a constant. */
        String type();

        boolean isGenerated();

        boolean isMasked();
    }

    String schema();

    String name();

    /** Returns the columns that the table's rows have in the stream, as in {@link TableDefinition#columns}. */
    List<Column> columns();

    /** Returns the names of the columns that identify a row. The list is empty if only the whole row does. */
    List<String> key();
}
