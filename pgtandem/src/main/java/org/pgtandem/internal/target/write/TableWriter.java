package org.pgtandem.internal.target.write;

import static java.util.Objects.requireNonNull;

import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongConsumer;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TableMatch;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Tuple;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Turns changes to one target table into statements: deletes and updates as sets, and then inserts.
 *
 * <p>Any thread may use it, without a lock. Its only mutable field is its successor, which the thread that has the
 * connection sets. A batch that was prepared with the old writer meanwhile fails its {@link NewCodeGuard}, and is
 * prepared again.
 */
public final class TableWriter {
    /** Adds statements that delete and update. */
    private interface Editing {
        /** @param onMissing told how many of the deleted rows the target did not have, if any */
        void addTo(Pipeline pipeline, LongConsumer onMissing);
    }

    /** The statements for a run of changes, ready to be sent. */
    final class Prepared {
        private final Editing editing;
        private final boolean onlyInserts;
        private final List<Tuple> inserted;

        private Prepared(Editing editing, boolean onlyInserts, List<Tuple> inserted) {
            this.editing = editing;
            this.onlyInserts = onlyInserts;
            this.inserted = inserted;
        }

        long tableOid() {
            return shape.table.oid();
        }

        TableCode code() {
            return shape.code;
        }

        boolean hasFixedPlans() {
            return shape.probes || (onlyInserts && !runsCode());
        }

        /** @param missing is given the number of deleted rows that the target did not have, once they are sent */
        void addTo(Pipeline pipeline, Map<TableName, Long> missing) {
            editing.addTo(pipeline, count -> missing.merge(sourceName(), count, Long::sum));
            Inserts.add(pipeline, shape, inserted);
        }
    }

    private final TableMapping mapping;
    private final String encoding;
    private final ColumnBinding shape;
    private volatile @Nullable TableWriter successor;

    private TableWriter(TableMapping mapping, String encoding, ColumnBinding shape) {
        this.mapping = mapping;
        this.encoding = encoding;
        this.shape = shape;
    }

    /** Blocks if the target's table cannot take the rows. */
    public static TableWriter open(PgConnection target, TableMapping mapping) {
        TableLayout layout = mapping.layout();
        Optional<Table> table = TargetTables.find(target, mapping.targetName());

        List<String> obstacles = table.map(found -> TableMatch.obstacles(layout, found))
                .orElse(List.of("The target has no such table."));
        if (!obstacles.isEmpty()) {
            throw PgtandemException.blocked(Problem.of(
                            "table " + mapping.targetName() + " on the target cannot take the source's changes",
                            String.join(" ", obstacles),
                            "Make the target's table match again.")
                    .at(layout.name().toString(), null, null));
        }
        return of(target, mapping, TableCode.read(target, table.orElseThrow(), layout.written()));
    }

    /** Opens many in the round trips that one takes, and leaves out those that would block. */
    public static Map<TargetName, TableWriter> openAll(PgConnection target, List<TableMapping> mappings) {
        Map<TargetName, Table> tables = TargetTables.findAll(
                target, mappings.stream().map(TableMapping::targetName).toList());
        Map<Table, TableMapping> fitting = new LinkedHashMap<>();
        for (TableMapping mapping : mappings) {
            Table table = tables.get(mapping.targetName());
            if (table != null && TableMatch.obstacles(mapping.layout(), table).isEmpty()) {
                fitting.put(table, mapping);
            }
        }
        Map<TargetName, TableWriter> writers = new HashMap<>();
        TableCode.readAll(
                        target,
                        fitting.keySet(),
                        table -> requireNonNull(fitting.get(table)).layout().written())
                .forEach((table, code) -> {
                    TableMapping mapping = requireNonNull(fitting.get(table));
                    writers.put(mapping.targetName(), of(target, mapping, code));
                });
        return writers;
    }

    private static TableWriter of(PgConnection target, TableMapping mapping, TableCode code) {
        return new TableWriter(
                mapping, target.encoding(), new ColumnBinding(mapping.layout(), code, target.encoding(), false));
    }

    /** The writer for the same table's changes in binary form. */
    public TableWriter forBinary() {
        return new TableWriter(mapping, encoding, new ColumnBinding(shape.layout, shape.code, encoding, true));
    }

    /** This one, or the one that has replaced it since the table was altered on the target. */
    TableWriter current() {
        TableWriter next = successor;
        return next == null ? this : next;
    }

    /** Opens the table again if its {@link NewCodeGuard} no longer holds. Call inside a transaction. */
    void refresh(PgConnection target) {
        if (current().shape.code.on(target).isStale()) {
            successor = reopen(target);
        }
    }

    /** Returns a new writer for the same form of values, which sees the table as it is now. */
    TableWriter reopen(PgConnection target) {
        TableWriter fresh = open(target, mapping);
        return shape.binary ? fresh.forBinary() : fresh;
    }

    /** The name under which conflicts are reported and counted. Commands find a conflict's table by it. */
    TableName sourceName() {
        return mapping.sourceName();
    }

