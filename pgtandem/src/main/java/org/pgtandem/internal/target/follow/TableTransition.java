package org.pgtandem.internal.target.follow;

import static java.util.stream.Collectors.toMap;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.schema.ColumnHistory;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.decode.RelationMessage;
import org.pgtandem.internal.target.store.StoredTable;

/**
 * One replicated table whose definition on the source has changed. This decides whether its rows can stay, and under
 * which layout the stream's changes are written until the stream has reached the new definition.
 *
 * <p>A stored layout names the columns as the stored model does, which is also how the target names them.
 */
final class TableTransition {
    private static final String MISSING_VALUES =
            "SELECT attname, coalesce(attmissingval::text, '') FROM pg_attribute WHERE attrelid = to_regclass(?) AND attnum > 0";

    final StoredTable stored;
    final ObjectId id;

    private final Table now;
    private final SchemaModel base;
    private final SourceReading reading;

    /** The source's number for each column of the stored model, by its name there. */
    private final Map<String, Long> numbers;

    TableTransition(StoredTable stored, Table now, SchemaModel base, SourceReading reading) {
        this.stored = stored;
        this.id = ObjectId.ofRelation(stored.oid());
        this.now = now;
        this.base = base;
        this.reading = reading;
        this.numbers = base.partsOf(id, Kind.COLUMN).stream()
                .collect(toMap(SchemaObject::name, column -> column.id().number()));
    }

    Table now() {
        return now;
    }

    /** Returns why the stream cannot keep the target's rows equal across the change, if it cannot. */
    Optional<String> reasonToCopy() {
        if (now.storage().isRewriteOf(stored.storage())) {
            return Optional.of("the source has rewritten it");
        }
        List<Long> earlier = stored.layout().columns().stream()
                .map(name -> numbers.getOrDefault(name, 0L))
                .toList();
        boolean generationChanged = base.partsOf(id, Kind.COLUMN).stream()
                .anyMatch(old -> reading.model
                        .find(old.id())
                        .filter(column -> column.differsFrom(old, Property.GENERATED))
                        .isPresent());
        if (earlier.contains(0L)
                || generationChanged
                || !identify(stored.layout().signature()).equals(Optional.of(earlier))) {
            return Optional.of("the stream does not show which of its changes came before its columns changed");
        }
        return Optional.empty();
    }

    /** Whether the target's older rows have the source's values in the columns that the target has just been given. */
    boolean hasMissingValues(PgConnection target, SchemaModel result) {
        List<SchemaObject> added = result.partsOf(id, Kind.COLUMN).stream()
                .filter(column -> !base.contains(column.id()) && !column.id().isTargetOnly())
                .toList();
        Map<String, String> onTarget = added.isEmpty()
                ? Map.of()
                : target
                        .query(
                                MISSING_VALUES,
                                row -> Map.entry(row.text(1), row.text(2)),
                                result.get(id).sqlName())
                        .stream()
                        .collect(toMap(Map.Entry::getKey, Map.Entry::getValue));
        return added.stream()
                .allMatch(column -> reading.model
                        .get(column.id())
                        .text(Property.MISSING_VALUE)
                        .equals(onTarget.get(column.name())));
    }

    /** Returns the table's filter, with the listed columns under their names in a model. */
    Filter filterIn(SchemaModel model) {
        Filter filter = stored.mapping().filter();
        return new Filter(
                filter.condition(),
                filter.columns().stream()
                        .map(name -> renamed(name, model))
                        .sorted()
                        .toList());
    }

    /** Returns the stored layout under the names of a relaxed model. */
    TableLayout layoutIn(SchemaModel relaxed) {
        TableLayout old = stored.layout();
        List<String> key =
                old.key().stream().map(name -> renamed(name, relaxed)).toList();
        return new TableLayout(
                nameIn(relaxed),
                old.columns().stream().map(name -> renamed(name, relaxed)).toList(),
                old.types(),
                old.generated().stream().map(name -> renamed(name, relaxed)).toList(),
                // A key that the source has given up identifies rows only where a Relation message says so.
                key.equals(now.key()) ? key : List.of(),
                old.signature(),
                old.lineage());
    }

