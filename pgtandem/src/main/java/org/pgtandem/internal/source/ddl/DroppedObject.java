package org.pgtandem.internal.source.ddl;

import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.catalog.ObjectTypes;

/**
 * An object that a command dropped.
 *
 * @param type such as "table" or "trigger"
 * @param identity as SQL names it
 * @param relation its OID if it is a relation, or 0
 * @param original whether the statement named it
 * @param partOf the table that it belonged to, if that is known and still there, or 0
 */
public record DroppedObject(String type, String identity, String name, long relation, boolean original, long partOf) {
    static DroppedObject of(LogRecord record) {
        return new DroppedObject(
                record.text(1),
                Objects.toString(record.textOrNull(2), ""),
                Objects.toString(record.textOrNull(3), ""),
                record.number(4),
                record.flag(5),
                record.number(6));
    }

    public boolean isIndex() {
        return type.equals("index");
    }

    /** Whether it is one of the relations that a selection can leave out. */
    public boolean isSelectable() {
        return Set.of("table", "view", "materialized view", "sequence", "foreign table")
                .contains(type);
    }

    /** What drops it alone, with its dependants. Empty for the kinds that are not dropped by their identity. */
    public Optional<String> statement() {
        return type().matches("default acl|user mapping|large object")
                ? Optional.empty()
                : Optional.of("DROP " + ObjectTypes.keyword(type()) + " IF EXISTS " + identity() + " CASCADE;");
    }
}