    public TableLayout layout() {
        return shape.layout;
    }

    boolean isBinary() {
        return shape.binary;
    }

    boolean runsCode() {
        return shape.code.exists();
    }

    Table table() {
        return shape.table;
    }

    ColumnBinding shape() {
        return shape;
    }

    /**
     * Works out the changes' net effect, without using the connection. Writing that can break a second unique
     * constraint where applying them in order would not; the caller then tries again with fewer.
     */
    Prepared prepare(List<RowChange> changes) {
        NetChanges net = new NetChanges(shape.keyPlaces, shape.writtenPlaces, changes);
        List<NetChanges.NetRow> existing = net.existing();
        List<Tuple> passingKeys = shape.keyless ? List.of() : net.passingKeys();
        if (existing.isEmpty() && passingKeys.isEmpty()) {
            return new Prepared((pipeline, onMissing) -> {}, true, net.inserted());
        }
        try {
            return new Prepared(editing(net, existing, passingKeys), false, net.inserted());
        } catch (RowCountException mismatch) {
            return new Prepared(
                    (pipeline, onMissing) -> {
                        throw mismatch;
                    },
                    false,
                    List.of());
        }
    }

    private Editing editing(NetChanges net, List<NetChanges.NetRow> existing, List<Tuple> passingKeys) {
        Editing edits = shape.keyless
                ? (pipeline, onMissing) -> KeylessRows.add(pipeline, shape, existing, onMissing)
                : byKey(existing, net.keysMove());
        ArrayStatement passing = deletionOf(passingKeys);
        boolean needsEveryRow = net.deletesUpdatedRows();
        return (pipeline, onMissing) -> {
            edits.addTo(pipeline, missing -> {
                if (needsEveryRow) {
                    throw RowCountException.missingRow();
                }
                onMissing.accept(missing);
            });
            if (passing != null) {
                passing.addExpecting(pipeline, shape.code, 0, found -> {
                    throw new RowCountException("The target has a row with a key that came and went.");
                });
            }
        };
    }

    /** Looks for keys with a DELETE, which the table's owner may run as well. If that finds any, it is rolled back. */
    private @Nullable ArrayStatement deletionOf(List<Tuple> keys) {
        if (keys.isEmpty()) {
            return null;
        }
        ArrayStatement statement = new ArrayStatement(
                shape.deleteStatement(shape.columnsAt(shape.keyPlaces)),
                shape.keyPlaces,
                DeletesAndUpdates.NO_PLACES,
                shape.carriersAt(shape.keyPlaces));
        keys.forEach(key -> statement.add(ColumnBinding.requireComplete(key, shape.keyPlaces), key));
        return statement;
    }

    private Editing byKey(List<NetChanges.NetRow> rows, boolean keysMove) {
        DeletesAndUpdates edits = new DeletesAndUpdates(shape, shape.columnsAt(shape.keyPlaces), shape.keyPlaces);
        // Keys that move keep the order in which they did, since that worked on the source.
        for (NetChanges.NetRow row : keysMove || rows.size() < 2 ? rows : inKeyOrder(rows)) {
            edits.add(row, ColumnBinding.requireComplete(requireNonNull(row.origin), shape.keyPlaces));
        }
        if (keysMove && edits.hasSeveralUpdates()) {
            requireKeysStayApart(rows);
        }
        return edits::addTo;
    }

    /** Roughly in the index's order, the target finds rows with far fewer cache misses. */
    private List<NetChanges.NetRow> inKeyOrder(List<NetChanges.NetRow> rows) {
        int place = shape.leadingKeyPlace();
        long[] order = new long[rows.size()];
        Arrays.setAll(order, index -> requireNonNull(rows.get(index).origin).rank(place) & Long.MAX_VALUE);
        // Each rank's top bits and the row's index share one number, because sorting numbers is fastest.
        int indexBits = Integer.SIZE - Integer.numberOfLeadingZeros(order.length);
        int dropped = Math.max(
                0,
                indexBits
                        + 1
                        - Long.numberOfLeadingZeros(LongStream.of(order).max().orElse(0)));
        Arrays.setAll(order, index -> order[index] >>> dropped << indexBits | index);
        Arrays.sort(order);
        return LongStream.of(order)
                .mapToObj(packed -> rows.get((int) (packed & ((1L << indexBits) - 1))))
                .toList();
    }

    /** One statement could move a row to a key by which the next then finds the wrong row, if no index forbids it. */
    private void requireKeysStayApart(List<NetChanges.NetRow> rows) {
        Map<Integer, NetChanges.NetRow> byOldKey = new HashMap<>();
        boolean alike = false;
        for (NetChanges.NetRow row : rows) {
            alike |= byOldKey.put(requireNonNull(row.origin).hash(shape.keyPlaces), row) != null;
        }
        if (alike
                || rows.stream()
                        .anyMatch(row -> row.values != null
                                && !byOldKey.getOrDefault(row.values.hash(shape.keyPlaces), row)
                                        .equals(row))) {
            throw new RowCountException("A key passes from one row to another.");
        }
    }
}
