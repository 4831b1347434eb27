package org.pgtandem.internal.target.store;

import java.util.Collection;
import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.TableName;

/**
 * Stores the known differences in the rows of replicated tables. Each entry has its table's source OID as its version,
 * so that it can still be found after the table is renamed.
 */
public final class RowDifferences {
    private static final String DELETE =
            "DELETE FROM pgtandem.differences WHERE subscription = ? AND kind = 'ROWS' AND ";

    private final PgConnection target;
    private final String id;

    RowDifferences(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    public static DifferenceStore.Entry entry(long oid, TableName name, String description, String remedy) {
        return new DifferenceStore.Entry(
                DifferenceStore.Kind.ROWS, DifferenceStore.rowsOf(name), description, remedy, String.valueOf(oid));
    }

    /** Records the differences. Each replaces any entry that its table has under an earlier name. */
    public void record(List<DifferenceStore.Entry> entries) {
        target.atomically(() -> {
            new DifferenceStore(target, id).record(entries);
            target.update(
                    DELETE
                            + "version = ANY (?::text[]) AND (version, name) NOT IN (SELECT * FROM unnest(?::text[], ?::text[]))",
                    id,
                    entries.stream().map(DifferenceStore.Entry::version).toList(),
                    entries.stream().map(DifferenceStore.Entry::version).toList(),
                    entries.stream().map(DifferenceStore.Entry::name).toList());
        });
    }

    /** Deletes the differences of tables that were found equal, or have been copied again. */
    public void clear(Collection<Long> oids) {
        target.update(DELETE + "version = ANY (?::oid[]::text[])", id, oids);
    }

    /** Deletes the differences of tables that were dropped or removed from the subscription. */
    public void clearFormerTables() {
        target.update(
                DELETE
                        + "version NOT IN (SELECT source_oid::text FROM pgtandem.tables WHERE subscription = ? AND standing <> 'LEAVING')",
                id,
                id);
    }
}
