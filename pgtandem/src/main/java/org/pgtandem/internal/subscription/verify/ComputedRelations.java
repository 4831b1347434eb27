package org.pgtandem.internal.subscription.verify;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.target.compare.HashedRows;
import org.pgtandem.internal.target.extension.BackgroundWork;
import org.pgtandem.model.Comparison;

/**
 * Prepares the comparison of rows that the target computes itself: those of a materialized view, or those that an
 * extension's script writes.
 */
final class ComputedRelations {
    private static final String FIND = """
            SELECT c.oid, nspname, relname, relkind = 'm', relispopulated FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE relkind IN ('m', 'r') AND
            """;

    /** Marks a {@link Table} as a materialized view. No real table has this replica identity. */
    private static final char NO_IDENTITY = '-';

    private record Found(long oid, TableName name, boolean view, boolean populated) {}

    private final VerifyContext verify;
    private final Mapping mapping;
    private final SnapshotPair snapshots;
    private final BothSides<PgConnection> catalogs;

    ComputedRelations(VerifyContext verify, SnapshotPair snapshots) {
        this.verify = verify;
        this.mapping = Mapping.of(verify.context());
        this.snapshots = snapshots;
        this.catalogs = snapshots.catalogs();
    }

    /** Returns whether a {@link Table} describes a materialized view. */
    static boolean isView(Table table) {
        return table.replicaIdentity() == NO_IDENTITY;
    }

    /** Returns whether the source still has the relation. */
    boolean exists(long oid) {
        return find(catalogs.source(), "c.oid = ?::oid", oid).isPresent();
    }

    /**
     * Returns the comparison of a relation's rows, or empty if the verdict was decided or postponed without reading
     * them.
     */
    Optional<TableCheck> prepareCheck(long oid, Verdict verdict) {
        Found original = find(catalogs.source(), "c.oid = ?::oid", oid).orElseThrow();
        verdict.rename(original.name().toString());
        if (!snapshots.checkSchemaComplete(verdict)) {
            return Optional.empty();
        }
        TableCheck.Mismatch mismatch = mismatch(original);
        TargetName name = mapping.targetName(original.name());
        Optional<Found> copy =
                find(catalogs.target(), "nspname = ?::name AND relname = ?::name", name.schema(), name.name());
        if (copy.isEmpty()) {
            verdict.decide(mismatch.outcome(), "The target has no such relation.");
        } else if (original.populated() != copy.get().populated()) {
            verdict.decide(
                    mismatch.outcome(),
                    "It is populated only on the " + (original.populated() ? "source. " : "target. ")
                            + mismatch.reason());
        } else if (!original.populated()) {
            verdict.decide(Comparison.Outcome.EQUAL, "");
        } else {
            return prepareCheck(
                    new BothSides<>(describe(catalogs.source(), original), describe(catalogs.target(), copy.get())),
                    verdict,
                    mismatch);
        }
        return Optional.empty();
    }

    private Optional<TableCheck> prepareCheck(BothSides<Table> tables, Verdict verdict, TableCheck.Mismatch mismatch) {
        // Only the columns' names must match, because another major version can give the same query other types. The
        // values are compared as text.
        Optional<Column> lacking = tables.source().columns().stream()
                .filter(column -> tables.target().findColumn(column.name()).isEmpty())
                .findFirst();
        if (lacking.isPresent()) {
            verdict.decide(
                    mismatch.outcome(),
                    "The target has no column " + Sql.readable(lacking.get().name()) + ". Its rows were not compared.");
            return Optional.empty();
        }
        TableMapping mapped =
                mapping.table(tables.source(), catalogs.source().major(), comparedColumns(tables.source()));
        String condition = snapshots.userRowsCondition(tables.source().oid());
        return TableCheck.of(
                verify,
                snapshots,
                verdict,
                new HashedRows(tables, mapped, new BothSides<>(condition, condition)),
                mismatch);
    }

    /** Returns a filter that leaves out the columns that we change on the target to pause an extension's work. */
    private Filter comparedColumns(Table table) {
        Set<String> paused = BackgroundWork.pausingColumns(catalogs.source(), table.oid());
        return paused.isEmpty()
                ? Filter.NONE
                : new Filter(
                        "",
                        table.columns().stream()
                                .map(Column::name)
                                .filter(name -> !paused.contains(name))
                                .sorted()
                                .toList());
    }

    private TableCheck.Mismatch mismatch(Found original) {
        if (snapshots.unappliedTables().mayChangeSchema()) {
            return new TableCheck.Mismatch(
                    Comparison.Outcome.BEHIND,
                    "DDL may be waiting, since " + snapshots.notApplying().orElseThrow() + ".");
        }
        String refresh = verify.settings().ddl() == DdlMode.OFF ? "on both sides" : "on the source";
        return new TableCheck.Mismatch(
                Comparison.Outcome.DIFFERENT,
                original.view()
                        ? "The target computes a materialized view's rows for itself. Refresh it " + refresh
                                + ", and run `pgtandem verify` again. One that stores the time of its refresh will always differ."
                        : "It belongs to an extension, so its changes do not stream. Run `pgtandem wait`, which copies them or says why not, and `pgtandem verify` again.");
    }

    /** Describes a relation as a {@link Table}. A materialized view is read like a table without a key. */
    private static Table describe(PgConnection connection, Found found) {
        if (!found.view()) {
            return Tables.read(connection, found.oid()).orElseThrow();
        }
        List<Column> columns =
                connection.query(Tables.columnsQuery("?::oid[]").sql(), Tables::column, List.of(found.oid()));
        return new Table(
                found.oid(),
                found.name(),
                false,
                false,
                NO_IDENTITY,
                columns,
                List.of(),
                "",
                false,
                new Table.Storage(0, ""));
    }

    private static Optional<Found> find(PgConnection connection, String condition, Object... parameters) {
        return connection.queryFirst(
                FIND + condition,
                row -> new Found(row.number(1), new TableName(row.text(2), row.text(3)), row.flag(4), row.flag(5)),
                parameters);
    }
}
