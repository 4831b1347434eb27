package org.pgtandem.internal.target.store;

import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;

/**
 * Records the tables whose generated columns have been compared with the source's, and in which no row has changed
 * since. A new run need not read those tables again. The results of the comparison are in the {@link DifferenceStore}.
 */
public final class ComparedStore {
    private final PgConnection target;
    private final String id;

    ComparedStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /**
     * Returns a string that changes whenever the table is copied again, added again or renamed, or its columns are
     * altered.
     */
    public static String versionOf(StoredTable table) {
        return table.attempt() + " " + table.publicationRelOid() + " "
                + table.storage().columnVersions() + " " + table.name();
    }

    /** Returns the {@link #versionOf version} that each table had when it was compared, by source OID. */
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

    /** Records that the table needs a new comparison. Call it in the transaction that changes the table's rows. */
    public void forget(long oid) {
        target.update(
                "UPDATE pgtandem.tables SET compared = NULL WHERE subscription = ? AND source_oid = ?::oid AND compared IS NOT NULL",
                id,
                oid);
    }
}
