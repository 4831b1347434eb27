package org.pgtandem.copy;

import java.util.Optional;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.PlannerCalls;
import org.pgtandem.catalog.Snapshot;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.Tables;
import org.pgtandem.compare.HashedRows;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Incarnation;
import org.pgtandem.connect.Side;
import org.pgtandem.source.Marker;
import org.pgtandem.state.StoredTable;

/**
 * Tells whether an unlogged table has the same rows on both sides.
 *
 * <p>Values are hashed only if a side's fingerprint has changed since the two were last found equal. A fingerprint
 * covers each row's ctid and xmin, so any committed write changes it, and it reads no value. The statistics would be
 * cheaper still, but they lag and can be reset. Transaction ids mean nothing on another server, so the fingerprint
 * includes the server's {@link Incarnation}.
 */
final class UnloggedComparison {
    /** The difference of two ages gives xmin as a number, and is much faster than a cast through text. */
    private static final String ROW_VERSIONS = """
            SELECT count(*) || ':' || coalesce(sum(hashtidextended(
                ctid, (((SELECT age('3'::xid))::int8 - age(xmin)) & 4294967295) | (tableoid::int8 << 32))), 0)
            """;

    private static final String THIS_TABLE = " WHERE subscription = ? AND source_oid = ?::oid";

    private final Workplace workplace;
    private final Both<Database> sides;
    private final StoredTable stored;
    private final String condition;

    UnloggedComparison(Workplace workplace, Worker worker, StoredTable stored) {
        this.workplace = workplace;
        this.sides = new Both<>(worker.source(), worker.target());
        this.stored = stored;
        this.condition =
                stored.layout().filtersRows() ? stored.layout().filter().condition() : "true";
    }

    /** False also if the definition has changed. After a failure, the worker must be reset. */
    boolean isEqual() {
        // The lock comes first, since a truncated table reads as empty under an older snapshot.
        Both<Optional<Table>> tables = Both.ask(sides, database -> {
            database.execute(Snapshot.BEGIN + "LOCK TABLE ONLY " + stored.name().sql() + " IN ACCESS SHARE MODE");
            return Tables.named(database, stored.name());
        });
        Optional<String> fingerprint = tables.source()
                .filter(this::isAsStored)
                .flatMap(from -> tables.target().flatMap(to -> fingerprintIfEqual(new Both<>(from, to))));
        sides.source().execute("COMMIT");
        sides.target().execute("COMMIT");
        fingerprint.filter(found -> !isRemembered(found)).ifPresent(this::remember);
        return fingerprint.isPresent();
    }

    private boolean isAsStored(Table table) {
        return table.oid() == stored.oid()
                && Layout.of(table, sides.source().major(), stored.layout().filter())
                        .equals(stored.layout());
    }

    private Optional<String> fingerprintIfEqual(Both<Table> tables) {
        Both<String> versions = Both.ask(sides, database -> rowVersions(database, tables.on(database.side())));
        String fingerprint = String.join(
                " ",
                versions.source(),
                versions.target(),
                stored.layout().signature(),
                stored.layout().lineage());
        return isRemembered(fingerprint) || haveEqualValues(tables) ? Optional.of(fingerprint) : Optional.empty();
    }

    private String rowVersions(Database database, Table table) {
        PlannerCalls.requireNone(database, table);
        String query = ROW_VERSIONS + " FROM " + table.rows() + " WHERE "
                + (database.side() == Side.SOURCE ? condition : "true");
        return Incarnation.of(database) + ":"
                + database.queryOnce(query, row -> row.text(1)).get(0);
    }

    private boolean haveEqualValues(Both<Table> tables) {
        HashedRows rows = new HashedRows(tables, stored.layout(), condition);
        Both<HashedRows.Sum> sums = Both.ask(sides, database -> rows.sum(database, "true"));
        return sums.source().equals(sums.target());
    }

    private boolean isRemembered(String fingerprint) {
        return sides.target()
                .holds(
                        "SELECT equal_fingerprint = ? FROM pgtandem.tables" + THIS_TABLE,
                        fingerprint,
                        workplace.id(),
                        stored.oid());
    }

    private void remember(String fingerprint) {
        // Until the source has flushed its WAL, a crash could hand out the same transaction ids again.
        Marker.write(sides.source());
        sides.target()
                .update(
                        "UPDATE pgtandem.tables SET equal_fingerprint = ?" + THIS_TABLE,
                        fingerprint,
                        workplace.id(),
                        stored.oid());
    }
}
