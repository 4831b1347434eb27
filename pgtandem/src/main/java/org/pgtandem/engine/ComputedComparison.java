package org.pgtandem.engine;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.pgtandem.batch.ChangedKeys;
import org.pgtandem.catalog.GeneratedColumns;
import org.pgtandem.catalog.Lists;
import org.pgtandem.catalog.PlannerCalls;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.Tables;
import org.pgtandem.compare.ComputedValues;
import org.pgtandem.compare.HashedRows;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Shell;
import org.pgtandem.connect.Sql;
import org.pgtandem.copy.Workplace;
import org.pgtandem.source.Publication;
import org.pgtandem.state.Context;
import org.pgtandem.state.DifferenceStore;
import org.pgtandem.state.StoredTable;

/** Compares some tables' generated columns at one point of the stream, on connections of its own, and says why they may differ. */
final class ComputedComparison {
    /** @param keys the rows to compare; all if it is empty */
    record Task(StoredTable table, GeneratedColumns columns, Optional<List<ChangedKeys>> keys) {}

    /** @param nanos how long it took */
    record Result(StoredTable table, Optional<DifferenceStore.Entry> difference, long nanos) {}

    private final Workplace workplace;
    private final Scope scope;
    private final Consumer<Runnable> whileAlert;

    /** @param whileAlert runs work whose locks on the source must give way at once */
    ComputedComparison(Workplace workplace, Scope scope, Consumer<Runnable> whileAlert) {
        this.workplace = workplace;
        this.scope = scope;
        this.whileAlert = whileAlert;
    }

    /** Whether it had to give way, or DDL came after its snapshots. */
    static boolean wasDisturbed(RuntimeException failure) {
        return Failures.isPassing(failure)
                || (failure instanceof DatabaseException database
                        && !database.hasContext()
                        && database.hasState(
                                DatabaseException.UNDEFINED_TABLE, DatabaseException.UNDEFINED_SCHEMA, "42703"));
    }

    /** @param results is given each as soon as it is known */
    void run(List<Task> tasks, Consumer<Result> results) {
        Context context = workplace.context();
        String id = workplace.subscription().id();
        try (Scope comparing = scope.child()) {
            Both<Database> sides = new Both<>(
                    comparing.open(context.source(), Context.readerName(id)),
                    comparing.open(context.target(), Context.sessionPrefix(id) + "compare"));
            whileAlert.accept(() -> {
                SnapshotExporter.export(workplace, sides, () -> true);
                for (Task task : tasks) {
                    long began = System.nanoTime();
                    Optional<DifferenceStore.Entry> difference = compare(sides, task);
                    results.accept(new Result(task.table(), difference, System.nanoTime() - began));
                }
            });
        }
    }

    private Optional<DifferenceStore.Entry> compare(Both<Database> sides, Task task) {
        StoredTable stored = task.table();
        // Rolling back to it releases this table's locks.
        both(sides)
                .forEach(side -> side.execute(
                        "SAVEPOINT one_table; LOCK TABLE ONLY " + stored.name().sql() + " IN ACCESS SHARE MODE"));
        Both<Table> tables = new Both<>(
                Tables.read(sides.source(), stored.oid())
                        .filter(table -> table.name().equals(stored.name()) && hasColumnsOf(stored, table))
                        .orElseThrow(() -> altered(stored)),
                Tables.named(sides.target(), stored.name())
                        .filter(table -> hasColumnsOf(stored, table))
                        .orElseThrow(() -> altered(stored)));
        both(sides).forEach(side -> PlannerCalls.requireNone(side, tables.on(side.side())));
        String condition = new Publication(sides.source(), workplace.subscription())
                .condition(stored.membership())
                .orElse("true");
        ComputedValues values = new ComputedValues(sides, tables, stored.layout(), condition);
        Optional<String> finding;
        if (!HashedRows.areComparable(sides)) {
            finding = Optional.of("cannot be compared, because the servers' byte orders differ");
        } else {
            int count = task.keys().filter(values::areEqualAt).isPresent() ? 0 : values.countDiffering();
            finding = Optional.of(count).filter(rows -> rows > 0).map(rows -> describe(rows, sides, task.columns()));
        }
        both(sides).forEach(side -> side.execute("ROLLBACK TO one_table; RELEASE one_table"));
        return finding.map(words -> new DifferenceStore.Entry(
                DifferenceStore.Kind.COMPUTED,
                DifferenceStore.rowsOf(stored.name()),
                "the generated values in "
                        + Lists.some(task.columns().names().stream()
                                .map(Sql::readable)
                                .toList()) + " " + words,
                "If the source's values are out of date, have it compute them again, with an UPDATE that sets the columns they are made from to themselves."
                        + " `pgtandem verify --repair "
                        + Shell.word(stored.name().toString())
                        + "` computes the target's again; first put a setting that they need on the function, with ALTER FUNCTION ... SET."
                        + " To have the source's values copied, make it an ordinary column there with ALTER TABLE ... ALTER ... DROP EXPRESSION.",
                task.columns().fingerprint()));
    }

    private static String describe(int rows, Both<Database> sides, GeneratedColumns columns) {
        List<String> causes = new ArrayList<>();
        List<String> refused = sides.target().codeSettings().refused();
        if (!refused.isEmpty()) {
            causes.add("the target does not take the source's " + Lists.some(refused));
        }
        if (!columns.functions().isEmpty()) {
            causes.add(Lists.some(columns.functions())
                    + " has been replaced since, reads a table, or depends on a role's or a session's own settings");
        }
        causes.add(
                sides.source().major() == sides.target().major()
                        ? "the servers' collations or dictionaries differ"
                        : "the servers' versions, collations or dictionaries differ");
        return "differ from the source's in " + rows + (rows == ComputedValues.MOST_COUNTED ? " or more" : "")
                + (rows == 1 ? " row" : " rows") + "; the cause may be that " + String.join(", or that ", causes);
    }

    private static boolean hasColumnsOf(StoredTable stored, Table table) {
        return table.columnsByName().keySet().containsAll(stored.layout().written());
    }

    private static RuntimeException altered(StoredTable table) {
        return Failures.passing("table " + table.name() + " was altered while its generated columns were compared");
    }

    private static Stream<Database> both(Both<Database> sides) {
        return Stream.of(sides.source(), sides.target());
    }
}
