package org.pgtandem.internal.target.write;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.BinaryType;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.decode.Tuple;

/**
 * Maps a source table's layout onto its target table. It says which value of a change goes to which column, and which
 * values identify a row.
 */
final class ColumnBinding {
    private static final int MAX_CACHED_UPDATES = 16;

    private enum Change {
        INSERT,
        DELETE
    }

    final TableLayout layout;
    final Table table;
    final TableCode code;
    final StatementBuilder statements;

    /** The target's column for each index in a change's tuple. */
    final List<Column> columns;

    final int[] keyIndexes;
    final int[] writtenIndexes;
    final boolean keyless;

    /** Whether this binding is for changes whose values are in binary format. */
    final boolean binary;

    /** Whether rows are found through the target's own key, by statements whose plans can be cached. */
    final boolean usesKeyLookups;

    private final List<BinaryType> parameterTypes = new ArrayList<>();

    // The statement texts are cached, because building one would take longer than applying a small transaction.
    private final Map<List<Integer>, String> cachedUpdates = new ConcurrentHashMap<>();
    private final Map<Change, String> cachedStatements = new ConcurrentHashMap<>();

    ColumnBinding(TableLayout layout, TableCode code, String encoding, boolean binary) {
        this.code = code;
        this.binary = binary;
        this.layout = layout;
        this.table = code.table();
        this.usesKeyLookups = !table.partitioned()
                && !code.hasCode()
                && !table.key().isEmpty()
                && layout.key().containsAll(table.key())
                && IntStream.of(layout.identifyingIndexes())
                        .allMatch(index ->
                                BinaryType.named(layout.types().get(index)).isPresent());
        this.statements =
                new StatementBuilder(code.tableOrView(), encoding, code.isSandboxed(), usesKeyLookups, binary);
        Map<String, Column> byName = table.columnsByName();
        this.columns = layout.columns().stream()
                .map(name -> requireNonNull(byName.get(name)))
                .toList();
        this.keyIndexes = layout.identifyingIndexes();
        this.writtenIndexes = layout.indexesOf(layout.writtenColumns());
        this.keyless = layout.key().isEmpty();
        for (int index = 0; index < columns.size(); index++) {
            parameterTypes.add(binary ? binaryType(index) : textParameterType());
        }
    }

    String insertStatement() {
        return cachedStatements.computeIfAbsent(Change.INSERT, unused -> statements.insert(columnsAt(writtenIndexes)));
    }

    /**
     * Returns the text of the DELETE statement.
     *
     * @param matched the columns that identify a row: the key, or tableoid and ctid in a keyless table. They must be
     *     the same in every call, because the text is cached
     */
    String deleteStatement(List<Column> matched) {
        return cachedStatements.computeIfAbsent(Change.DELETE, unused -> statements.delete(matched));
    }

    /**
     * Returns the text of the UPDATE statement that assigns the columns at these indexes.
     *
     * @param matched as for {@link #deleteStatement}
     */
    String updateStatement(List<Column> matched, int[] assignedIndexes) {
        if (cachedUpdates.size() > MAX_CACHED_UPDATES) {
            cachedUpdates.clear();
        }
        return cachedUpdates.computeIfAbsent(
                IntStream.of(assignedIndexes).boxed().toList(),
                unused -> statements.update(matched, columnsAt(assignedIndexes)));
    }

    /** Returns the element types of the array parameters for the values at these indexes. */
    List<BinaryType> parameterTypesAt(int[] indexes) {
        return IntStream.of(indexes).mapToObj(parameterTypes::get).toList();
    }

    BinaryType textParameterType() {
        return statements.takesText() ? BinaryType.TEXT : BinaryType.BYTEA;
    }

    List<Column> columnsAt(int[] indexes) {
        return IntStream.of(indexes).mapToObj(columns::get).toList();
    }

    /** Returns the tuple index of the first key column that leads an index on the target, or 0 if none does. */
    int leadingKeyIndex() {
        return IntStream.of(keyIndexes)
                .filter(index -> columns.get(index).leadsIndex())
                .findFirst()
                .orElse(0);
    }

    private BinaryType binaryType(int index) {
        return BinaryType.named(layout.types().get(index))
                .filter(type -> type.oid() == columns.get(index).typeOid() && !code.isSandboxed())
                .orElseThrow(() -> Failures.transientFailure("table " + layout.name() + " needs its changes as text"));
    }

    static Tuple requireComplete(Tuple tuple, int[] indexes) {
        if (tuple.hasUnchanged(indexes)) {
            throw new RowCountException("The stream left out a large value that the target does not have.");
        }
        return tuple;
    }
}
