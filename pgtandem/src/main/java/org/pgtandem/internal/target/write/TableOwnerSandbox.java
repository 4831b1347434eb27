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
 * Runs statements on one target table, through one connection, as its {@link TableCode} requires: under the source's
 * settings, and for a confined table through {@link SecurityDefiner}, so that its code never has our privileges.
 */
public final class TableOwnerSandbox {
    /** For the target's own deferred triggers, which often name functions in {@code public} without saying so. */
    public static final String CODES_PATH = "SET LOCAL search_path = pg_catalog, public, pg_temp";

    /** A quick test that spares most tables the long one. A partitioned table's triggers may be its partitions'. */
    private static final String ANY_FIRES = """
            SELECT true FROM pg_class c WHERE oid = ANY (?::oid[]) AND (relkind = 'p'
                OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled IN ('A', 'R') AND @USERS_TRIGGER@))
            """.replace("@USERS_TRIGGER@", UserCode.IS_USERS_TRIGGER);

    private static final Object[] NO_COLUMNS = {};

    private final PgConnection target;
    private final TableCode code;
    private final ExpressionSettings settings;

    TableOwnerSandbox(PgConnection target, TableCode code, ExpressionSettings settings) {
        this.target = target;
        this.code = code;
        this.settings = settings;
    }

    /** Runs an UPDATE or a DELETE. Even without triggers, planning the latter can call the functions of an index or a partition key. */
    public static void execute(PgConnection target, Table table, TableStatement statement) {
        TableCode code = requireNonNull(lockedAndRead(target, List.of(table)).get(table));
        new TableOwnerSandbox(target, code, code.settings().forConstantsIn(statement.sqlFor(table))).change(statement);
    }

    /** Runs a TRUNCATE of these tables, for which only triggers count. It needs no view, since row security does not apply. */
    static void truncate(PgConnection target, List<Table> tables) {
        String statement = "TRUNCATE " + tables.stream().map(Table::rows).collect(joining(", "));
        target.execute(NewCodeGuard.lockOf(tables));
        if (!target.queryBoolean(ANY_FIRES, tables.stream().map(Table::oid).toList())) {
            target.execute(statement);
            return;
        }
        List<TableCode> firing = lockedAndRead(target, tables).values().stream()
                .filter(TableCode::fires)
                .toList();
        firing.stream()
                .filter(TableCode::isUntrusted)
                .findFirst()
                .or(() -> firing.stream().findFirst())
                .ifPresentOrElse(code -> code.on(target).count(statement, NO_COLUMNS), () -> target.execute(statement));
    }

    private static Map<Table, TableCode> lockedAndRead(PgConnection target, List<Table> tables) {
        target.execute(NewCodeGuard.lockOf(tables));
        return TableCode.readAll(
                target, tables, table -> List.copyOf(table.columnsByName().keySet()));
    }

    /** Whether the table has been altered since its code was read. If not, a lock keeps it so until the transaction ends. */
    boolean isStale() {
        return code.guard().filter(guard -> !guard.holds(target)).isPresent();
    }

    /** Fails if the table has since gained code that confines it. Call in a long COPY's transaction, before it begins. */
    public void requireCurrent(List<String> written) {
        if (isStale() && TableCode.read(target, code.table(), written).isUntrusted()) {
            throw Failures.transientFailure(
                    "table " + code.table().name() + " on the target was given code while we were writing it");
        }
    }

    /** Runs work, such as a COPY, on a table that is not confined, under the settings that its expressions need. */
    public <T> T around(Supplier<T> work) {
        if (settings.values().isEmpty()) {
            return work.get();
        }
        target.execute(settings.enter());
        T result = work.get();
        target.execute(ExpressionSettings.LEAVE);
        return result;
    }

    /** Returns the number of rows changed. */
    public long change(TableStatement statement) {
        return change(statement.sqlFor(code.addressed()), NO_COLUMNS);
    }

    /**
     * Adds a statement to the pipeline, or for a confined table runs it at once.
     *
     * @param sql names the table as {@link TableCode#addressed} does
     */
    static void change(
            Pipeline pipeline, TableCode code, String sql, long expected, LongConsumer onOtherCount, Object[] columns) {
        if (code.isConfined()) {
            long count = code.on(pipeline.direct()).change(sql, columns);
            if (count != expected) {
                onOtherCount.accept(count);
            }
        } else if (code.needsSettings()) {
            pipeline.add(code.settings().enter());
            pipeline.addExpecting(expected, sql, onOtherCount, columns);
            pipeline.add(ExpressionSettings.LEAVE);
        } else {
            pipeline.addExpecting(expected, sql, onOtherCount, columns);
        }
    }

    /**
     * Runs a query for the locations of rows.
     *
     * @param sql names the table as {@link TableCode#addressed} does
     */
    <T> List<T> locate(String sql, Object[] columns, Function<Row, T> reader) {
        TableOwnerSandbox exact = new TableOwnerSandbox(target, code, settings.withExactText());
        return code.isConfined()
                ? withView(() -> exact.call(sql, columns, true, reader))
                : exact.around(() -> target.query(sql, reader, columns));
    }

    private long change(String sql, Object[] columns) {
        return withView(() -> count(sql, columns));
    }

    /** Runs a statement, and returns the number of rows changed. */
    private long count(String sql, Object[] columns) {
        return code.isConfined()
                ? call(sql, columns, false, row -> row.number(1)).get(0)
                : around(() -> target.update(sql, columns));
    }

    private <T> List<T> call(String sql, Object[] columns, boolean returnsRows, Function<Row, T> reader) {
        return new SecurityDefiner(target, code.actor().name())
                .call(code.actor().oid(), sql, columns, settings.values(), returnsRows, reader);
    }

    /**
     * Runs work while the table's view exists, if it needs one. A view reaches its table with its creator's privileges,
     * while the table's code still runs as the restricted role. It cannot stay, or it would keep the table from being altered.
     */
    private <T> T withView(Supplier<T> work) {
        if (!code.needsView()) {
            return work.get();
        }
        String view = code.addressed().name().sql();
        UserEventTriggers.executeUnseen(
                target,
                "CREATE VIEW " + view + " AS SELECT tableoid, ctid, * FROM "
                        + code.table().rows() + "; GRANT ALL ON " + view + " TO "
                        + Sql.identifier(code.actor().name()));
        T result = work.get();
        UserEventTriggers.executeUnseen(target, "DROP VIEW " + view);
        return result;
    }
}
