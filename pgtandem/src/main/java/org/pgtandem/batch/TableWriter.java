package org.pgtandem.batch;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.pgtandem.catalog.Column;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableMatch;
import org.pgtandem.catalog.Tables;
import org.pgtandem.connect.CopyWriter;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Sql;
import org.pgtandem.decode.RowChange;
import org.pgtandem.decode.Tuple;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/** Writes changes to one target table: a statement for the deletes, one for each shape of update, and a COPY. */
public final class TableWriter {
    /** Where a keyless table's row lies. */
    private static final List<Column> LOCATION = List.of(systemColumn("tableoid", "oid"), systemColumn("ctid", "tid"));

    private static final int[] LOCATION_PLACES = {0, 1};

    /** A row to delete or update, and the tuple that holds what finds it. */
    private record Found(NetChanges.NetRow row, Tuple match) {}

    private final Database target;
    private final Layout layout;
    private final Table table;
    private final Statements statements;
    private final List<Column> columns;
    private final int[] keyPlaces;
    private final int[] writtenPlaces;
    private final boolean keyless;
    private final Map<BitSet, String> updates = new HashMap<>();

    private TableWriter(Database target, Layout layout, Table table) {
        this.target = target;
        this.layout = layout;
        this.table = table;
        this.statements = new Statements(table, target.encoding());
        Map<String, Column> byName = table.columnsByName();
        this.columns = layout.columns().stream()
                .map(name -> requireNonNull(byName.get(name)))
                .toList();
        this.keyPlaces = layout.identifyingPlaces();
        this.writtenPlaces = layout.places(layout.written());
        this.keyless = layout.key().isEmpty();
    }

    /** Call inside a transaction begun by {@link Batch#begin}. Blocks if the target's table cannot take the rows. */
    public static TableWriter open(Database target, Layout layout) {
        // Types must be read with their schemas, as they were on the source.
        target.execute("SET LOCAL search_path = pg_catalog, pg_temp");
        Optional<Table> table = Tables.named(target, layout.name());
        target.execute(Batch.WRITING_PATH);
        List<String> obstacles = table.map(found -> TableMatch.obstacles(layout, found))
                .orElse(List.of("The target has no such table."));
        if (!obstacles.isEmpty()) {
            throw PgtandemException.blocked(Problem.of(
                            "table " + layout.name() + " on the target cannot take the source's changes",
                            String.join(" ", obstacles),
                            "Make the target's table match again.")
                    .at(layout.name().toString(), null, null));
        }
        return new TableWriter(target, layout, table.orElseThrow());
    }

    Table table() {
        return table;
    }

    /**
     * Applies the changes' net effect. That can break a second unique constraint where applying them in order would
     * not; the caller then tries again with fewer.
     *
     * @return how many of the deleted rows the target did not have
     */
    long write(List<RowChange> changes) {
        NetChanges net = new NetChanges(keyPlaces, writtenPlaces, changes);
        List<NetChanges.NetRow> existing = net.existing();
        List<Found> found = keyless
                ? locate(existing)
                : existing.stream()
                        .map(row -> new Found(row, requireComplete(requireNonNull(row.origin), keyPlaces)))
                        .toList();
        long deletes = existing.stream().filter(row -> row.values == null).count();
        long deleted =
                delete(found.stream().filter(each -> each.row().values == null).toList());
        long updated =
                update(found.stream().filter(each -> each.row().values != null).toList());
        if (updated < existing.size() - deletes) {
            throw new RowMismatch("The target does not have the row.");
        }
        insert(net.inserted());
        return deletes - deleted;
    }

    /** A change's key for a message, as in {@code (id)=(4711)}. */
    String describeKey(RowChange change) {
        List<Integer> shown = IntStream.of(keyPlaces).limit(10).boxed().toList();
        return shown.stream()
                        .map(place -> Sql.readable(layout.columns().get(place)))
                        .collect(joining(", ", "(", ")")) + "="
                + shown.stream().map(change.identifying()::describe).collect(joining(", ", "(", ")"));
    }

    private long delete(List<Found> rows) {
        return rows.isEmpty() ? 0 : change(statements.delete(matchedColumns()), rows, new int[0]);
    }

    private long update(List<Found> rows) {
        Map<BitSet, List<Found>> byShape = new LinkedHashMap<>();
        rows.forEach(each -> byShape.computeIfAbsent(assignedPlaces(each.row()), unused -> new ArrayList<>())
                .add(each));
        if (byShape.size() > 1 && !keyless) {
            requireKeysStayApart(rows);
        }
        long updated = 0;
        for (Map.Entry<BitSet, List<Found>> shape : byShape.entrySet()) {
            int[] assigned = shape.getKey().stream().toArray();
            String sql = updates.computeIfAbsent(
                    shape.getKey(), unused -> statements.update(matchedColumns(), columnsAt(assigned)));
            updated += change(sql, shape.getValue(), assigned);
        }
        return updated;
    }