    /** Returns the layout of the changes that follow a message, if its columns are certain and the target has them all. */
    Optional<TableLayout> layoutIn(SchemaModel relaxed, RelationMessage message) {
        List<SchemaObject> columns = identify(message.signature()).orElse(List.of()).stream()
                .flatMap(number -> relaxed.find(columnId(number)).stream())
                .toList();
        if (columns.size() != typesOf(message.signature()).size()) {
            return Optional.empty();
        }
        List<String> names = columns.stream().map(SchemaObject::name).toList();
        List<String> key = message.fullIdentity()
                ? layoutIn(relaxed).key()
                : message.identityIndexes().stream().map(names::get).toList();
        return Optional.of(new TableLayout(
                nameIn(relaxed),
                names,
                columns.stream().map(column -> column.text(Property.TYPE)).toList(),
                columns.stream()
                        .filter(column -> column.has(Property.GENERATED))
                        .map(SchemaObject::name)
                        .toList(),
                names.containsAll(key) ? key : List.of(),
                message.signature(),
                stored.layout().lineage()));
    }

    private Optional<List<Long>> identify(String signature) {
        return ColumnHistory.identify(typesOf(signature), candidates());
    }

    private List<ColumnHistory.Candidate> candidates() {
        TreeMap<Long, Long> earlier = new TreeMap<>();
        List<Long> types = typesOf(stored.layout().signature());
        for (int index = 0; index < types.size(); index++) {
            earlier.put(numbers.getOrDefault(stored.layout().columns().get(index), 0L), types.get(index));
        }
        List<String> listed = filterIn(reading.model).columns();
        List<String> streamed = TableLayout.of(now, reading.sourceMajor, listed).columns();
        Map<Long, Long> later = now.columns().stream()
                .filter(column -> streamed.contains(column.name()))
                .collect(toMap(column -> (long) column.number(), Column::typeOid));
        Set<Long> all = new TreeSet<>(earlier.keySet());
        all.addAll(later.keySet());
        if (listed.isEmpty()) {
            // A number that was used since the earlier moment, and that no column has now, was a column for a while.
            long lastKnown = Math.max(lastColumnIn(base), earlier.isEmpty() ? 0 : earlier.lastKey());
            LongStream.rangeClosed(lastKnown + 1, lastColumnIn(reading.model))
                    .filter(number -> !reading.model.contains(columnId(number)))
                    .forEach(all::add);
        }
        return all.stream()
                .map(number -> {
                    List<Long> known = Stream.of(earlier.get(number), later.get(number))
                            .filter(Objects::nonNull)
                            .distinct()
                            .toList();
                    return new ColumnHistory.Candidate(
                            number,
                            earlier.containsKey(number),
                            later.containsKey(number),
                            known.size() == 1 ? OptionalLong.of(known.get(0)) : OptionalLong.empty());
                })
                .toList();
    }

    private long lastColumnIn(SchemaModel model) {
        return model.get(id)
                .token(Property.LAST_COLUMN)
                .filter(token -> token.matches("\\d+"))
                .map(Long::valueOf)
                .orElse(0L);
    }

    private static List<Long> typesOf(String signature) {
        return Stream.of(signature.split(",", -1))
                .filter(column -> !column.isEmpty())
                .map(column -> Long.valueOf(column.split(":", -1)[1]))
                .toList();
    }

    private String renamed(String column, SchemaModel model) {
        return model.find(columnId(numbers.getOrDefault(column, -1L)))
                .map(SchemaObject::name)
                .orElse(column);
    }

    private TableName nameIn(SchemaModel model) {
        return new TableName(model.get(id).schema(), model.get(id).name());
    }

    private ObjectId columnId(long number) {
        return new ObjectId(id.catalog(), id.oid(), number);
    }
}
