package org.pgtandem.internal.mapping;

import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.source.PublishedTable;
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

    /**
     * Matches string constants and quoted names. A constant with a backslash before a quote does not match, because
     * where it ends would depend on whether backslashes are escapes.
     */
    private static final Pattern QUOTED = Pattern.compile("'(?:[^'\\\\]|\\\\[^'])*+'|\"[^\"]*+\"");

    /** Converts the user's filter, and refuses a condition that could be more than one expression. */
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

    public boolean isNone() {
        return condition.isEmpty() && columns.isEmpty();
    }

    public boolean includes(Column column) {
        return columns.isEmpty() || columns.contains(column.name());
    }

    /** The table's entry in the publication, which makes the source filter its changes. */
    public PublishedTable toPublishedTable(Table table) {
        return new PublishedTable(table, columns, condition);
    }

    /** Whether publishing the table with this column list would make its UPDATEs and DELETEs fail. */
    public boolean omitsIdentityOf(Table table) {
        return !columns.isEmpty()
                && (table.replicaIdentity() == 'f' || table.key().isEmpty() || !columns.containsAll(table.key()));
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
