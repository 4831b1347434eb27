package org.pgtandem.internal.mapping;

import org.pgtandem.internal.pg.catalog.TableName;

/**
 * A relation's name on the target, or in a stream's output. This is a separate type from {@link TableName}, so that a
 * source name cannot be passed by mistake. It comes from {@link Mapping#targetName}, or is read from the target.
 */
public record TargetName(String schema, String name) {
    public String sql() {
        return toTableName().sql();
    }

    /** Returns the name as a {@link TableName}, for comparing with names that were read from the target's catalog. */
    public TableName toTableName() {
        return new TableName(schema, name);
    }

    @Override
    public String toString() {
        return toTableName().toString();
    }
}
