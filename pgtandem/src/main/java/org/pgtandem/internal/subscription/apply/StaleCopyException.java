package org.pgtandem.internal.subscription.apply;

import org.pgtandem.internal.pg.catalog.TableName;

/** A kept change cannot be applied to a table's copy, as after a change of its definition, so the copy must start again. */
public final class StaleCopyException extends RuntimeException {
    private static final long serialVersionUID = 1;

    StaleCopyException(TableName table) {
        super("table " + table + " changed during its copy in a way that the stream does not carry");
    }
}
