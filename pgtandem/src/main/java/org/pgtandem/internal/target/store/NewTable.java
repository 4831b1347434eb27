package org.pgtandem.internal.target.store;

import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.source.TableSizes;

/** The facts about a source table that are stored when the table enters the subscription. */
public record NewTable(Table table, TableMapping mapping, TableSizes.Size size) {
    long oid() {
        return table.oid();
    }
}
