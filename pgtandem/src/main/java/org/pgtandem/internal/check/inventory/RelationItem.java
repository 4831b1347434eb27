package org.pgtandem.internal.check.inventory;

import java.util.List;
import org.pgtandem.internal.pg.catalog.TableName;

/**
 * A table, view or sequence, with what the inventory needs to know about it beyond its name.
 *
 * @param kind {@code pg_class.relkind}
 * @param parents the OIDs of the tables that it inherits from or is a partition of
 */
record RelationItem(InventoryItem item, TableName name, char kind, boolean partition, List<Long> parents) {
    long oid() {
        return item.address().oid();
    }

    boolean isTable() {
        return kind == 'r' || kind == 'p';
    }
}
