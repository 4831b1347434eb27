package org.pgtandem.internal.mapping;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.TableFilter;

/**
 * The rows and columns of a table that are replicated.
 *
 * @param condition SQL; empty for all rows
 * @param columns in order of name; empty for all columns
 */
public record Filter(String condition, List<String> columns) {
    public static final Filter NONE = new Filter("", List.of());

    /** Constants and quoted names. A backslash before a quote would end a constant in one reading and not in another. */
    private static final Pattern QUOTED = Pattern.compile("'(?:[^'\\\\]|\\\\[^'])*+'|\"[^\"]*+\"");

    /** Refuses a condition that could be more than one expression. */
    public static Filter of(TableFilter given) {
        String condition = given.condition().map(String::strip).orElse("");
        if (given.condition().isPresent() && !isOneExpression(condition)) {
            throw PgtandemException.refused(
                    "the row filter of " + given.table() + " is not a single condition",
                    "It must not be empty, its quotes and parentheses must be closed, and outside quotes it may have no semicolon, dollar sign or comment.",
                    "Write it as it would follow WHERE.");
        }
        return new Filter(
                condition, given.columns().stream().distinct().sorted().toList());
    }

    /** The filter of a table itself, or else of the nearest table that it is a partition of. */
    public static Filter among(Map<Long, Filter> filters, Relations relations, Relation table) {
        return Stream.concat(Stream.of(table), table.partition() ? relations.ancestors(table).stream() : Stream.empty())
                .map(each -> filters.get(each.oid()))
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(NONE);
    }

    public boolean isNone() {
        return condition.isEmpty() && columns.isEmpty();
    }

    public boolean keeps(Column column) {
        return columns.isEmpty() || columns.contains(column.name());
    }

    /** What follows a table's name in a publication. Generated columns are the target's to compute. */
    public String clause(Table table) {
        List<String> listed = table.columns().stream()
                .filter(column -> keeps(column) && !column.isGenerated())
                .map(Column::name)
                .toList();
        return (columns.isEmpty() ? "" : " (" + Sql.identifiers(listed) + ")")
                + (condition.isEmpty() ? "" : " WHERE (" + condition + ")");
    }

    /** Whether publishing the table with this column list would make its UPDATEs and DELETEs fail. */
    public boolean hidesIdentityOf(Table table) {
        return !columns.isEmpty()
                && (table.identity() == 'f' || table.key().isEmpty() || !columns.containsAll(table.key()));
    }

    private static boolean isOneExpression(String condition) {
        String bare = QUOTED.matcher(condition).replaceAll(" x ");
        int depth = 0;
        for (int index = 0; index < bare.length() && depth >= 0; index++) {
            depth += switch (bare.charAt(index)) {
                case '(' -> 1;
                case ')' -> -1;
                default -> 0;
            };
        }
        return depth == 0
                && !bare.isBlank()
                && Stream.of("'", "\"", ";", "$", "--", "/*").noneMatch(bare::contains);
    }
}
