package org.pgtandem.internal.target.write;

import org.pgtandem.internal.pg.catalog.Table;

/**
 * A statement that changes one table. Its text is built late, because the statement may have to name a view in place of
 * the table.
 */
public interface TableStatement {
    /**
     * Returns the statement's text.
     *
     * @param table the table, under its own name or under the name of the view that replaces it
     */
    String sqlFor(Table table);
}
