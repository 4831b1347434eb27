package org.pgtandem.internal.stream;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.stream.IntStream;
import org.pgtandem.internal.schema.ColumnHistory;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.decode.RelationMessage;

/**
 * Finds the numbers of the columns in a relation message, which has only their names and types. With event triggers the
 * table history has them. Without, they follow from the last columns that are known and from the current catalog.
 */
final class ColumnIds {
    private static final String ATTRIBUTES = """
            SELECT attnum, attname, atttypid, attisdropped, attgenerated = '' OR attgenerated = 's' AND ?
            FROM pg_attribute WHERE attrelid = ?::oid AND attnum > 0 ORDER BY attnum
            """;

    /** Only built-in types are looked up, since another's name may have changed or be in a schema that we cannot use. */
    private static final String TYPES = """
            SELECT CASE WHEN strpos(name, '.') = 0 THEN coalesce(to_regtype(name)::oid, 0) ELSE 0 END
            FROM unnest(?::text[]) WITH ORDINALITY given (name, place) ORDER BY place
            """;

    /** @param isGuess whether the catalog allows another answer, so that only a snapshot can put a consumer right */
    record Found(List<Long> numbers, boolean isGuess) {}

    private record Attribute(long number, String name, long type, boolean dropped, boolean streamed) {}

    /**
     * A table's columns at one position.
     *
     * @param basis the history's layout at that position
     * @param types zero where unknown
     */
    private record Earlier(TableLayout basis, List<Long> numbers, List<String> names, List<Long> types) {}

    private final ControlConnection control;
    private final boolean streamsGeneratedColumns;
    private final Map<Long, Earlier> latest = new HashMap<>();

    ColumnIds(ControlConnection control, boolean streamsGeneratedColumns) {
        this.control = control;
        this.streamsGeneratedColumns = streamsGeneratedColumns;
    }

    /** Call this for a table's relation messages in the stream's order. */
    Found of(long oid, List<RelationMessage.Field> fields, Optional<StreamTable> known) {
        List<String> names = fields.stream().map(RelationMessage.Field::name).toList();
        List<Long> types = fields.stream().map(RelationMessage.Field::type).toList();
        if (control.stream().sourceOptions().capturesDdl()
                && known.filter(entry -> entry.layout().columns().equals(names)).isPresent()) {
            return new Found(known.get().attnums(), false);
        }
        List<Attribute> now = control.query(source -> source.query(
                ATTRIBUTES,
                row -> new Attribute(row.number(1), row.text(2), row.number(3), row.flag(4), row.flag(5)),
                streamsGeneratedColumns,
                oid));
        Optional<Earlier> earlier = known.map(this::earlier);
        Optional<List<Long>> numbers = ColumnHistory.identify(types, candidates(earlier, now));
        numbers.ifPresent(found ->
                known.ifPresent(entry -> latest.put(oid, new Earlier(entry.layout(), found, names, types))));
        // A table that has been dropped since can have no snapshot.
        return numbers.map(found -> new Found(found, false))
                .orElseGet(() -> new Found(guess(names, earlier, now), !now.isEmpty()));
    }

    private Earlier earlier(StreamTable known) {
        TableLayout layout = known.layout();
        Earlier seen = latest.get(known.oid());
        return seen != null && seen.basis().equals(layout)
                ? seen
                : new Earlier(
                        layout,
                        known.attnums(),
                        layout.columns(),
                        control.query(source -> source.queryLongs(TYPES, layout.types())));
    }

    private static List<ColumnHistory.Candidate> candidates(Optional<Earlier> earlier, List<Attribute> now) {
        List<Long> numbers = earlier.map(Earlier::numbers).orElse(List.of());
        Set<Integer> all = earlier.map(then -> then.basis().columnNumbers()).orElse(Set.of());
        long highest = Math.max(
                numbers.stream().mapToLong(number -> number).max().orElse(0),
                all.stream().mapToLong(number -> number).max().orElse(0));
        List<ColumnHistory.Candidate> candidates = new ArrayList<>();
        for (Attribute column : now) {
            int index = numbers.indexOf(column.number());
            if (index >= 0) {
                long type = earlier.orElseThrow().types().get(index);
                boolean isKnown = type != 0 && (column.dropped() || type == column.type());
                candidates.add(new ColumnHistory.Candidate(
                        column.number(),
                        true,
                        !column.dropped(),
                        isKnown ? OptionalLong.of(type) : OptionalLong.empty()));
            } else if (column.number() > highest && !column.dropped() && column.streamed()) {
                candidates.add(
                        new ColumnHistory.Candidate(column.number(), false, true, OptionalLong.of(column.type())));
            } else if (column.dropped() ? column.number() > highest : column.streamed()) {
                // It was added and dropped in between, or it has lost the expression that kept it out of the stream.
                candidates.add(new ColumnHistory.Candidate(column.number(), false, false, OptionalLong.empty()));
            }
        }
        return candidates;
    }

    /** Goes by the names, and gives a column of an unknown name a number that is free. */
    private static List<Long> guess(List<String> names, Optional<Earlier> earlier, List<Attribute> now) {
        Map<String, Long> byName = new HashMap<>();
        earlier.ifPresent(then -> IntStream.range(0, then.names().size())
                .forEach(index ->
                        byName.put(then.names().get(index), then.numbers().get(index))));
        now.stream().filter(column -> !column.dropped()).forEach(column -> byName.put(column.name(), column.number()));
        long free = Math.max(now.size(), byName.isEmpty() ? 0 : Collections.max(byName.values()));
        List<Long> numbers = new ArrayList<>();
        for (String name : names) {
            Long number = byName.get(name);
            numbers.add(number == null || numbers.contains(number) ? ++free : number);
        }
        return numbers;
    }
}
