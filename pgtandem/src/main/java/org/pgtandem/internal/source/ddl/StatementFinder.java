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
 * Finds each command's statement, within one source transaction. The server tells a trigger only the whole string
 * that the client sent, or that a function ran.
 */
final class StatementFinder {
    private static final String NESTED = "SQL statement \"";
    private static final Pattern END_OF_NESTED = Pattern.compile("\"(?=\\nPL/|\\z)");
    private static final Pattern IN_SQL_FUNCTION = Pattern.compile("SQL function \"[^\\n]*\" statement (\\d{1,9})");

    /** A longer CREATE TABLE AS is mostly rows, whose tokens would fill the heap. Its table is made without its text. */
    private static final int LONGEST_QUERY_FOR_TABLE = 1 << 20;

    private CharSequence query = "";
    private @Nullable Candidates inQuery;
    private @Nullable Split split;

    /** How often each string that a function ran has fired. A loop may run the same one again. */
    private final Map<String, Integer> firings = new HashMap<>();

    private record Split(String string, Candidates candidates) {}

    /**
     * The trigger sends a query string only with the first of its commands.
     *
     * @param query from {@link ClientQuery#finish}
     */
    void setQuery(CharSequence query) {
        this.query = query;
        this.inQuery = null;
    }

    /** Call once for each command, in order. Empty if it cannot be told which statement it was. */
    Optional<SqlText> find(DdlSessionContext command) {
        String context = command.context();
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

    /** @param index gives the statement's index from the number of those that are counted */
    private static Optional<SqlText> pick(
            DdlSessionContext command,
            Candidates candidates,
            IntUnaryOperator index,
            Function<CharSequence, Optional<String>> reader) {
        List<CharSequence> statements = candidates.statements();
        if (candidates.alone()) {
            return reader.apply(statements.get(0)).map(text -> new SqlText(text, command.backslashEscapes()));
        }
        // The trigger does not count SELECT INTO, which looks like any other SELECT here.
        if (statements.isEmpty() || command.tag().equals("SELECT INTO")) {
            return Optional.empty();
        }
        return at(statements, index.applyAsInt(statements.size()))
                .flatMap(reader)
                .flatMap(text -> ifFitting(text, command));
    }

    private Candidates split(String string, boolean backslashEscapes) {
        if (split == null || !split.string().equals(string)) {
            split = new Split(string, QueryString.candidatesIn(string, backslashEscapes));
        }
        return split.candidates();
    }

    /** The string is not escaped. It ends at the first quote before the next frame that leaves nothing open. */
    private static Optional<String> nestedString(DdlSessionContext command) {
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
    private static Optional<SqlText> inSqlFunction(DdlSessionContext command, int number) {
        List<SqlText> found = command.functionBodies().stream()
                .flatMap(body -> at(QueryString.split(body, command.backslashEscapes()), number - 1).stream())
                .flatMap(text -> ifFitting(text, command).stream())
                .toList();
        return found.stream().map(SqlText::text).distinct().count() == 1 ? Optional.of(found.get(0)) : Optional.empty();
    }

    private static <T> Optional<T> at(List<T> statements, int index) {
        return index < 0 || index >= statements.size() ? Optional.empty() : Optional.of(statements.get(index));
    }

    private static Optional<SqlText> ifFitting(String text, DdlSessionContext command) {
        return Optional.of(new SqlText(text, command.backslashEscapes()))
                .filter(statement -> QueryString.fits(statement, command.tag()));
    }
}
