package org.pgtandem.output;

import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A table at one point of the stream. Changes share one instance until it may have changed, so what is derived from it
 * can be cached by identity. Only the library implements this, and later releases may add methods.
 */
public interface TableDefinition {
    String schema();

    String name();

    /** Schema and name, quoted for SQL. */
    default String sqlName() {
        return Quoting.identifier(schema()) + "." + Quoting.identifier(name());
    }

    /** Generated columns are among them only if they are stored, and the source is of version 18 or later. */
    List<ColumnDefinition> columns();

    /** The places of the primary key's columns, in the key's order; empty if there is none. */
    List<Integer> primaryKey();

    /** The places of the columns that {@link Change#before} holds, in the table's order. */
    List<Integer> identity();

    /** As {@link #identity}, but in the order of its index, if it is one. */
    List<Integer> identityInIndexOrder();

    /** Whether the identity is the whole row. */
    boolean hasFullIdentity();

    /** How {@code money} is written in its values. Present if a column is of that type, or of one that may contain it. */
    Optional<MoneyFormat> moneyFormat();

    /**
     * The source database's settings, such as {@code timezone}, under which a copy must compute the table's generated columns,
     * constraints and index expressions. Empty if it has none of those. They do not affect the text of its values.
     */
    Map<String, String> settings();
}
