package org.pgtandem.internal.target.store;

import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;

/**
 * The tables whose generated columns have been compared with the source's, with no row changed since. It spares a new run
 * from reading them again. What the comparison found is in the {@link DifferenceStore}.
 */
public final class ComparedStore {
    private final PgConnection target;
    private final String id;

    ComparedStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** Differs once the table has been copied, added or named anew, or its columns were altered. */
    public static String versionOf(StoredTable table) {
        return table.attempt() + " " + table.membership() + " "
                + table.storage().columnVersions() + " " + table.name();
    }

    /** The {@link #versionOf version} of each at its comparison, by its OID on the source. */
    public Map<Long, String> all() {
        return target
                .query(
                        "SELECT source_oid, compared FROM pgtandem.tables WHERE subscription = ? AND compared IS NOT NULL",
                        row -> Map.entry(row.number(1), row.text(2)),
                        id)
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    public void save(StoredTable table) {
        target.update(
                "UPDATE pgtandem.tables SET compared = ? WHERE subscription = ? AND source_oid = ?::oid",
                versionOf(table),
                id,
                table.oid());
    }

    /** Call in the transaction that changes the table's rows. */
    public void forget(long oid) {
        target.update(
                "UPDATE pgtandem.tables SET compared = NULL WHERE subscription = ? AND source_oid = ?::oid AND compared IS NOT NULL",
                id,
                oid);
    }
}
