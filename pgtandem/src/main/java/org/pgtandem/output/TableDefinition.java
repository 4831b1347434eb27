package org.pgtandem.output;

import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A table's definition at one point in the stream. Changes share one instance until the definition may have changed, so
 * data derived from it can be cached by object identity. Only the library implements this interface, and later releases
 * may add methods.
 */
public interface TableDefinition {
    /**
     * Returns the table's id, which is its OID on the source. A renamed table keeps its id, and a table that is dropped and
     * created again gets another.
     */
    long id();

    String schema();

    String name();

    /** Returns the schema-qualified name, quoted for SQL. */
    default String sqlName() {
        return Quoting.identifier(schema()) + "." + Quoting.identifier(name());
    }

    /**
     * Returns the columns. Generated columns are included only if they are stored and the source runs PostgreSQL 18 or
     * later.
     */
    List<ColumnDefinition> columns();

    /**
     * Returns the indexes in {@link #columns} of the primary key's columns, in key order. The list is empty if there is
     * no primary key.
     */
    List<Integer> primaryKey();

    /**
     * Returns the indexes in {@link #columns} of the replica identity's columns, in table order. {@link Change#before}
     * holds these columns.
     */
    List<Integer> identity();

    /** Returns the same columns as {@link #identity}, but in the order of the identity's index if it has one. */
    List<Integer> identityInIndexOrder();

    /** Returns whether the replica identity is the whole row. */
    boolean hasFullIdentity();

    /**
     * Returns how {@code money} is written in the table's values, if any column has that type or a type that may
     * contain it.
     */
    Optional<MoneyFormat> moneyFormat();

    /**
     * Returns the source database's settings, such as {@code timezone}, under which a copy of the table must evaluate
     * its generated columns, constraints and index expressions. The map is empty if the table has none of those. The
     * settings do not affect the text of the delivered values.
     */
    Map<String, String> settings();
}
