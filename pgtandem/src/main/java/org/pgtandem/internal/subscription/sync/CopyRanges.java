package org.pgtandem.internal.subscription.sync;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.LongStream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;

/**
 * Splits a large table into ranges that can be copied in parallel. A restarted copy does not repeat the ranges that are
 * finished.
 */
public final class CopyRanges {
    private static final int MAX_TO_MIN_SIZE_RATIO = 8;
    private static final Set<String> INTEGERS = Set.of("smallint", "integer", "bigint");

    private CopyRanges() {}

    /**
     * Returns conditions that together select each row exactly once, or an empty list if the table is too small to
     * split.
     */
    public static List<String> plan(PgConnection source, Table table, int jobs, long smallestBytes) {
        long bytes = source.queryLong("SELECT pg_table_size(?::oid)", table.oid());
        long count =
                bytes / Math.min(MAX_TO_MIN_SIZE_RATIO * smallestBytes, Math.max(smallestBytes, bytes / (2L * jobs)));
        if (count < 2) {
            return List.of();
        }
        if (source.major() >= 14) {
            return byPage(source, table, count);
        }
        // Before PostgreSQL 14, reading a range of pages scans the whole table.
        Optional<Column> key = table.key().stream()
                .map(table::findColumn)
                .flatMap(Optional::stream)
                .filter(column -> column.leadsIndex() && INTEGERS.contains(column.type()))
                .findFirst();
        return key.isPresent()
                ? byKey(source, table, key.get(), count)
                : byPage(source, table, Math.min(count, Math.max(4, jobs)));
    }

    private static List<String> byPage(PgConnection source, Table table, long count) {
        long pages =
                source.queryLong("SELECT pg_relation_size(?::oid) / current_setting('block_size')::int", table.oid());
        return between(
                "ctid",
                LongStream.range(1, count)
                        .map(part -> pages * part / count)
                        .distinct()
                        .mapToObj(page -> "'(" + page + ",0)'::tid")
                        .toList());
    }

    private static List<String> byKey(PgConnection source, Table table, Column key, long count) {
        String column = Sql.identifier(key.name());
        return between(
                column,
                source.queryStrings(
                        "SELECT DISTINCT (low + (high::numeric - low) * part / ?)::int8 FROM (SELECT min(" + column
                                + ") low, max(" + column + ") high FROM " + table.fromItem()
                                + ") ends, generate_series(1, ?) part WHERE low IS NOT NULL ORDER BY 1",
                        count,
                        count - 1));
    }

    private static List<String> between(String column, List<String> bounds) {
        if (bounds.isEmpty()) {
            return List.of();
        }
        List<String> conditions = new ArrayList<>(List.of(column + " < " + bounds.get(0)));
        for (int index = 1; index < bounds.size(); index++) {
            conditions.add(column + " >= " + bounds.get(index - 1) + " AND " + column + " < " + bounds.get(index));
        }
        conditions.add(column + " >= " + bounds.get(bounds.size() - 1));
        return conditions;
    }
}
