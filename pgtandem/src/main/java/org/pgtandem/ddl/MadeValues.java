package org.pgtandem.ddl;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.pgtandem.catalog.Column;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.Table;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Sql;
import org.pgtandem.state.StoredTable;

/** The values that DDL writes into a table's rows without the stream seeing them. */
final class MadeValues {
    /** A cast from one of these to another gives the same on every server, under any settings. */
    private static final Pattern PLAIN_TYPE = Pattern.compile(
            "smallint|integer|bigint|text|uuid|boolean|jsonb?|(numeric|character varying)(\\([\\d,]+\\))?");

    private static final String FILLED = """
            SELECT attname, coalesce(attmissingval::text, '') FROM pg_attribute
            WHERE attrelid = to_regclass(?) AND attname = ANY (?::name[]) AND attgenerated = ''
            """;

    private MadeValues() {}

    static boolean exist(StoredTable before, Described after) {
        return after.rewrite() != 0 || !addedColumns(before, after).isEmpty();
    }

    /** Whether the command rewrote the table with values that the target might compute otherwise. */
    static boolean needCopying(Command command, StoredTable before, Described after) {
        if (after.wasRewritten(Described.REWRITE_FOR_DEFAULT)) {
            return true;
        }
        if (after.rewrite() == 0 || after.table().isEmpty()) {
            return false;
        }
        // Any rewrite also forgets the value that a column which was added with it has got.
        return !addedColumns(before, after).isEmpty()
                || (after.wasRewritten(Described.REWRITE_FOR_TYPE)
                        && (command.text().map(text -> text.contains("using")).orElse(true)
                                || !castsPlainly(before.layout(), after.table().get())));
    }

    /**
     * The statement that gives a table's rows the source's values for the columns just added, where the target's
     * default gave others, as {@code now()} does.
     */
    static Optional<String> correction(Database target, StoredTable before, Described after) {
        List<String> added = addedColumns(before, after);
        if (added.isEmpty()) {
            return Optional.empty();
        }
        String assignments =
                target
                        .query(
                                FILLED,
                                row -> Map.entry(row.text(1), row.text(2)),
                                after.name().sql(),
                                added)
                        .stream()
                        .filter(own -> !own.getValue().equals(after.filled().getOrDefault(own.getKey(), "")))
                        .map(own -> Sql.identifier(own.getKey()) + " = "
                                + Fact.elementsOf(after.filled().getOrDefault(own.getKey(), "{NULL}"))
                                        .get(0)
                                        .map(Sql::literal)
                                        .orElse("NULL"))
                        .collect(joining(", "));
        return Optional.of("UPDATE ONLY " + after.name().sql() + " SET " + assignments)
                .filter(unused -> !assignments.isEmpty());
    }

    private static List<String> addedColumns(StoredTable before, Described after) {
        Set<Integer> numbers = before.layout().columnNumbers();
        return after.table().stream()
                .flatMap(table -> table.columns().stream())
                .filter(column -> !numbers.contains(column.number()))
                .map(Column::name)
                .toList();
    }

    private static boolean castsPlainly(Layout before, Table after) {
        Map<String, Column> columns = after.columnsByName();
        return IntStream.range(0, before.columns().size()).allMatch(place -> {
            Column column = columns.get(before.columns().get(place));
            String type = before.types().get(place);
            return column == null
                    || column.type().equals(type)
                    || (PLAIN_TYPE.matcher(type).matches()
                            && PLAIN_TYPE.matcher(column.type()).matches());
        });
    }
}
