package org.pgtandem.internal.target.columns;

import static java.util.stream.Collectors.joining;

import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.PlannerCalls;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.pg.storage.UserEventTriggers;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.write.TableOwnerSandbox;
import org.pgtandem.model.PgtandemException;

/**
 * Carries the values of a table's {@link OwnColumn}s from its old rows to the copied rows that have the same keys.
 *
 * <p>A copy calls {@link #save} before it deletes rows, adds the new ones with {@link #insert}, and calls
 * {@link #finish}, all in one transaction. The values go into the INSERT, because a later UPDATE would show the defaults
 * to constraints and triggers, and could not set an identity column.
 *
 * <p>DDL that empties a table commits long before the copy does. So it {@linkplain #setAside sets the values aside} in
 * a logged table, and the copy takes them from there and drops that table in the transaction of the new rows.
 *
 * <p>If old and new rows cannot be matched, the table blocks for as long as it has values to lose. An instance serves
 * one attempt to copy, on the thread of its first worker.
 */
public final class OwnValues {
    private static final String SAVED = "pg_temp.pgtandem_own_values";

    /** The column that shows a person which row of a keyless table a value belonged to. */
    private static final String WHOLE_ROW = "pgtandem_row";

    /**
     * Looks for the traces of an ALTER COLUMN TYPE ... USING on a key column, whose type may be the same as before. That
     * statement writes the column's catalog row, and creates the key's index anew. So either the index was last built
     * by the transaction that altered the column, or it is newer than the table's earlier file while neither it nor
     * the column is as CREATE TABLE left it. The system column's row shows which transaction created the table.
     */
    private static final String KEY_WAS_ALTERED = """
            SELECT true FROM pg_attribute a JOIN pg_attribute created ON created.attrelid = a.attrelid AND created.attnum = -1
                JOIN pg_index x ON indrelid = a.attrelid AND indisunique AND a.attnum = ANY (indkey) JOIN pg_class i ON i.oid = indexrelid
            WHERE a.attrelid = ?::oid AND a.attname = ANY (?::name[])
                AND (a.xmin = i.xmin OR indexrelid > ?::oid AND NOT (a.xmin = created.xmin OR x.xmin = created.xmin)) LIMIT 1
            """;

    private final PgConnection target;
    private final SubscriptionState state;
    private final StoredTable stored;
    private final Table source;
    private final TableLayout layout;
    private final Table table;

    /** The table in which DDL has set the values aside, if it has. */
    private final Optional<Table> aside;

    private final List<OwnColumn> columns;
    private final boolean keyInDoubt;
    private boolean begun;
    private boolean analyzed;
    private long savedRows;

    /**
     * @param reader the source connection, at the copy's snapshot
     * @param layout the layout under which the rows are copied
     */
    public OwnValues(
            PgConnection reader,
            PgConnection target,
            String id,
            StoredTable stored,
            Table source,
            TableLayout layout,
            Table table) {
        this.target = target;
        this.state = new SubscriptionState(target, id);
        this.stored = stored;
        this.source = source;
        this.layout = layout;
        this.table = table;
        List<OwnColumn> all = stored.hasReaders() ? OwnColumn.read(target, table, layout.writtenColumns()) : List.of();
        this.aside =
                stored.hasReaders() ? TargetTables.find(target, state.tables().asideTable(stored)) : Optional.empty();
        this.columns = all.stream()
                .filter(column -> aside.orElse(table).findColumn(column.name()).isPresent())
                .toList();
        this.keyInDoubt = !columns.isEmpty()
                && state.tables()
                        .requeuedFrom(stored)
                        .filter(old -> source.storage().isRewriteOf(old.storage()))
                        .filter(old -> !old.key().equals(keyWithTypes())
                                || reader.queryBoolean(
                                        KEY_WAS_ALTERED,
                                        source.oid(),
                                        layout.key(),
                                        old.storage().file()))
                        .isPresent();
    }

