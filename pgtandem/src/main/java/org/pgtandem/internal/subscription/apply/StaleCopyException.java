package org.pgtandem.internal.subscription.apply;

import org.pgtandem.internal.pg.catalog.TableName;

/**
 * Thrown when a buffered change cannot be applied to a table's copy, for example because the table's definition has
 * changed. The copy must then start again.
 */
public final class StaleCopyException extends RuntimeException {
    private static final long serialVersionUID = 1;

    StaleCopyException(TableName table) {
        super("table " + table + " changed during its copy in a way that the stream does not replicate");
    }
}
