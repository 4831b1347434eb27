package org.pgtandem.ddl;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntUnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Finds each command's statement, within one source transaction. The server tells a trigger only the whole string
 * that the client sent, or that a function ran.
 */
final class StatementFinder {
    private static final String NESTED = "SQL statement \"";
    private static final Pattern END_OF_NESTED = Pattern.compile("\"(?=\\nPL/|\\z)");
    private static final Pattern IN_SQL_FUNCTION = Pattern.compile("SQL function \"[^\\n]*\" statement (\\d{1,9})");

    private String query = "";
    private @Nullable Split split;

    /** How often each string that a function ran has fired. A loop may run the same one again. */
    private final Map<String, Integer> firings = new HashMap<>();

    private record Split(String string, List<String> all, List<String> counted) {}

    /** The trigger sends a query string only with the first of its commands. */
    void setQuery(String query) {
        this.query = query;
    }

    /** Call once for each command, in order. Empty if it cannot be told which statement it was. */
    Optional<SqlText> find(Circumstances command) {
        String context = command.context();
        if (context.isEmpty()) {
            return pick(command, query, counted -> command.ordinal() - 1);
        }
        if (context.startsWith(NESTED)) {
            return nestedString(command)
                    .flatMap(string ->
                            pick(command, string, counted -> (firings.merge(context, 1, Integer::sum) - 1) % counted));
        }
        Matcher function = IN_SQL_FUNCTION.matcher(context);
        return function.lookingAt() ? inSqlFunction(command, Integer.parseInt(function.group(1))) : Optional.empty();
    }

    /** @param index gives the statement's index from the number of those that are counted */
    private Optional<SqlText> pick(Circumstances command, String string, IntUnaryOperator index) {
        Split parts = split(string, command.backslashEscapes());
        if (parts.all().size() == 1) {
            return Optional.of(new SqlText(parts.all().get(0), command.backslashEscapes()));
        }
        // The trigger does not count SELECT INTO, which looks like any other SELECT here.
        return parts.counted().isEmpty() || command.tag().equals("SELECT INTO")
                ? Optional.empty()
                : at(parts.counted(), index.applyAsInt(parts.counted().size()), command);
    }

    private Split split(String string, boolean backslashEscapes) {
        if (split == null || !split.string().equals(string)) {
            List<String> all = QueryString.split(string, backslashEscapes);
            split = new Split(string, all, QueryString.countedAmong(all, backslashEscapes));
        }
        return split;
    }

    /** The string is not escaped. It ends at the first quote before the next frame that leaves nothing open. */
    private static Optional<String> nestedString(Circumstances command) {
        String context = command.context();
        return END_OF_NESTED
                .matcher(context)
                .results()
                .filter(end -> end.start() >= NESTED.length())
                .map(end -> context.substring(NESTED.length(), end.start()))
                .filter(string -> isClosed(new SqlText(string, command.backslashEscapes())))
                .findFirst();
    }

    private static boolean isClosed(SqlText text) {
        return text.size() > 0 && text.token(text.size() - 1).kind() != Token.Kind.UNCLOSED;
    }

    /** Only the function's name is known, so all functions of that name must agree. */
    private static Optional<SqlText> inSqlFunction(Circumstances command, int number) {
        List<SqlText> found = command.functionBodies().stream()
                .flatMap(body -> at(QueryString.split(body, command.backslashEscapes()), number - 1, command).stream())
                .toList();
        return found.stream().map(SqlText::text).distinct().count() == 1 ? Optional.of(found.get(0)) : Optional.empty();
    }

    private static Optional<SqlText> at(List<String> statements, int index, Circumstances command) {
        return index < 0 || index >= statements.size()
                ? Optional.empty()
                : Optional.of(new SqlText(statements.get(index), command.backslashEscapes()))
                        .filter(statement -> QueryString.fits(statement, command.tag()));
    }
}
