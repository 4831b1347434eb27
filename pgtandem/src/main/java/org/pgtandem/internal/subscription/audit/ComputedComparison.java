package org.pgtandem.internal.subscription.audit;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.GeneratedColumns;
import org.pgtandem.internal.pg.catalog.PlannerCalls;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableLocks;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.subscription.SnapshotExporter;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.target.compare.ComputedValues;
import org.pgtandem.internal.target.compare.HashedRows;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.write.ChangedKeys;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.ShellQuoting;

/**
 * Compares the generated columns of some tables at one position of the stream, on its own connections, and suggests
 * causes for the differences.
 */
final class ComputedComparison {
    /**
     * One table to compare.
     *
     * @param keys the rows to compare, or empty to compare all rows
     */
    record Task(StoredTable table, GeneratedColumns columns, Optional<List<ChangedKeys>> keys) {}

    /**
     * The outcome for one table.
     *
     * @param nanos how long the comparison took
     */
    record Result(StoredTable table, Optional<DifferenceStore.Entry> difference, long nanos) {}

    private final CommandContext context;
    private final StoredSubscription subscription;
    private final ApplierControl applier;
    private final Scope scope;
    private final Consumer<Runnable> withWatchdog;

    /**
     * Prepares comparisons for a subscription.
     *
     * @param withWatchdog runs work with the watchdog on alert, so that its locks on the source yield to the
     *     application at once
     */
    ComputedComparison(
            CommandContext context,
            StoredSubscription subscription,
            ApplierControl applier,
            Scope scope,
            Consumer<Runnable> withWatchdog) {
        this.context = context;
        this.subscription = subscription;
        this.applier = applier;
        this.scope = scope;
        this.withWatchdog = withWatchdog;
    }

    /**
     * Returns whether a comparison failed only transiently, for example because it had to yield a lock or because DDL
     * ran after its snapshots were taken.
     */
    static boolean isTransient(RuntimeException failure) {
        return Failures.isTransient(failure)
                || (failure instanceof DatabaseException database
                        && !database.hasContext()
                        && database.hasState(
                                DatabaseException.UNDEFINED_TABLE, DatabaseException.UNDEFINED_SCHEMA, "42703"));
    }

    /**
     * Compares the tables under one pair of snapshots.
     *
     * @param results receives each result as soon as it is known
     */
    void run(List<Task> tasks, Consumer<Result> results) {
        String id = subscription.id();
        try (Scope connectionScope = scope.child()) {
            BothSides<PgConnection> sides = new BothSides<>(
                    connectionScope.open(context.source(), CommandContext.snapshotSessionName(id)),
                    connectionScope.open(context.target(), CommandContext.applicationNamePrefix(id) + "compare"));
            withWatchdog.accept(() -> {
                SnapshotExporter.export(applier, sides, () -> true);
                for (Task task : tasks) {
                    long began = System.nanoTime();
                    Optional<DifferenceStore.Entry> difference = compare(sides, task);
                    results.accept(new Result(task.table(), difference, System.nanoTime() - began));
                }
            });
        }
    }

    private Optional<DifferenceStore.Entry> compare(BothSides<PgConnection> sides, Task task) {
        StoredTable stored = task.table();
        // Rolling back to the savepoint below releases this table's locks.
        BothSides<String> names =
                new BothSides<>(stored.name().sql(), stored.targetName().sql());
        both(sides)
                .forEach(side -> side.execute(
                        "SAVEPOINT one_table;" + TableLocks.statement(List.of("ONLY " + names.on(side.side())))));
        BothSides<Table> tables = new BothSides<>(
                Tables.read(sides.source(), stored.oid())
                        .filter(table -> table.name().equals(stored.name()) && hasColumnsOf(stored, table))
                        .orElseThrow(() -> alteredFailure(stored)),
                TargetTables.find(sides.target(), stored.targetName())
                        .filter(table -> hasColumnsOf(stored, table))
                        .orElseThrow(() -> alteredFailure(stored)));
        both(sides).forEach(side -> PlannerCalls.requireSafeToQuery(side, tables.on(side.side())));
        String condition =
                stored.mapping().condition(new Publication(sides.source(), subscription), stored.publicationRelOid());
        ComputedValues values = new ComputedValues(sides, tables, stored.mapping(), condition);
        Optional<String> finding;
        if (!HashedRows.areComparable(sides)) {
            finding = Optional.of("cannot be compared, because the servers' byte orders differ");
        } else {
            int count = task.keys().filter(values::areEqualAt).isPresent() ? 0 : values.countDiffering();
            finding = Optional.of(count).filter(rows -> rows > 0).map(rows -> describe(rows, sides, task.columns()));
        }
        both(sides).forEach(side -> side.execute("ROLLBACK TO one_table; RELEASE one_table"));
        return finding.map(description -> new DifferenceStore.Entry(
                DifferenceStore.Kind.COMPUTED,
                DifferenceStore.rowsOf(stored.name()),
                "the generated values in "
                        + Lists.abbreviate(task.columns().names().stream()
                                .map(Sql::readable)
                                .toList()) + " " + description,
                "If the source's values are out of date, have it compute them again, with an UPDATE that sets the columns they are made from to themselves."
                        + " `pgtandem verify --repair "
                        + ShellQuoting.quote(stored.name().toString())
                        + "` computes the target's again; first put a setting that they need on the function, with ALTER FUNCTION ... SET."
                        + " To have the source's values copied, make it an ordinary column there with ALTER TABLE ... ALTER ... DROP EXPRESSION.",
                task.columns().fingerprint()));
    }

    private static String describe(int rows, BothSides<PgConnection> sides, GeneratedColumns columns) {
        List<String> causes = new ArrayList<>();
        List<String> refused = sides.target().sourceSettings().refused();
        if (!refused.isEmpty()) {
            causes.add("the target does not take the source's " + Lists.abbreviate(refused));
        }
        if (!columns.functions().isEmpty()) {
            causes.add(Lists.abbreviate(columns.functions())
                    + " has been replaced since, reads a table, or depends on a role's or a session's own settings");
        }
        causes.add(
                sides.source().major() == sides.target().major()
                        ? "the servers' collations or dictionaries differ"
                        : "the servers' versions, collations or dictionaries differ");
        return "differ from the source's in " + rows + (rows == ComputedValues.MAX_COUNTED ? " or more" : "")
                + (rows == 1 ? " row" : " rows") + "; the cause may be that " + String.join(", or that ", causes);
    }

    private static boolean hasColumnsOf(StoredTable stored, Table table) {
        return table.columnsByName().keySet().containsAll(stored.layout().writtenColumns());
    }

    private static RuntimeException alteredFailure(StoredTable table) {
        return Failures.transientFailure(
                "table " + table.name() + " was altered while its generated columns were compared");
    }

    private static Stream<PgConnection> both(BothSides<PgConnection> sides) {
        return Stream.of(sides.source(), sides.target());
    }
}
