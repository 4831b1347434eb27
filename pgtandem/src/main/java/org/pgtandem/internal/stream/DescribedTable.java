package org.pgtandem.internal.stream;

import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.RowTransform;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Tuple;
import org.pgtandem.output.Change;
import org.pgtandem.output.ColumnDefinition;
import org.pgtandem.output.MoneyFormat;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Values;
import org.pgtandem.output.WalPosition;

/**
 * A table as a plugin sees it. All row events are built here from the source's rows, so that none can bypass the
 * mapping.
 */
final class DescribedTable implements TableDefinition {
    record Field(int id, String name, DataType type, boolean isGenerated, boolean isAlwaysIdentity, boolean isMasked)
            implements ColumnDefinition {}

    private final long id;
    private final TargetName name;
    private final RowTransform transform;
    private final List<ColumnDefinition> columns;
    private final List<Integer> primaryKey;
    private final List<Integer> identity;
    private final List<Integer> identityInIndexOrder;
    private final boolean fullIdentity;
    private final Map<String, String> settings;
    private final Optional<MoneyFormat> moneyFormat;
    private final Map<String, Integer> columnIndexes = new HashMap<>();
    private final BitSet inIdentity = new BitSet();

    DescribedTable(
            long id,
            TargetName name,
            RowTransform transform,
            List<Field> fields,
            List<Integer> primaryKey,
            List<Integer> identity,
            List<Integer> identityInIndexOrder,
            boolean fullIdentity,
            MoneyFormat moneyFormat,
            Map<String, String> settings) {
        this.id = id;
        this.settings = settings;
        this.name = name;
        this.columns = List.copyOf(fields);
        this.primaryKey = List.copyOf(primaryKey);
        this.identity = List.copyOf(identity);
        this.identityInIndexOrder = List.copyOf(identityInIndexOrder);
        this.fullIdentity = fullIdentity;
        this.transform = transform;
        this.moneyFormat = Optional.of(moneyFormat)
                .filter(unused -> fields.stream().anyMatch(field -> field.type().mayHoldMoney()));
        fields.forEach(field -> columnIndexes.put(field.name(), columnIndexes.size()));
        identity.forEach(inIdentity::set);
    }

    @Override
    public long id() {
        return id;
    }

    @Override
    public String schema() {
        return name.schema();
    }

    @Override
    public String name() {
        return name.name();
    }

    @Override
    public List<ColumnDefinition> columns() {
        return columns;
    }

    @Override
    public List<Integer> primaryKey() {
        return primaryKey;
    }

    @Override
    public List<Integer> identity() {
        return identity;
    }

    @Override
    public List<Integer> identityInIndexOrder() {
        return identityInIndexOrder;
    }

    @Override
    public boolean hasFullIdentity() {
        return fullIdentity;
    }

    @Override
    public Optional<MoneyFormat> moneyFormat() {
        return moneyFormat;
    }

    @Override
    public Map<String, String> settings() {
        return settings;
    }

    @Override
    public String toString() {
        return name.toString();
    }

    int indexOf(String column) {
        Integer index = columnIndexes.get(column);
        if (index == null) {
            throw new IllegalArgumentException("table " + name + " has no column " + Sql.readable(column));
        }
        return index;
    }

    boolean isInIdentity(int column) {
        return inIdentity.get(column);
    }

    /** Returns the event for a change from the stream. */
    Events.RowEvent changeEvent(Transaction transaction, RowChange received, boolean superseded) {
        RowChange change = transform.apply(received);
        return new Events.RowEvent(
                kindOf(change),
                transaction,
                new WalPosition(change.lsnOrXid()),
                this,
                values(change.before(), false),
                values(change.after(), true),
                superseded);
    }

    /** Returns the event for a row of a snapshot. */
    Events.RowEvent snapshotEvent(Transaction transaction, WalPosition position, Tuple row) {
        return new Events.RowEvent(
                Change.Kind.SNAPSHOT,
                transaction,
                position,
                this,
                Optional.empty(),
                values(transform.apply(row), true),
                false);
    }

    /**
     * Wraps a tuple for the plugin.
     *
     * @param wholeRow false for an old row, in which NULL outside the replica identity means that the column was not
     *     sent
     */
    private Optional<Values> values(@Nullable Tuple tuple, boolean wholeRow) {
        return tuple == null ? Optional.empty() : Optional.of(new TupleValues(this, tuple, wholeRow));
    }

    private static Change.Kind kindOf(RowChange change) {
        if (change.isInsert()) {
            return Change.Kind.INSERT;
        }
        return change.after() == null ? Change.Kind.DELETE : Change.Kind.UPDATE;
    }
}
