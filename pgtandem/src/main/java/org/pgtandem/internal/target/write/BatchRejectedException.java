package org.pgtandem.internal.target.write;

import java.util.OptionalLong;

/**
 * Thrown when a batch cannot be written. The owner of the target transaction must roll it back, and decides what
 * happens next.
 */
public final class BatchRejectedException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final transient ConflictDetail conflict;
    private final transient OptionalLong tableToCopy;

    BatchRejectedException(ConflictDetail conflict) {
        this(conflict, OptionalLong.empty());
    }

    BatchRejectedException(ConflictDetail conflict, OptionalLong tableToCopy) {
        super(conflict.action() + " to table " + conflict.table() + ": " + conflict.cause(), null, false, false);
        this.conflict = conflict;
        this.tableToCopy = tableToCopy;
    }

    public ConflictDetail conflict() {
        return conflict;
    }

    /**
     * Returns the table's source OID if the conflict is to be resolved in the source's favour, and only a new copy of
     * the table can do that.
     */
    public OptionalLong tableToCopy() {
        return tableToCopy;
    }
}
