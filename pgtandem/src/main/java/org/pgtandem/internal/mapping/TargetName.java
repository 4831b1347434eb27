package org.pgtandem.internal.mapping;

import org.pgtandem.internal.pg.catalog.TableName;

/**
 * What a relation is called on the target, or in a stream's output. It is not a {@link TableName}, so that a name from the
 * source cannot be passed in its place. It comes from {@link Mapping#targetName}, or is read from the target.
 */
public record TargetName(String schema, String name) {
    public String sql() {
        return inCatalog().sql();
    }

    /** The name as the target's catalog has it, for comparing with what was read from there. */
    public TableName inCatalog() {
        return new TableName(schema, name);
    }

    @Override
    public String toString() {
        return inCatalog().toString();
    }
}
