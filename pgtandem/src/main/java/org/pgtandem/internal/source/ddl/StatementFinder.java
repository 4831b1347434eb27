package org.pgtandem.internal.source.ddl;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.IntUnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.parser.QueryString;
import org.pgtandem.internal.pg.parser.QueryString.Candidates;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.pg.parser.Token;
import org.pgtandem.internal.util.HeapLimits;

/**
 * Finds the text of each command's statement, within one source transaction. An event trigger sees only the whole
 * string that the client sent or that a function ran, which may hold many statements.
 */
final class StatementFinder {
    private static final String NESTED = "SQL statement \"";
    private static final Pattern END_OF_NESTED = Pattern.compile("\"(?=\\nPL/|\\z)");
    private static final Pattern IN_SQL_FUNCTION = Pattern.compile("SQL function \"[^\\n]*\" statement (\\d{1,9})");

    /**
     * A longer CREATE TABLE AS consists mostly of row values, whose tokens would fill the heap. Its text is dropped,
     * because the table is created from the recorded definition.
     */
    private static final int LONGEST_QUERY_FOR_TABLE = 1 << 20;

    private CharSequence query = "";
    private @Nullable Candidates inQuery;
    private @Nullable Split split;

    /**
     * How many commands each string that a function ran has produced so far, by call stack. A loop may run the same
     * string again.
     */
    private final Map<String, Integer> firings = new HashMap<>();

    private record Split(String string, Candidates candidates) {}

    /**
     * Sets the client's query string for the commands that follow. The trigger sends it only with the first of its
     * commands.
     *
     * @param query the result of {@link ClientQuery#finish}
     */
    void setQuery(CharSequence query) {
        this.query = query;
        this.inQuery = null;
    }

    /** Returns the command's statement, or empty if it cannot be identified. Call once for each command, in order. */
    Optional<SqlText> find(DdlSessionContext command) {
        String context = command.callStack();
        if (context.isEmpty()) {
            return inClientQuery(command);
        }
        if (context.startsWith(NESTED)) {
            return nestedString(command)
                    .flatMap(string -> pick(
                            command,
                            split(string, command.backslashEscapes()),
                            counted -> (firings.merge(context, 1, Integer::sum) - 1) % counted,
                            statement -> Optional.of(statement.toString())));
        }
        Matcher function = IN_SQL_FUNCTION.matcher(context);
        return function.lookingAt() ? inSqlFunction(command, Integer.parseInt(function.group(1))) : Optional.empty();
    }

    private Optional<SqlText> inClientQuery(DdlSessionContext command) {
        if (inQuery == null) {
            inQuery = QueryString.candidatesIn(query, command.backslashEscapes());
        }
        return pick(command, inQuery, counted -> command.ordinal() - 1, statement -> {
            if (statement.length() > LONGEST_QUERY_FOR_TABLE && command.tag().matches("CREATE TABLE AS|SELECT INTO")) {
                return Optional.empty();
            }
            HeapLimits.requireRoomForStatement(command.tag(), statement.length());
            return Optional.of(ClientQuery.decode(statement));
        });
    }

    /**
     * Picks the command's statement from the candidates.
     *
     * @param index computes the statement's index from the number of candidates
     */
    private static Optional<SqlText> pick(
            DdlSessionContext command,
            Candidates candidates,
            IntUnaryOperator index,
            Function<CharSequence, Optional<String>> reader) {
        List<CharSequence> statements = candidates.statements();
        if (candidates.alone()) {
            return reader.apply(statements.get(0)).map(text -> new SqlText(text, command.backslashEscapes()));
        }
        // The trigger does not count SELECT INTO, because here it looks like any other SELECT.
        if (statements.isEmpty() || command.tag().equals("SELECT INTO")) {
            return Optional.empty();
        }
        return at(statements, index.applyAsInt(statements.size()))
                .flatMap(reader)
                .flatMap(text -> ifMatchesTag(text, command));
    }

    private Candidates split(String string, boolean backslashEscapes) {
        if (split == null || !split.string().equals(string)) {
            split = new Split(string, QueryString.candidatesIn(string, backslashEscapes));
        }
        return split.candidates();
    }

    /**
     * Extracts the string that a function ran from the call stack. The server does not escape the string. So it is
     * taken to end at the first double quote that precedes a stack frame or the end of the stack, and that leaves no
     * token unclosed.
     */
    private static Optional<String> nestedString(DdlSessionContext command) {
        String context = command.callStack();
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

    /**
     * Returns the statement with this number in the SQL function that ran the command. Only the function's name is
     * known, so all functions of that name with a matching statement must have the same text for it.
     */
    private static Optional<SqlText> inSqlFunction(DdlSessionContext command, int number) {
        List<SqlText> found = command.functionBodies().stream()
                .flatMap(body -> at(QueryString.split(body, command.backslashEscapes()), number - 1).stream())
                .flatMap(text -> ifMatchesTag(text, command).stream())
                .toList();
        return found.stream().map(SqlText::text).distinct().count() == 1 ? Optional.of(found.get(0)) : Optional.empty();
    }

    private static <T> Optional<T> at(List<T> statements, int index) {
        return index < 0 || index >= statements.size() ? Optional.empty() : Optional.of(statements.get(index));
    }

    private static Optional<SqlText> ifMatchesTag(String text, DdlSessionContext command) {
        return Optional.of(new SqlText(text, command.backslashEscapes()))
                .filter(statement -> QueryString.matchesTag(statement, command.tag()));
    }
}