    /** Stores the values of a table that is about to be emptied. Call this in the transaction that empties it. */
    public static void setAside(PgConnection target, String id, StoredTable stored, Table table) {
        TableLayout layout = stored.layout();
        List<OwnColumn> unwritten =
                stored.hasReaders() ? OwnColumn.read(target, table, layout.writtenColumns()) : List.of();
        if (unwritten.isEmpty()) {
            return;
        }
        SubscriptionState state = new SubscriptionState(target, id);
        List<String> followed = followedColumns(state, stored);
        List<OwnColumn> columns = unwritten.stream()
                .filter(column -> !followed.contains(column.name()))
                .toList();
        TargetName aside = state.tables().asideTable(stored);
        // If the values have been set aside already, no copy has filled the table since.
        if (columns.isEmpty() || TargetTables.find(target, aside).isPresent()) {
            return;
        }
        lock(target, table);
        String condition = anyOf(columns, OwnColumn::needsSaving);
        if (hasRow(target, table, condition)) {
            List<String> present = layout.writtenColumns().stream()
                    .filter(table.columnsByName()::containsKey)
                    .toList();
            String identity = layout.key().isEmpty() || !present.containsAll(layout.key())
                    ? "ROW(" + Sql.identifiers(present) + ")::text AS " + WHOLE_ROW
                    : Sql.identifiers(layout.key());
            UserEventTriggers.executeWithoutFiring(
                    target,
                    "CREATE TABLE " + aside.sql() + " AS SELECT " + identity + ", " + Sql.identifiers(namesOf(columns))
                            + " FROM " + table.fromItem() + " WHERE " + condition);
            OwnSchema.revokeDefaultGrants(target);
        }
    }

    /** Blocks the table if replacing all its rows would lose values. {@link #save} checks again, under a lock. */
    public void requireNothingLost() {
        if (!columns.isEmpty() && !canMatch()) {
            PlannerCalls.requireSafeToQuery(target, table);
        }
        requireNothingLost("true");
    }

    /** Saves the values of the rows that meet a condition. Call this before deleting those rows. */
    public void save(String condition) {
        if (columns.isEmpty() && aside.isEmpty()) {
            return;
        }
        boolean first = !begun;
        begun = true;
        if (first) {
            lock(target, table);
        }
        requireNothingLost(condition);
        if (!canMatch() || (aside.isPresent() && !first)) {
            return;
        }
        String select = "SELECT " + Sql.identifiers(layout.key()) + ", " + Sql.identifiers(namesOf(columns)) + " FROM ";
        if (first) {
            // A confined table is written by its owner, who must be able to read this.
            UserEventTriggers.executeWithoutFiring(
                    target,
                    "CREATE TABLE " + SAVED + " AS " + select + table.fromItem() + " WITH NO DATA; GRANT SELECT ON "
                            + SAVED + " TO PUBLIC");
        }
        savedRows += target.update("INSERT INTO " + SAVED + " " + select
                + aside.map(Table::fromItem)
                        .orElse(table.fromItem() + " WHERE " + condition + " AND "
                                + anyOf(columns, OwnColumn::needsSaving)));
    }

    /** Returns whether values have been saved, so that new rows must go through {@link #insert}. */
    public boolean areSaved() {
        return savedRows > 0;
    }

    /**
     * Inserts rows into the table, each with the values that were saved for its key, or else with the defaults.
     *
     * @param rows a query for the written columns, under their names
     * @return the number of rows
     */
    public long insert(TableOwnerSandbox sandbox, String rows) {
        if (!areSaved()) {
            return insert(sandbox, layout.columnList(), rows);
        }
        if (!analyzed) {
            analyzed = true;
            // A target table without a unique index can have a key twice, which the join would turn into two rows.
            target.execute("ANALYZE " + SAVED + "; DELETE FROM " + SAVED + " s USING " + SAVED + " n WHERE " + sameKey()
                    + " AND s.ctid > n.ctid");
        }
        List<String> own = namesOf(columns);
        long matched = insert(
                sandbox,
                " (" + Sql.identifiers(layout.writtenColumns()) + ", " + Sql.identifiers(own) + ")",
                "SELECT n.*, "
                        + own.stream().map(name -> "s." + Sql.identifier(name)).collect(joining(", ")) + " FROM ("
                        + rows + ") n JOIN " + SAVED + " s ON " + sameKey());
        return matched
                + insert(
                        sandbox,
                        layout.columnList(),
                        "SELECT * FROM (" + rows + ") n WHERE NOT EXISTS (SELECT FROM " + SAVED + " s WHERE "
                                + sameKey() + ")");
    }

    private static long insert(TableOwnerSandbox sandbox, String columnList, String rows) {
        return sandbox.change(
                into -> "INSERT INTO " + into.name().sql() + columnList + " OVERRIDING SYSTEM VALUE " + rows);
    }

    /** Drops what was saved or set aside. Call this once the table has all its new rows, in their transaction. */
    public void finish() {
        if (begun) {
            UserEventTriggers.executeWithoutFiring(
                    target,
                    "DROP TABLE IF EXISTS " + SAVED + ", "
                            + state.tables().asideTable(stored).sql());
            savedRows = 0;
        }
    }

