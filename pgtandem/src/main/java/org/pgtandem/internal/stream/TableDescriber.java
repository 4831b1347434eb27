package org.pgtandem.internal.stream;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.RowTransform;
import org.pgtandem.internal.mapping.TableVersion;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.decode.RelationMessage;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Describes tables to the plugin. Names, types and the replica identity come from the stream's relation messages.
 * Everything else comes from the table history at the stream's position or, failing that, from the current catalog.
 */
final class TableDescriber {
    private static final Logger LOG = LoggerFactory.getLogger(TableDescriber.class);

    private static final String ATTRIBUTES = """
            SELECT attname, attgenerated <> '', attidentity = 'a', (
                SELECT array_position((indkey::int2[])[0:indnkeyatts - 1], attnum) FROM pg_index WHERE indrelid = attrelid AND indisprimary) AS place, attnum
            FROM pg_attribute WHERE attrelid = ?::oid AND attnum > 0 AND NOT attisdropped ORDER BY place
            """;

    private static final String IDENTITY_INDEX = """
            SELECT attname FROM pg_index, unnest(indkey::int2[]) WITH ORDINALITY AS part (number, place), pg_attribute
            WHERE indrelid = ?::oid AND indisreplident AND place <= indnkeyatts AND attrelid = indrelid AND attnum = number
            ORDER BY place
            """;

    /**
     * Checks whether writing a row evaluates an expression: a generated column, a domain or CHECK constraint, or an
     * expression in an index or a partition key.
     */
    private static final String HAS_EXPRESSIONS = """
            SELECT EXISTS (
                    SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
                    WHERE attrelid = c.oid AND attnum > 0 AND (attgenerated <> '' OR typtype = 'd'))
                OR relchecks > 0
                OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND (indexprs IS NOT NULL OR indpred IS NOT NULL))
                OR EXISTS (SELECT FROM pg_partition_ancestors(c.oid) JOIN pg_partitioned_table ON partrelid = relid WHERE partexprs IS NOT NULL)
            FROM pg_class c WHERE oid = ?::oid
            """;

    private record Attribute(
            String name, boolean generated, boolean alwaysIdentity, boolean inPrimaryKey, int number) {}

    private record Cached(RelationMessage relation, DescribedTable definition, boolean hasGuessedIds) {}

    private final ControlConnection control;
    private final TableHistory history;
    private final Mapping mapping;
    private final TypeCatalog types;
    private final CachedSettings settings;
    private final MoneyLocale money;
    private final boolean streamsGeneratedColumns;
    private final ColumnIds columnIds;
    private final Map<Long, Cached> cache = new HashMap<>();

    TableDescriber(ControlConnection control, TableHistory history, Mapping mapping, CachedSettings settings) {
        this.settings = settings;
        this.money = new MoneyLocale(control, settings);
        this.control = control;
        this.history = history;
        this.mapping = mapping;
        this.types = new TypeCatalog(control);
        this.streamsGeneratedColumns = control.query(PgConnection::major) >= 18;
        this.columnIds = new ColumnIds(control, streamsGeneratedColumns);
    }

    TypeCatalog types() {
        return types;
    }

    MoneyLocale money() {
        return money;
    }

    /**
     * Discards the cached user-defined types, and the tables that use them. Call this after DDL, which can change a
     * type without the source sending new relation messages.
     */
    void invalidateUserTypes() {
        types.invalidateUserTypes();
        cache.values()
                .removeIf(cached -> cached.definition().columns().stream()
                        .anyMatch(column -> !column.type().isBuiltIn()));
    }

    /** Discards all cached tables. Call this when the settings have changed. */
    void invalidateAll() {
        cache.clear();
    }

    /**
     * Describes the table of a change. If its columns' ids cannot be told, its rows are to be sent again.
     *
     * @param commit the commit LSN of the change's transaction
     */
    @SuppressWarnings("ReferenceEquality") // The decoder reuses the object until the source sends a new one.
    DescribedTable describe(RelationMessage relation, Lsn commit) {
        long oid = relation.oid();
        Cached cached = cache.get(oid);
        if (cached == null
                || cached.relation() != relation
                || (cached.hasGuessedIds() && !history.needsSnapshot(oid))) {
            RelationMessage.Decoded decoded = relation.decode();
            Optional<StreamTable> known = history.find(oid);
            ColumnIds.Found ids = columnIds.of(oid, decoded.fields(), known);
            boolean hasGuessedIds = ids.isGuess() && known.isPresent();
            if (hasGuessedIds && !history.needsSnapshot(oid)) {
                LOG.info(
                        "cannot tell which columns of table {} were dropped, added or renamed; its rows will be sent again",
                        decoded.name());
                history.save(List.of(known.get()
                        .with(
                                commit.next(),
                                StreamTable.State.STALE,
                                known.get().membership())));
            }
            cached = new Cached(
                    relation, describe(oid, decoded, ids.numbers(), relation.identityIndexes(), known), hasGuessedIds);
            cache.put(oid, cached);
        }
        return cached.definition();
    }

