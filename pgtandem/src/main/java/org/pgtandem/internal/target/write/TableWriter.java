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
 * Turns changes to one target table into statements: first set-based deletes and updates, and then inserts.
 *
 * <p>Any thread may use an instance without a lock. Its only mutable field is its successor, which the thread that has
 * the connection sets when it finds the table altered. A batch that was prepared with the old writer in the meantime
 * fails its {@link NewCodeGuard}, and is prepared again.
 */
public final class TableWriter {
    /** Adds the DELETE and UPDATE statements to a pipeline. */
    private interface DeleteAndUpdateStep {
        /** @param onMissing is called with the number of deleted rows that the target did not have, if there are any */
        void addTo(Pipeline pipeline, LongConsumer onMissing);
    }

    /** The statements for a series of changes, ready to be sent. */
    final class Prepared {
        private final DeleteAndUpdateStep deletesAndUpdates;
        private final boolean onlyInserts;
        private final List<Tuple> inserted;

        private Prepared(DeleteAndUpdateStep deletesAndUpdates, boolean onlyInserts, List<Tuple> inserted) {
            this.deletesAndUpdates = deletesAndUpdates;
            this.onlyInserts = onlyInserts;
            this.inserted = inserted;
        }

        long tableOid() {
            return binding.table.oid();
        }

        TableCode code() {
            return binding.code;
        }

        boolean usesGenericPlans() {
            return binding.usesKeyLookups || (onlyInserts && !runsCode());
        }

        /**
         * Adds the statements to a pipeline.
         *
         * @param missing receives, once the statements are sent, the number of deleted rows that the target did not
         *     have
         */
        void addTo(Pipeline pipeline, Map<TableName, Long> missing) {
            deletesAndUpdates.addTo(pipeline, count -> missing.merge(sourceName(), count, Long::sum));
            Inserts.add(pipeline, binding, inserted);
        }
    }

    private final TableMapping mapping;
    private final String encoding;
    private final ColumnBinding binding;
    private volatile @Nullable TableWriter successor;

    private TableWriter(TableMapping mapping, String encoding, ColumnBinding binding) {
        this.mapping = mapping;
        this.encoding = encoding;
        this.binding = binding;
    }

    /**
     * Returns a writer for a table. Throws a blocking failure if the target's table is missing or cannot store the
     * source's rows.
     */
    public static TableWriter open(PgConnection target, TableMapping mapping) {
        TableLayout layout = mapping.layout();
        Optional<Table> table = TargetTables.find(target, mapping.targetName());

        List<String> obstacles = table.map(found -> TableMatch.incompatibilities(layout, found))
                .orElse(List.of("The target has no such table."));
        if (!obstacles.isEmpty()) {
            throw PgtandemException.blocked(Problem.of(
                            "table " + mapping.targetName() + " on the target cannot take the source's changes",
                            String.join(" ", obstacles),
                            "Make the target's table match again.")
                    .at(layout.name().toString(), null, null));
        }
        return of(target, mapping, TableCode.read(target, table.orElseThrow(), layout.writtenColumns()));
    }

    /**
     * Opens writers for many tables, in as few round trips as one table needs. Tables for which {@link #open} would
     * fail are omitted.
     */
    public static Map<TargetName, TableWriter> openAll(PgConnection target, List<TableMapping> mappings) {
        Map<TargetName, Table> tables = TargetTables.findAll(
                target, mappings.stream().map(TableMapping::targetName).toList());
        Map<Table, TableMapping> compatible = new LinkedHashMap<>();
        for (TableMapping mapping : mappings) {
            Table table = tables.get(mapping.targetName());
            if (table != null
                    && TableMatch.incompatibilities(mapping.layout(), table).isEmpty()) {
                compatible.put(table, mapping);
            }
        }
        Map<TargetName, TableWriter> writers = new HashMap<>();
        TableCode.readAll(
                        target,
                        compatible.keySet(),
                        table -> requireNonNull(compatible.get(table)).layout().writtenColumns())
                .forEach((table, code) -> {
                    TableMapping mapping = requireNonNull(compatible.get(table));
                    writers.put(mapping.targetName(), of(target, mapping, code));
                });
        return writers;
    }

    private static TableWriter of(PgConnection target, TableMapping mapping, TableCode code) {
        return new TableWriter(
                mapping, target.encoding(), new ColumnBinding(mapping.layout(), code, target.encoding(), false));
    }

    /** Returns a writer for the same table that takes changes in binary format. */
    public TableWriter forBinary() {
        return new TableWriter(mapping, encoding, new ColumnBinding(binding.layout, binding.code, encoding, true));
    }

    /** Returns this writer, or the writer that replaced it after the table was altered on the target. */
    TableWriter current() {
        TableWriter next = successor;
        return next == null ? this : next;
    }

    /**
     * Replaces this writer if its {@link NewCodeGuard} shows that the table was altered. Call it inside a transaction.
     */
    void refresh(PgConnection target) {
        if (current().binding.code.sandbox(target).isStale()) {
            successor = reopen(target);
        }
    }

    /** Returns a new writer for the same value format, based on the table's current definition. */
    TableWriter reopen(PgConnection target) {
        TableWriter fresh = open(target, mapping);
        return binding.binary ? fresh.forBinary() : fresh;
    }

    /**
     * Returns the name under which conflicts are reported and counted. Commands use this name to find a conflict's
     * table.
     */
    TableName sourceName() {
        return mapping.sourceName();
    }

    public TableLayout layout() {
        return binding.layout;
    }

    boolean isBinary() {
        return binding.binary;
    }

