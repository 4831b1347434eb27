package org.pgtandem.internal.source;

import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds the published tables whose UPDATEs and DELETEs the source now refuses, and makes them writable again.
 *
 * <p>The event triggers prevent that state, except while an identity's index is being dropped CONCURRENTLY. Without the
 * triggers, it arises whenever a published table loses its key, and the server offers no way to prevent it.
 */
public final class ReplicaIdentityRepair {
    private static final Logger LOG = LoggerFactory.getLogger(ReplicaIdentityRepair.class);

    /** Selects each unwritable table, with a flag that is true if REPLICA IDENTITY FULL would not help. */
    private static final String UNWRITABLE = """
            SELECT c.oid, listed IS NOT NULL OR virtual
            FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid JOIN pg_class c ON c.oid = prrelid
                LEFT JOIN pg_index ON indrelid = c.oid AND indisvalid AND indimmediate
                    AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END,
                LATERAL (SELECT (indkey::int2[])[0:indnkeyatts - 1], %s, CASE WHEN indexrelid IS NULL THEN EXISTS (
                    SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v' AND NOT attisdropped) END
                ) facts (key, listed, condition, virtual)
            WHERE pubname = ? AND CASE WHEN key IS NULL THEN relreplident <> 'f' OR listed IS NOT NULL OR virtual
                ELSE NOT key <@ listed OR condition IS NOT NULL AND EXISTS (
                    SELECT FROM regexp_matches(condition, ':varattno (\\d+)', 'g') used WHERE used[1]::int2 <> ALL (key)) END
            """;

    private final PgConnection source;
    private final String id;
    private final String publication;
    private final RunOptions.Keyless keyless;
    private final String query;

    public ReplicaIdentityRepair(PgConnection source, String id, RunOptions.Keyless keyless) {
        this.source = source;
        this.id = id;
        this.publication = SourceSpec.objectNameOf(id);
        this.keyless = keyless;
        this.query = UNWRITABLE.formatted(
                source.major() >= 15 ? "prattrs::int2[], prqual::text" : "NULL::int2[], NULL::text");
    }

    /**
     * Sets REPLICA IDENTITY FULL on each unwritable table where that is possible and allowed, and otherwise removes the
     * table from the publication. A table that cannot be locked is left for the next call.
     */
    public void repair() {
        record Unwritable(long oid, boolean fullIsUseless) {}
        for (Unwritable found : source.query(query, row -> new Unwritable(row.number(1), row.flag(2)), publication)) {
            Tables.read(source, found.oid()).ifPresent(table -> {
                boolean setsFull = !found.fullIsUseless()
                        && !table.hasUsableIdentity()
                        && BriefLocks.longLockHolders(source, table).isEmpty()
                        && keyless == RunOptions.Keyless.FULL;
                if (!setsFull || !tryRepair(table, () -> new FullIdentities(source, id).setFullAndMark(table.oid()))) {
                    tryRepair(table, () -> unpublish(table));
                }
            });
        }
    }

    private boolean tryRepair(Table table, Runnable work) {
        return BriefLocks.tryChange(source, table.name(), () -> {
            // The session that held the lock may have repaired the table.
            if (source.queryLongs(query, publication).contains(table.oid())) {
                work.run();
            }
        });
    }

    /**
     * Removes a table from the publication, which waits for no reader or writer. The subscriber notices, and copies the
     * table again.
     */
    private void unpublish(Table table) {
        source.execute("ALTER PUBLICATION " + Sql.identifier(publication) + " DROP TABLE " + table.fromItem());
        LOG.warn("removed table {} from our publication, because the source refused its updates", table.name());
    }
}
