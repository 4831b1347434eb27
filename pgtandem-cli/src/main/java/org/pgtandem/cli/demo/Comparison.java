package org.pgtandem.cli.demo;

import java.sql.SQLException;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.pgtandem.cli.terminal.Columns;
import org.pgtandem.cli.terminal.Units;

/**
 * The row count and checksum of every table, view and sequence in both databases. Each server computes its own, so the
 * result does not depend on the library.
 */
record Comparison(Map<String, Summary> source, Map<String, Summary> target) {
    private static final Summary MISSING = new Summary("-", "missing");

    record Summary(String rows, String checksum) {}

    static Comparison of(Shop source, Shop target) throws SQLException {
        return new Comparison(summarize(source), summarize(target));
    }

    private static Map<String, Summary> summarize(Shop shop) throws SQLException {
        String query = shop.queryRows(Shop.script("summary.sql")).get(0).get(0);
        if (query.isEmpty()) {
            return Map.of();
        }
        return shop.queryRows(query).stream()
                .collect(Collectors.toMap(
                        row -> row.get(0), row -> new Summary(Units.count(Long.parseLong(row.get(1))), row.get(2))));
    }

    boolean isEqual() {
        return source.equals(target);
    }

    String text() {
        Columns columns = new Columns("<><><<");
        columns.add("", "SOURCE", "CHECKSUM", "TARGET", "CHECKSUM");
        SortedSet<String> names = new TreeSet<>(source.keySet());
        names.addAll(target.keySet());
        for (String name : names) {
            Summary from = source.getOrDefault(name, MISSING);
            Summary to = target.getOrDefault(name, MISSING);
            columns.add(
                    name,
                    from.rows(),
                    from.checksum(),
                    to.rows(),
                    to.checksum(),
                    from.equals(to) ? "equal" : "DIFFERENT");
        }
        return "   " + String.join("\n   ", columns.lines()) + "\n\n"
                + (isEqual() ? "Both sides are equal." : "The two sides differ.");
    }
}
