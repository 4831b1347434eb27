package org.pgtandem.internal.target.write;

import java.util.OptionalLong;

/** A batch cannot be written. The owner of the target's transaction must roll it back, and decides what follows. */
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

    /** The table's OID on the source, if the source is to win and only a new copy can make it so. */
    public OptionalLong tableToCopy() {
        return tableToCopy;
    }
}
