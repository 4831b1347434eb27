package org.pgtandem.apply;

import org.pgtandem.catalog.TableName;

/** A table's definition changed after its copy's snapshot, so the copy must start again. */
public final class StaleCopy extends RuntimeException {
    private static final long serialVersionUID = 1;

    StaleCopy(TableName table) {
        super("the definition of " + table + " changed during its copy");
    }
}