    boolean runsCode() {
        return binding.code.hasCode();
    }

    Table table() {
        return binding.table;
    }

    ColumnBinding binding() {
        return binding;
    }

    /**
     * Computes the net effect of the changes and builds its statements, without using a connection. Writing the net
     * effect can violate a second unique constraint where applying the changes in order would not. The caller then
     * retries with fewer changes.
     */
    Prepared prepare(List<RowChange> changes) {
        NetChanges net = new NetChanges(binding.keyIndexes, binding.writtenIndexes, changes);
        List<NetChanges.NetRow> existing = net.existing();
        List<Tuple> temporaryKeys = binding.keyless ? List.of() : net.temporaryKeys();
        if (existing.isEmpty() && temporaryKeys.isEmpty()) {
            return new Prepared((pipeline, onMissing) -> {}, true, net.inserted());
        }
        try {
            return new Prepared(prepareDeletesAndUpdates(net, existing, temporaryKeys), false, net.inserted());
        } catch (RowCountException mismatch) {
            return new Prepared(
                    (pipeline, onMissing) -> {
                        throw mismatch;
                    },
                    false,
                    List.of());
        }
    }

    private DeleteAndUpdateStep prepareDeletesAndUpdates(
            NetChanges net, List<NetChanges.NetRow> existing, List<Tuple> temporaryKeys) {
        DeleteAndUpdateStep edits = binding.keyless
                ? (pipeline, onMissing) -> KeylessRows.add(pipeline, binding, existing, onMissing)
                : byKey(existing, net.changesKeys());
        ArrayStatement temporaryKeyCheck = absenceCheck(temporaryKeys);
        boolean needsEveryRow = net.deletesUpdatedRows();
        return (pipeline, onMissing) -> {
            edits.addTo(pipeline, missing -> {
                if (needsEveryRow) {
                    throw RowCountException.missingRow();
                }
                onMissing.accept(missing);
            });
            if (temporaryKeyCheck != null) {
                temporaryKeyCheck.addExpecting(pipeline, binding.code, 0, found -> {
                    throw new RowCountException(
                            "The target has a row with a key that the source used only temporarily.");
                });
            }
        };
    }

    /**
     * Returns a statement that checks that the target has none of these keys, or null if there are no keys. The check
     * is a DELETE because a sandbox can run that as the table's owner too. If it deletes any row, it is rolled back.
     */
    private @Nullable ArrayStatement absenceCheck(List<Tuple> keys) {
        if (keys.isEmpty()) {
            return null;
        }
        ArrayStatement statement = new ArrayStatement(
                binding.deleteStatement(binding.columnsAt(binding.keyIndexes)),
                binding.keyIndexes,
                DeletesAndUpdates.NO_INDEXES,
                binding.parameterTypesAt(binding.keyIndexes));
        keys.forEach(key -> statement.add(ColumnBinding.requireComplete(key, binding.keyIndexes), key));
        return statement;
    }

    private DeleteAndUpdateStep byKey(List<NetChanges.NetRow> rows, boolean changesKeys) {
        DeletesAndUpdates edits =
                new DeletesAndUpdates(binding, binding.columnsAt(binding.keyIndexes), binding.keyIndexes);
        // If any key changes, the rows stay in their original order, because that order worked on the source.
        for (NetChanges.NetRow row : changesKeys || rows.size() < 2 ? rows : inKeyOrder(rows)) {
            edits.add(row, ColumnBinding.requireComplete(requireNonNull(row.origin), binding.keyIndexes));
        }
        if (changesKeys && edits.hasSeveralUpdates()) {
            requireNoKeyReuse(rows);
        }
        return edits::addTo;
    }

    /** Sorts the rows roughly into index order, in which the target finds them with far fewer cache misses. */
    private List<NetChanges.NetRow> inKeyOrder(List<NetChanges.NetRow> rows) {
        int leadingKey = binding.leadingKeyIndex();
        long[] order = new long[rows.size()];
        Arrays.setAll(order, index -> requireNonNull(rows.get(index).origin).sortKey(leadingKey) & Long.MAX_VALUE);
        // The top bits of each rank and the row's index are packed into one long, because sorting primitives is
        // fastest.
        int indexBits = Integer.SIZE - Integer.numberOfLeadingZeros(order.length);
        int droppedBits = Math.max(
                0,
                indexBits
                        + 1
                        - Long.numberOfLeadingZeros(LongStream.of(order).max().orElse(0)));
        Arrays.setAll(order, index -> order[index] >>> droppedBits << indexBits | index);
        Arrays.sort(order);
        return LongStream.of(order)
                .mapToObj(packed -> rows.get((int) (packed & ((1L << indexBits) - 1))))
                .toList();
    }

    /**
     * Fails if a row's new key may be another row's old key. Unless an index forbids it, one UPDATE could then give a
     * row the key by which the next UPDATE looks for a different row.
     */
    private void requireNoKeyReuse(List<NetChanges.NetRow> rows) {
        Map<Integer, NetChanges.NetRow> byOldKey = new HashMap<>();
        boolean hashesCollide = false;
        for (NetChanges.NetRow row : rows) {
            hashesCollide |= byOldKey.put(requireNonNull(row.origin).hash(binding.keyIndexes), row) != null;
        }
        if (hashesCollide
                || rows.stream()
                        .anyMatch(row -> row.values != null
                                && !byOldKey.getOrDefault(row.values.hash(binding.keyIndexes), row)
                                        .equals(row))) {
            throw new RowCountException("One row's new key is another row's old key.");
        }
    }
}
