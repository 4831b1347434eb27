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
    private static final int MOST_UPDATE_TEXTS = 16;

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

    final int[] keyPlaces;
    final int[] writtenPlaces;
    final boolean keyless;

    /** Whether this binding is for changes whose values are in binary format. */
    final boolean binary;

    /** Whether rows are found through the target's own key, by statements whose plans can be cached. */
    final boolean probes;

    private final List<BinaryType> carriers = new ArrayList<>();

    // The statement texts are cached, because building one would take longer than applying a small transaction.
    private final Map<List<Integer>, String> updates = new ConcurrentHashMap<>();
    private final Map<Change, String> texts = new ConcurrentHashMap<>();

    ColumnBinding(TableLayout layout, TableCode code, String encoding, boolean binary) {
        this.code = code;
        this.binary = binary;
        this.layout = layout;
        this.table = code.table();
        this.probes = !table.partitioned()
                && !code.exists()
                && !table.key().isEmpty()
                && layout.key().containsAll(table.key())
                && IntStream.of(layout.identifyingPlaces())
                        .allMatch(place ->
                                BinaryType.named(layout.types().get(place)).isPresent());
        this.statements = new StatementBuilder(code.addressed(), encoding, code.isConfined(), probes, binary);
        Map<String, Column> byName = table.columnsByName();
        this.columns = layout.columns().stream()
                .map(name -> requireNonNull(byName.get(name)))
                .toList();
        this.keyPlaces = layout.identifyingPlaces();
        this.writtenPlaces = layout.places(layout.written());
        this.keyless = layout.key().isEmpty();
        for (int place = 0; place < columns.size(); place++) {
            carriers.add(binary ? binaryType(place) : textCarrier());
        }
    }

    String insertStatement() {
        return texts.computeIfAbsent(Change.INSERT, unused -> statements.insert(columnsAt(writtenPlaces)));
    }

    /**
     * Returns the text of the DELETE statement.
     *
     * @param matched the columns that identify a row: the key, or tableoid and ctid in a keyless table. They must be
     *     the same in every call, because the text is cached
     */
    String deleteStatement(List<Column> matched) {
        return texts.computeIfAbsent(Change.DELETE, unused -> statements.delete(matched));
    }

    /**
     * Returns the text of the UPDATE statement that assigns the columns at these indexes.
     *
     * @param matched as for {@link #deleteStatement}
     */
    String updateStatement(List<Column> matched, int[] assignedPlaces) {
        if (updates.size() > MOST_UPDATE_TEXTS) {
            updates.clear();
        }
        return updates.computeIfAbsent(
                IntStream.of(assignedPlaces).boxed().toList(),
                unused -> statements.update(matched, columnsAt(assignedPlaces)));
    }

    /** Returns the element types of the array parameters for the values at these indexes. */
    List<BinaryType> carriersAt(int[] places) {
        return IntStream.of(places).mapToObj(carriers::get).toList();
    }

    BinaryType textCarrier() {
        return statements.takesText() ? BinaryType.TEXT : BinaryType.BYTEA;
    }

    List<Column> columnsAt(int[] places) {
        return IntStream.of(places).mapToObj(columns::get).toList();
    }

    /** Returns the tuple index of the first key column that leads an index on the target, or 0 if none does. */
    int leadingKeyPlace() {
        return IntStream.of(keyPlaces)
                .filter(place -> columns.get(place).leadsIndex())
                .findFirst()
                .orElse(0);
    }

    private BinaryType binaryType(int place) {
        return BinaryType.named(layout.types().get(place))
                .filter(type -> type.oid() == columns.get(place).typeOid() && !code.isConfined())
                .orElseThrow(() -> Failures.transientFailure("table " + layout.name() + " needs its changes as text"));
    }

    static Tuple requireComplete(Tuple tuple, int[] places) {
        if (tuple.hasUnchanged(places)) {
            throw new RowCountException("The stream left out a large value that the target does not have.");
        }
        return tuple;
    }
}
