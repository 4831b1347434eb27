package org.pgtandem.internal.target.write;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.SecurityDefiner;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.ExpressionSettings;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.UserCode;
import org.pgtandem.internal.pg.storage.UserEventTriggers;

/**
 * Runs statements on one target table, through one connection, as the table's {@link TableCode} requires. Statements
 * run under the source's settings. For a sandboxed table they also run through {@link SecurityDefiner}, so that
 * untrusted code never has pgtandem's privileges.
 */
public final class TableOwnerSandbox {
    /**
     * Sets the search path for the target's own deferred triggers, which often call functions in {@code public} by
     * unqualified names.
     */
    public static final String SET_TRIGGER_SEARCH_PATH = "SET LOCAL search_path = pg_catalog, public, pg_temp";

    /**
     * A cheap test for triggers that could fire, so that most tables do not need the full {@link TableCode} query. A
     * partitioned table always passes, because its partitions may have triggers.
     */
    private static final String MAY_FIRE_TRIGGERS = """
            SELECT true FROM pg_class c WHERE oid = ANY (?::oid[]) AND (relkind = 'p'
                OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled IN ('A', 'R') AND @USERS_TRIGGER@))
            """.replace("@USERS_TRIGGER@", UserCode.IS_USER_TRIGGER);

    private static final Object[] NO_COLUMNS = {};

    private final PgConnection target;
    private final TableCode code;
    private final ExpressionSettings settings;

    TableOwnerSandbox(PgConnection target, TableCode code, ExpressionSettings settings) {
        this.target = target;
        this.code = code;
        this.settings = settings;
    }

    /**
     * Runs an UPDATE or a DELETE, in the sandbox if the table needs one. Even a DELETE without triggers can run code,
     * because planning it can call the functions of an index or a partition key.
     */
    public static void execute(PgConnection target, Table table, TableStatement statement) {
        TableCode code = requireNonNull(lockAndRead(target, List.of(table)).get(table));
        new TableOwnerSandbox(target, code, code.settings().forConstantsIn(statement.sqlFor(table))).change(statement);
    }

    /**
     * Truncates these tables. The only code that TRUNCATE runs is triggers. It needs no view, because row security does
     * not apply to TRUNCATE.
     */
    static void truncate(PgConnection target, List<Table> tables) {
        String statement = "TRUNCATE " + tables.stream().map(Table::fromItem).collect(joining(", "));
        target.execute(NewCodeGuard.lockStatement(tables));
        if (!target.queryBoolean(
                MAY_FIRE_TRIGGERS, tables.stream().map(Table::oid).toList())) {
            target.execute(statement);
            return;
        }
        List<TableCode> firing = lockAndRead(target, tables).values().stream()
                .filter(TableCode::hasTriggersOrRules)
                .toList();
        firing.stream()
                .filter(TableCode::isUntrusted)
                .findFirst()
                .or(() -> firing.stream().findFirst())
                .ifPresentOrElse(
                        code -> code.sandbox(target).executeAndCount(statement, NO_COLUMNS),
                        () -> target.execute(statement));
    }

    private static Map<Table, TableCode> lockAndRead(PgConnection target, List<Table> tables) {
        target.execute(NewCodeGuard.lockStatement(tables));
        return TableCode.readAll(
                target, tables, table -> List.copyOf(table.columnsByName().keySet()));
    }

    /**
     * Returns whether the table's guard shows that it has been altered since its code was read. The check takes a lock
     * that prevents alteration until the transaction ends.
     */
    boolean isStale() {
        return code.guard().filter(guard -> !guard.lockAndCheck(target)).isPresent();
    }

    /**
     * Fails if the table has gained untrusted code since its code was read. Call it in the transaction of a long COPY,
     * before the COPY begins.
     */
    public void requireCurrent(List<String> written) {
        if (isStale() && TableCode.read(target, code.table(), written).isUntrusted()) {
            throw Failures.transientFailure(
                    "table " + code.table().name() + " on the target was given code while we were writing it");
        }
    }

    /**
     * Runs work, such as a COPY, on a table that is not sandboxed, under the settings that the table's expressions
     * need.
     */
    public <T> T withSettings(Supplier<T> work) {
        if (settings.values().isEmpty()) {
            return work.get();
        }
        target.execute(settings.setStatement());
        T result = work.get();
        target.execute(ExpressionSettings.RESTORE_OURS);
        return result;
    }

    /** Runs a statement on the table, and returns the number of rows changed. */
    public long change(TableStatement statement) {
        return change(statement.sqlFor(code.tableOrView()), NO_COLUMNS);
    }

    /**
     * Adds a statement to the pipeline, or runs it immediately if the table is sandboxed.
     *
     * @param sql must name the table as {@link TableCode#tableOrView} does
     */
    static void change(
            Pipeline pipeline, TableCode code, String sql, long expected, LongConsumer onOtherCount, Object[] columns) {
        if (code.isSandboxed()) {
            long count = code.sandbox(pipeline.flushedConnection()).change(sql, columns);
            if (count != expected) {
                onOtherCount.accept(count);
            }
        } else if (code.needsSettings()) {
            pipeline.add(code.settings().setStatement());
            pipeline.addExpecting(expected, sql, onOtherCount, columns);
            pipeline.add(ExpressionSettings.RESTORE_OURS);
        } else {
            pipeline.addExpecting(expected, sql, onOtherCount, columns);
        }
    }

    /**
     * Runs a query for the tableoid and ctid of rows.
     *
     * @param sql must name the table as {@link TableCode#tableOrView} does
     */
    <T> List<T> locate(String sql, Object[] columns, Function<Row, T> reader) {
        TableOwnerSandbox exact = new TableOwnerSandbox(target, code, settings.withExactText());
        return code.isSandboxed()
                ? withView(() -> exact.call(sql, columns, true, reader))
                : exact.withSettings(() -> target.query(sql, reader, columns));
    }

    private long change(String sql, Object[] columns) {
        return withView(() -> executeAndCount(sql, columns));
    }

    /** Runs a statement, and returns the number of rows changed. */
    private long executeAndCount(String sql, Object[] columns) {
        return code.isSandboxed()
                ? call(sql, columns, false, row -> row.number(1)).get(0)
                : withSettings(() -> target.update(sql, columns));
    }

    private <T> List<T> call(String sql, Object[] columns, boolean returnsRows, Function<Row, T> reader) {
        return new SecurityDefiner(target, code.writingRole().name())
                .call(code.writingRole().oid(), sql, columns, settings.values(), returnsRows, reader);
    }

    /**
     * Runs work, with a temporary view of the table if the table needs one. A view accesses its table with its
     * creator's privileges, while the table's code still runs as the restricted role. The view is dropped afterwards,
     * because it would prevent the table from being altered.
     */
    private <T> T withView(Supplier<T> work) {
        if (!code.needsView()) {
            return work.get();
        }
        String view = code.tableOrView().name().sql();
        UserEventTriggers.executeWithoutFiring(
                target,
                "CREATE VIEW " + view + " AS SELECT tableoid, ctid, * FROM "
                        + code.table().fromItem() + "; GRANT ALL ON " + view + " TO "
                        + Sql.identifier(code.writingRole().name()));
        T result = work.get();
        UserEventTriggers.executeWithoutFiring(target, "DROP VIEW " + view);
        return result;
    }
}
