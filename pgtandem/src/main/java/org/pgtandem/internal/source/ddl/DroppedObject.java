package org.pgtandem.internal.source.ddl;

import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.catalog.ObjectTypes;

/**
 * An object that a command dropped.
 *
 * @param type such as "table" or "trigger"
 * @param identity the object's qualified name in SQL
 * @param relation its OID if it is a relation, or 0
 * @param original whether the statement named it
 * @param partOf the OID of the table that it belonged to, if that table is known and still exists, or 0
 * @param oid its OID in its own catalog
 */
public record DroppedObject(
        String type, String identity, String name, long relation, boolean original, long partOf, long oid) {
    static DroppedObject of(LogRecord record) {
        return new DroppedObject(
                record.text(1),
                Objects.toString(record.textOrNull(2), ""),
                Objects.toString(record.textOrNull(3), ""),
                record.number(4),
                record.flag(5),
                record.number(6),
                record.number(7));
    }

    public boolean isIndex() {
        return type.equals("index");
    }

    /** Whether the object is a kind of relation that a selection can exclude. */
    public boolean isSelectable() {
        return Set.of("table", "view", "materialized view", "sequence", "foreign table")
                .contains(type);
    }

    /**
     * Returns a statement that drops just this object and its dependents. Empty for the kinds of object that cannot be
     * dropped by their identity.
     */
    public Optional<String> statement() {
        return type().matches("default acl|user mapping|large object")
                ? Optional.empty()
                : Optional.of("DROP " + ObjectTypes.keyword(type()) + " IF EXISTS " + identity() + " CASCADE;");
    }
}