    /** One statement could move a row to a key by which the next then finds the wrong row, if no index forbids it. */
    private void requireKeysStayApart(List<Found> rows) {
        Set<Integer> newKeys = rows.stream()
                .filter(each -> IntStream.of(keyPlaces)
                        .anyMatch(place -> !each.match().sameValue(requireNonNull(each.row().values), place)))
                .map(each -> requireNonNull(each.row().values).hash(keyPlaces))
                .collect(toSet());
        if (!newKeys.isEmpty()
                && rows.stream().anyMatch(each -> newKeys.contains(each.match().hash(keyPlaces)))) {
            throw new RowMismatch("A key passes from one row to another.");
        }
    }

    /** Leaves out unchanged TOAST values, and unchanged keys and identity columns. */
    private BitSet assignedPlaces(NetChanges.NetRow row) {
        Tuple values = requireNonNull(row.values);
        BitSet assigned = new BitSet(columns.size());
        for (int place : writtenPlaces) {
            assigned.set(place, !values.isUnchanged(place));
        }
        for (int place : keyPlaces) {
            if (values.sameValue(requireNonNull(row.origin), place)
                    && (!keyless || columns.get(place).generation() == Column.Generation.ALWAYS_IDENTITY)) {
                assigned.clear(place);
            }
        }
        if (assigned.isEmpty()) {
            assigned.set(keyPlaces[0]);
        }
        return assigned;
    }

    private long change(String sql, List<Found> rows, int[] assigned) {
        List<Object> parameters =
                arrays(rows.stream().map(Found::match).toList(), keyless ? LOCATION_PLACES : keyPlaces);
        if (assigned.length > 0) {
            parameters.addAll(arrays(
                    rows.stream().map(each -> requireNonNull(each.row().values)).toList(), assigned));
        }
        long changed = target.update(sql, parameters.toArray());
        if (changed > rows.size()) {
            throw new RowMismatch("The target has several rows with this key.");
        }
        return changed;
    }

    private void insert(List<Tuple> rows) {
        if (rows.isEmpty()) {
            return;
        }
        rows.forEach(row -> requireComplete(row, writtenPlaces));
        CopyWriter output = new CopyWriter(
                target,
                "COPY " + table.name().sql() + layout.columnList() + " FROM STDIN (" + CopyText.options(target) + ")");
        rows.forEach(row -> CopyText.writeRow(output, row, writtenPlaces));
        if (output.finish() != rows.size()) {
            throw new RowMismatch("A trigger on the target discarded the row.");
        }
    }

    private List<Found> locate(List<NetChanges.NetRow> rows) {
        if (rows.isEmpty()) {
            return List.of();
        }
        List<Tuple> origins = rows.stream()
                .map(row -> requireComplete(requireNonNull(row.origin), keyPlaces))
                .toList();
        List<Object> parameters = arrays(origins, keyPlaces);
        parameters.add(0, rows.size());
        // A loop inside a loop, chosen on a poor estimate, would take the square of the time.
        target.execute("SET LOCAL enable_nestloop = off");
        List<Found> found = target.query(
                statements.locate(columnsAt(keyPlaces), narrowingIndex(origins)),
                row -> new Found(rows.get((int) row.number(1) - 1), Tuple.of(row.text(2), row.text(3))),
                parameters.toArray());
        target.execute("SET LOCAL enable_nestloop = on");
        return found;
    }

    /** A column by which to skip most rows cheaply: an indexed one if possible. */
    private int narrowingIndex(List<Tuple> origins) {
        return IntStream.range(0, keyPlaces.length)
                .boxed()
                .filter(index -> Statements.canNarrow(columns.get(keyPlaces[index])))
                .sorted(Comparator.comparing(
                        index -> !columns.get(keyPlaces[index]).leadsIndex()))
                .filter(index -> origins.stream().noneMatch(origin -> origin.isNull(keyPlaces[index])))
                .findFirst()
                .orElse(-1);
    }

    private List<Object> arrays(List<Tuple> tuples, int[] places) {
        List<Object> arrays = new ArrayList<>();
        for (int place : places) {
            arrays.add(new ColumnValues(tuples, place, statements.takesText()));
        }
        return arrays;
    }

    private List<Column> matchedColumns() {
        return keyless ? LOCATION : columnsAt(keyPlaces);
    }

    private List<Column> columnsAt(int[] places) {
        return IntStream.of(places).mapToObj(columns::get).toList();
    }

    private static Tuple requireComplete(Tuple tuple, int[] places) {
        if (tuple.hasUnchanged(places)) {
            throw new RowMismatch("The stream left out a large value that the target does not have.");
        }
        return tuple;
    }

    private static Column systemColumn(String name, String type) {
        return new Column(name, 0, "", 0, type, type, Column.Generation.WRITTEN, false, "=", false);
    }
}
