package org.pgtandem.internal.subscription.sync;

import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.ServerInstanceId;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.PlannerCalls;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableLocks;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.source.Marker;
import org.pgtandem.internal.target.compare.HashedRows;
import org.pgtandem.internal.target.store.StoredTable;

/**
 * Checks whether an unlogged table has the same rows on the source and the target.
 *
 * <p>The values are hashed only if either side's fingerprint has changed since the two were last found equal. A
 * fingerprint covers each row's ctid and xmin, so any committed write changes it, and computing it reads no column
 * values. The statistics views would be even cheaper, but they lag and can be reset. Transaction ids are meaningless on
 * another server, so the fingerprint includes the server's {@link ServerInstanceId}.
 */
final class UnloggedComparison {
    /** The difference of two ages gives xmin as a number, and is much faster than a cast through text. */
    private static final String ROW_VERSIONS = """
            SELECT count(*) || ':' || coalesce(sum(hashtidextended(
                ctid, (((SELECT age('3'::xid))::int8 - age(xmin)) & 4294967295) | (tableoid::int8 << 32))), 0)
            """;

    private static final String THIS_TABLE = " WHERE subscription = ? AND source_oid = ?::oid";

    private final String id;
    private final BothSides<PgConnection> sides;
    private final StoredTable stored;
    private final String condition;

    UnloggedComparison(String id, CopyWorker worker, StoredTable stored) {
        this.id = id;
        this.sides = new BothSides<>(worker.source(), worker.target());
        this.stored = stored;
        this.condition = stored.mapping().condition();
    }

    /**
     * Returns whether the rows are equal, and false also if the table's definition has changed. After a failure, the
     * caller must reset the worker.
     */
    boolean isEqual() {
        // Lock before the snapshot is taken, because a truncated table appears empty to an older snapshot.
        BothSides<Optional<Table>> tables = BothSides.queryBoth(sides, connection -> {
            boolean onSource = connection.side() == Side.SOURCE;
            String name = onSource ? stored.name().sql() : stored.targetName().sql();
            connection.execute(Snapshot.BEGIN + TableLocks.statement(List.of("ONLY " + name)));
            return onSource
                    ? Tables.read(connection, stored.oid())
                    : TargetTables.find(connection, stored.targetName());
        });
        Optional<String> fingerprint = tables.source()
                .filter(table ->
                        stored.mapping().isCurrentFor(table, sides.source().major()))
                .flatMap(from -> tables.target().flatMap(to -> fingerprintIfEqual(new BothSides<>(from, to))));
        sides.source().execute("COMMIT");
        sides.target().execute("COMMIT");
        fingerprint.filter(found -> !isRemembered(found)).ifPresent(this::remember);
        return fingerprint.isPresent();
    }

    private Optional<String> fingerprintIfEqual(BothSides<Table> tables) {
        BothSides<String> versions =
                BothSides.queryBoth(sides, connection -> rowVersions(connection, tables.on(connection.side())));
        String fingerprint = String.join(
                " ",
                versions.source(),
                versions.target(),
                stored.layout().signature(),
                stored.layout().lineage());
        return isRemembered(fingerprint) || haveEqualValues(tables) ? Optional.of(fingerprint) : Optional.empty();
    }

    private String rowVersions(PgConnection connection, Table table) {
        PlannerCalls.requireSafeToQuery(connection, table);
        String query = ROW_VERSIONS + " FROM " + table.fromItem() + " WHERE "
                + (connection.side() == Side.SOURCE ? condition : "true");
        return ServerInstanceId.of(connection) + ":"
                + connection.queryUnprepared(query, row -> row.text(1)).get(0);
    }

    private boolean haveEqualValues(BothSides<Table> tables) {
        HashedRows rows = new HashedRows(tables, stored.mapping(), condition);
        BothSides<HashedRows.Sum> sums = BothSides.queryBoth(sides, connection -> rows.sum(connection, "true"));
        return sums.source().equals(sums.target());
    }

    private boolean isRemembered(String fingerprint) {
        return sides.target()
                .queryBoolean(
                        "SELECT equal_fingerprint = ? FROM pgtandem.tables" + THIS_TABLE,
                        fingerprint,
                        id,
                        stored.oid());
    }

    private void remember(String fingerprint) {
        // The marker makes the source flush its WAL. Until then, the source could reuse the same transaction ids after
        // a crash.
        Marker.write(sides.source());
        sides.target()
                .update("UPDATE pgtandem.tables SET equal_fingerprint = ?" + THIS_TABLE, fingerprint, id, stored.oid());
    }
}
