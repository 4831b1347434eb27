package org.pgtandem.generator;

import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.pgtandem.testing.Db;

/** Compares two databases that are at rest, with none of the code under test. */
record DatabaseComparison(Db source, Db target) {
    private static final String OUTPUT_SETTINGS =
            "SET timezone = 'UTC'; SET intervalstyle = postgres; SET extra_float_digits = 3";

    private static final String COLUMNS =
            "SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = '%s'::regclass AND attnum > 0 AND NOT attisdropped";

    static final String TABLES =
            "SELECT relnamespace::regnamespace || '.' || relname FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace";

    void requireSameRows(List<String> tables) {
        try (Client expected = new Client(source, OUTPUT_SETTINGS);
                Client found = new Client(target, OUTPUT_SETTINGS)) {
            for (String table : tables) {
                // By name, since pg_dump may put the columns of an inheriting table in another order.
                String row = "ROW(" + expected.run(COLUMNS.formatted(table)).get(0) + ")::text";
                String rows = "SELECT left(%1$s, 200) || ' ' || md5(%1$s) FROM ONLY %2$s".formatted(row, table);
                require(Divergence.Kind.ROWS, table, expected.run(rows), found.run(rows));
            }
        } catch (SQLException failure) {
            throw new Divergence(Divergence.Kind.SCHEMA, String.valueOf(failure.getMessage()));
        }
    }

    void requireSameSequences() {
        require(Divergence.Kind.SEQUENCES, "the sequences", source.sequences(), target.sequences());
    }

    /** Duplicates count, and order does not. */
    private static void require(Divergence.Kind kind, String what, List<String> expected, List<String> found) {
        Map<String, Integer> surplus = new TreeMap<>();
        expected.forEach(line -> surplus.merge(line, 1, Integer::sum));
        found.forEach(line -> surplus.merge(line, -1, Integer::sum));
        surplus.values().removeIf(count -> count == 0);
        if (!surplus.isEmpty()) {
            throw new Divergence(
                    kind,
                    surplus.size() + " differences in " + what
                            + surplus.entrySet().stream()
                                    .limit(6)
                                    .map(entry -> "\n  only on the " + (entry.getValue() > 0 ? "source: " : "target: ")
                                            + entry.getKey())
                                    .collect(Collectors.joining()));
        }
    }
}
