package org.pgtandem.internal.target.write;

import org.pgtandem.internal.pg.catalog.Table;

/** A statement that changes one table, whose text is made only once the name by which to reach the table is known. */
public interface TableStatement {
    /** @param table the table, under its own name or that of a view that stands for it */
    String sqlFor(Table table);
}
