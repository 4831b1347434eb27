package org.pgtandem.internal.pg.parser;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Splits a query string into its statements, as the server does. */
public final class QueryString {
    private static final int HEAD_TOKENS = 6;

    /**
     * Matches the first words of DDL that fires event triggers. DDL on cluster-wide objects and on event triggers fires
     * none.
     */
    private static final Pattern FIRES_EVENT_TRIGGERS = Pattern.compile(
            "(create|alter|drop) (?!(role|group|database|tablespace|system|event trigger) |user (?!mapping (for|if) )).*"
                    + "|comment on (?!(role|database|tablespace|event trigger) ).*|(security|import|refresh) .*");

    /**
     * The statements of a query that may have fired our event trigger.
     *
     * @param alone whether the query consists of a single statement
     */
    public record Candidates(List<CharSequence> statements, boolean alone) {}

    private QueryString() {}

    /** Returns each statement's text, without the comments around it. */
    public static List<String> split(String query, boolean backslashEscapes) {
        return statementsOf(query, backslashEscapes).map(CharSequence::toString).toList();
    }

    /** Like {@link #split}, but finds the statements lazily and returns them as subsequences of the query. */
    static Stream<CharSequence> statementsOf(CharSequence query, boolean backslashEscapes) {
        Lexer lexer = new Lexer(query, backslashEscapes);
        return Stream.generate(() -> Optional.ofNullable(lexer.next()))
                .takeWhile(Optional::isPresent)
                .map(Optional::orElseThrow)
                .filter(first -> !first.is(";"))
                .map(first -> query.subSequence(first.start(), endOfStatement(lexer, first)));
    }

    /**
     * Returns the statements that may have fired our event trigger. That is the query's only statement, or else all
     * those of a kind that the trigger counts.
     */
    public static Candidates candidatesIn(CharSequence query, boolean backslashEscapes) {
        List<CharSequence> first =
                statementsOf(query, backslashEscapes).limit(2).toList();
        return first.size() == 1
                ? new Candidates(first, true)
                : new Candidates(
                        statementsOf(query, backslashEscapes)
                                .filter(statement -> firesEventTriggers(statement, backslashEscapes))
                                .toList(),
                        false);
    }

    /** Returns whether a statement can have the given command tag, such as ALTER TABLE. */
    public static boolean matchesTag(SqlText statement, String tag) {
        String[] words = tag.toLowerCase(Locale.ROOT).split(" ", -1);
        return statement.hasAt(0, words[0])
                && (words.length == 1
                        || IntStream.range(1, HEAD_TOKENS).anyMatch(index -> statement.hasAt(index, words[1])));
    }

    /**
     * Reads to the end of a statement, and returns that offset. A BEGIN ATOMIC body has semicolons of its own, and ends
     * with an END that follows a semicolon or ATOMIC itself.
     */
    private static int endOfStatement(Lexer lexer, Token first) {
        Token last = first;
        boolean inBody = false;
        for (Token token = lexer.next(); token != null; token = lexer.next()) {
            if (token.is(";") && token.depth() <= 0 && !inBody) {
                break;
            }
            if (first.is("create") && last.is("begin") && token.is("atomic") && token.depth() == 0) {
                inBody = true;
            } else if (token.is("end") && (last.is(";") || last.is("atomic"))) {
                inBody = false;
            }
            last = token;
        }
        return last.end();
    }

    private static boolean firesEventTriggers(CharSequence text, boolean backslashEscapes) {
        String head = head(text, backslashEscapes);
        if (!head.matches("(grant|revoke|security) .*")) {
            return FIRES_EVENT_TRIGGERS.matcher(head).matches();
        }
        SqlText statement = new SqlText(text.toString(), backslashEscapes);
        int on = statement.find("on");
        // A table may be named "parameter" or the like, and that word is then followed by TO, FROM, a comma or a dot.
        boolean ofCluster = Stream.of("database", "tablespace", "parameter", "role", "event")
                        .anyMatch(kind -> statement.hasAt(on + 1, kind))
                && Stream.of("to", "from", ",", ".").noneMatch(next -> statement.hasAt(on + 2, next));
        return on >= 0 && !ofCluster;
    }

    private static String head(CharSequence text, boolean backslashEscapes) {
        Lexer lexer = new Lexer(text, backslashEscapes);
        return Stream.generate(() -> Optional.ofNullable(lexer.next()))
                .limit(HEAD_TOKENS)
                .map(token -> token.filter(each -> each.kind() == Token.Kind.WORD)
                        .map(Token::value)
                        .orElse("?"))
                .collect(joining(" "));
    }
}