    /** Describes a table that was read under a snapshot. */
    DescribedTable describe(Table table, StreamTable known) {
        TableLayout layout = known.layout();
        Map<String, Column> columns = table.columnsByName();
        List<RelationMessage.Field> fields = layout.columns().stream()
                .map(name -> requireNonNull(columns.get(name)))
                .map(column -> new RelationMessage.Field(column.name(), column.typeOid(), column.modifier()))
                .toList();
        int[] identity = layout.indexesOf(table.replicaIdentity() == 'f' ? layout.columns() : table.key());
        return describe(
                table.oid(),
                new RelationMessage.Decoded(table.name(), table.replicaIdentity(), fields),
                known.attnums(),
                IntStream.of(identity).boxed().toList(),
                Optional.of(known));
    }

    private DescribedTable describe(
            long oid,
            RelationMessage.Decoded table,
            List<Long> numbers,
            List<Integer> identity,
            Optional<StreamTable> known) {
        List<String> names =
                table.fields().stream().map(RelationMessage.Field::name).toList();
        List<Attribute> inCatalog = control.query(source -> source.query(
                ATTRIBUTES,
                row -> new Attribute(
                        row.text(1), row.flag(2), row.flag(3), row.textOrNull(4) != null, (int) row.number(5)),
                oid));
        Optional<StreamTable> inHistory =
                known.filter(entry -> entry.layout().columns().equals(names));
        List<String> generated = inHistory
                .map(entry -> entry.layout().generated())
                .orElseGet(() -> namesOf(inCatalog, Attribute::generated));
        List<String> always = inHistory
                .map(StreamTable::alwaysIdentity)
                .orElseGet(() -> namesOf(inCatalog, Attribute::alwaysIdentity));
        Set<String> seen = new HashSet<>(namesOf(inCatalog, any -> true));
        known.ifPresent(entry -> seen.addAll(entry.layout().columns()));
        Map<Integer, String> earlier =
                known.map(StreamTable::columnNamesByAttnum).orElse(Map.of());
        // A money value is hashed as the C locale prints it, so that its hash stays the same when lc_monetary changes.
        RowTransform transform = mapping.rowTransform(
                new TableVersion(
                        oid,
                        table.name(),
                        names,
                        earlier,
                        seen,
                        droppedGeneratedColumns(names, known, inCatalog, seen)),
                index -> money.toC(table.fields().get(index).type()));
        List<DescribedTable.Field> fields = new ArrayList<>();
        for (RelationMessage.Field field : table.fields()) {
            int index = fields.size();
            fields.add(new DescribedTable.Field(
                    numbers.get(index).intValue(),
                    field.name(),
                    transform.makesText(index) ? DataType.TEXT : types.of(field.type(), field.modifier()),
                    generated.contains(field.name()),
                    always.contains(field.name()),
                    transform.masks(index)));
        }
        List<String> keyAtPosition = switch (table.identity()) {
            case 'd' -> identity.stream().map(names::get).toList();
            case 'f' ->
                inHistory
                        .map(entry -> entry.layout().key())
                        .orElseGet(() -> namesOf(inCatalog, Attribute::inPrimaryKey));
            default -> namesOf(inCatalog, Attribute::inPrimaryKey);
        };
        List<Integer> primaryKey = keyIndexes(names, keyAtPosition, namesOf(inCatalog, Attribute::inPrimaryKey));
        List<Integer> identityInIndexOrder = switch (table.identity()) {
            case 'd' -> primaryKey;
            case 'i' ->
                keyIndexes(
                        names,
                        identity.stream().map(names::get).toList(),
                        control.query(source -> source.query(IDENTITY_INDEX, row -> row.text(1), oid)));
            default -> identity;
        };
        return new DescribedTable(
                oid,
                mapping.targetName(table.name()),
                transform,
                fields,
                primaryKey,
                identity,
                identityInIndexOrder,
                table.identity() == 'f',
                money.format(),
                control.query(source -> source.queryBoolean(HAS_EXPRESSIONS, oid)) ? settings.values() : Map.of());
    }

    /**
     * Returns the columns that were or may have been generated, and have since been dropped along with their
     * expressions.
     */
    private Set<String> droppedGeneratedColumns(
            List<String> names, Optional<StreamTable> known, List<Attribute> inCatalog, Set<String> seen) {
        Set<String> columns = new HashSet<>();
        known.ifPresent(table -> {
            Map<Integer, String> gone = new HashMap<>(table.columnNamesByAttnum());
            inCatalog.forEach(attribute -> gone.remove(attribute.number()));
            gone.values().stream().filter(table.layout().generated()::contains).forEach(columns::add);
        });
        if (streamsGeneratedColumns) {
            names.stream().filter(name -> !seen.contains(name)).forEach(columns::add);
        }
        return columns;
    }

    /**
     * Returns the indexes of the key's columns, or none if a column is missing. Only the catalog knows their order, so
     * the current key is used if it has the same columns.
     */
    private static List<Integer> keyIndexes(List<String> names, List<String> keyAtPosition, List<String> currentKey) {
        List<String> key = Set.copyOf(keyAtPosition).equals(Set.copyOf(currentKey)) ? currentKey : keyAtPosition;
        return names.containsAll(key) ? key.stream().map(names::indexOf).toList() : List.of();
    }

    private static List<String> namesOf(List<Attribute> attributes, Predicate<Attribute> test) {
        return attributes.stream().filter(test).map(Attribute::name).toList();
    }
}
