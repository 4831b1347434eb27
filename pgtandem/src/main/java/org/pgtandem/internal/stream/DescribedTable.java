package org.pgtandem.internal.stream;

import static java.util.Objects.requireNonNull;

import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.decode.Tuple;
import org.pgtandem.internal.source.decode.TupleBuilder;
import org.pgtandem.model.Mask;
import org.pgtandem.output.ColumnDefinition;
import org.pgtandem.output.MoneyFormat;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Values;

/** A table as a plugin sees it, and how its rows are masked. */
final class DescribedTable implements TableDefinition {
    /** One column. */
    record Field(
            String name, DataType type, boolean isGenerated, boolean isAlwaysIdentity, Optional<Masks.Masking> masking)
            implements ColumnDefinition {
        @Override
        public boolean isMasked() {
            return masking.isPresent();
        }
    }

    private final TableName name;
    private final List<Field> fields;
    private final List<ColumnDefinition> columns;
    private final List<Integer> primaryKey;
    private final List<Integer> identity;
    private final List<Integer> identityInIndexOrder;
    private final boolean fullIdentity;
    private final boolean masked;
    private final Map<String, String> settings;
    private final Optional<MoneyFormat> moneyFormat;
    private final Map<String, Integer> places = new HashMap<>();
    private final BitSet inIdentity = new BitSet();

    DescribedTable(
            TableName name,
            List<Field> fields,
            List<Integer> primaryKey,
            List<Integer> identity,
            List<Integer> identityInIndexOrder,
            boolean fullIdentity,
            MoneyFormat moneyFormat,
            Map<String, String> settings) {
        this.settings = settings;
        this.name = name;
        this.fields = fields;
        this.columns = List.copyOf(fields);
        this.primaryKey = List.copyOf(primaryKey);
        this.identity = List.copyOf(identity);
        this.identityInIndexOrder = List.copyOf(identityInIndexOrder);
        this.fullIdentity = fullIdentity;
        this.masked = fields.stream().anyMatch(Field::isMasked);
        this.moneyFormat = Optional.of(moneyFormat)
                .filter(unused -> fields.stream().anyMatch(field -> field.type().mayHoldMoney()));
        fields.forEach(field -> places.put(field.name(), places.size()));
        identity.forEach(inIdentity::set);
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

    int placeOf(String column) {
        Integer place = places.get(column);
        if (place == null) {
            throw new IllegalArgumentException("table " + name + " has no column " + Sql.readable(column));
        }
        return place;
    }

    boolean isInIdentity(int column) {
        return inIdentity.get(column);
    }

    /** @param wholeRow false for an old key, which has NULL for the other columns */
    Optional<Values> values(@Nullable Tuple tuple, boolean wholeRow) {
        return tuple == null
                ? Optional.empty()
                : Optional.of(new TupleValues(this, masked ? mask(tuple) : tuple, wholeRow));
    }

    private Tuple mask(Tuple tuple) {
        Map<Integer, byte[]> replaced = new HashMap<>();
        int length = 0;
        for (int column = 0; column < tuple.size(); column++) {
            if (tuple.isNull(column) || tuple.isUnchanged(column)) {
                continue;
            }
            Optional<Masks.Masking> masking = fields.get(column).masking();
            if (masking.isPresent()) {
                replaced.put(column, masking.get().replace().apply(TupleValues.copy(tuple, column)));
            }
            length += masking.isPresent() ? requireNonNull(replaced.get(column)).length : tuple.length(column);
        }
        TupleBuilder builder = new TupleBuilder(tuple.size(), length);
        for (int column = 0; column < tuple.size(); column++) {
            byte[] replacement = replaced.get(column);
            if (replacement == null) {
                builder.add(tuple, column);
            } else if (fields.get(column).masking().orElseThrow().method() == Mask.Method.NULL) {
                builder.addNull();
            } else {
                builder.add(replacement);
            }
        }
        return builder.build();
    }
}