    private boolean canMatch() {
        return !columns.isEmpty()
                && !layout.key().isEmpty()
                && !keyInDoubt
                && layout.writtenColumns().containsAll(layout.key())
                && aside.orElse(table).columnsByName().keySet().containsAll(layout.key());
    }

    private void requireNothingLost(String condition) {
        if (aside.isPresent()) {
            requireNothingLostFrom(aside.get());
        } else if (!columns.isEmpty() && !canMatch()) {
            List<String> sources = sourcesColumns();
            List<OwnColumn> lost = columns.stream()
                    .filter(column -> !sources.contains(column.name())
                            && hasRow(target, table, condition + " AND " + column.holdsValue()))
                    .toList();
            if (!lost.isEmpty()) {
                throw blocked(
                        namesOf(lost),
                        "",
                        lost.stream()
                                .map(column -> column.discardStatement(table))
                                .collect(joining("; ")));
            }
        }
    }

    /** Values that were set aside are also lost if their column has since been renamed or dropped. */
    private void requireNothingLostFrom(Table holder) {
        List<String> sources = sourcesColumns();
        List<String> lost = holder.columns().stream()
                .map(Column::name)
                .filter(name -> !name.equals(WHOLE_ROW) && !sources.contains(name))
                .filter(name -> !canMatch() || !namesOf(columns).contains(name))
                .filter(name -> hasRow(target, holder, holdsValue(name)))
                .toList();
        if (!lost.isEmpty()) {
            throw blocked(
                    lost,
                    " The table was emptied for a schema change, and the values are in " + holder.name() + ".",
                    "DROP TABLE " + holder.name());
        }
    }

    private String holdsValue(String name) {
        return columns.stream()
                .filter(column -> column.name().equals(name))
                .findFirst()
                .map(OwnColumn::holdsValue)
                .orElse(OwnColumn.isSet(name));
    }

    /** Returns the columns that the source has, or had when the target last followed it. They are not worth a block. */
    private List<String> sourcesColumns() {
        return Stream.of(source.columnsByName().keySet(), stored.layout().columns(), followedColumns(state, stored))
                .flatMap(Collection::stream)
                .toList();
    }

    /** Without event triggers, these include the columns that the source has dropped and the target has yet to drop. */
    private static List<String> followedColumns(SubscriptionState state, StoredTable stored) {
        ObjectId id = ObjectId.ofRelation(stored.oid());
        return state.model().read(List.of(id)).partsOf(id, Kind.COLUMN).stream()
                .map(SchemaObject::name)
                .toList();
    }

    private PgtandemException blocked(List<String> lost, String whereabouts, String discard) {
        String reason = "Its key or those columns have changed since the values were set aside.";
        String alternative = "";
        if (layout.key().isEmpty() || !layout.writtenColumns().containsAll(layout.key())) {
            reason = "It has no key of replicated columns by which to match its old rows with the new ones.";
        } else if (keyInDoubt) {
            reason = "The source has rewritten it, and may have changed the values of its key.";
            alternative = " Or, if every row has kept its key, keep the values with `"
                    + state.tables().trustKeyStatement(stored) + "`.";
        }
        return stored.blocked(
                "cannot be copied without losing the values in columns that only the target has: "
                        + lost.stream().map(Sql::readable).collect(joining(", ")),
                reason + whereabouts,
                "Save the values that you need, and then run `" + discard + "` on the target." + alternative);
    }

    private List<String> keyWithTypes() {
        return layout.key().stream()
                .map(name -> name + " " + source.findColumn(name).orElseThrow().type())
                .toList();
    }

    private String sameKey() {
        return layout.key().stream()
                .map(name -> table.findColumn(name)
                        .orElseThrow()
                        .matches("n." + Sql.identifier(name), "s." + Sql.identifier(name)))
                .collect(joining(" AND "));
    }

    /** Makes writers wait, since an update after the values are saved would be lost. Readers are not blocked. */
    private static void lock(PgConnection target, Table table) {
        target.execute("LOCK TABLE " + table.fromItem() + " IN SHARE ROW EXCLUSIVE MODE");
        PlannerCalls.requireSafeToQuery(target, table);
    }

    private static boolean hasRow(PgConnection target, Table table, String condition) {
        return target.queryBoolean("SELECT true FROM " + table.fromItem() + " WHERE " + condition + " LIMIT 1");
    }

    private static String anyOf(List<OwnColumn> columns, Function<OwnColumn, String> condition) {
        return columns.stream().map(condition).collect(joining(" OR ", "(", ")"));
    }

    private static List<String> namesOf(List<OwnColumn> columns) {
        return columns.stream().map(OwnColumn::name).toList();
    }
}
