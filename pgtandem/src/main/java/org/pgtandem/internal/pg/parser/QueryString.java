package org.pgtandem.internal.pg.parser;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Takes a string of statements apart, as the server does. */
public final class QueryString {
    private static final int HEAD_TOKENS = 6;

    /** Objects of the whole cluster fire no event trigger. */
    private static final Pattern FIRES = Pattern.compile(
            "(create|alter|drop) (?!(role|group|database|tablespace|system|event trigger) |user (?!mapping (for|if) )).*"
                    + "|comment on (?!(role|database|tablespace|event trigger) ).*|(security|import|refresh) .*");

    /** @param alone whether the one statement is all of its query */
    public record Candidates(List<CharSequence> statements, boolean alone) {}

    private QueryString() {}

    /** Each statement's text, without the comments around it. */
    public static List<String> split(String query, boolean backslashEscapes) {
        return statementsOf(query, backslashEscapes).map(CharSequence::toString).toList();
    }

    /** The same as parts of the query, each of which is found only when it is asked for. */
    static Stream<CharSequence> statementsOf(CharSequence query, boolean backslashEscapes) {
        Lexer lexer = new Lexer(query, backslashEscapes);
        return Stream.generate(() -> Optional.ofNullable(lexer.next()))
                .takeWhile(Optional::isPresent)
                .map(Optional::orElseThrow)
                .filter(first -> !first.is(";"))
                .map(first -> query.subSequence(first.start(), endOfStatement(lexer, first)));
    }

    /** The statements that can have fired our trigger: a query's only one, or else those that the trigger counts. */
    public static Candidates candidatesIn(CharSequence query, boolean backslashEscapes) {
        List<CharSequence> first =
                statementsOf(query, backslashEscapes).limit(2).toList();
        return first.size() == 1
                ? new Candidates(first, true)
                : new Candidates(
                        statementsOf(query, backslashEscapes)
                                .filter(statement -> isCounted(statement, backslashEscapes))
                                .toList(),
                        false);
    }

    /** Whether a statement can be the one that the server calls by a tag, such as ALTER TABLE. */
    public static boolean fits(SqlText statement, String tag) {
        String[] words = tag.toLowerCase(Locale.ROOT).split(" ", -1);
        return statement.has(0, words[0])
                && (words.length == 1
                        || IntStream.range(1, HEAD_TOKENS).anyMatch(place -> statement.has(place, words[1])));
    }

    /** The body of BEGIN ATOMIC has semicolons of its own, and ends with an END that follows one. */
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

    private static boolean isCounted(CharSequence text, boolean backslashEscapes) {
        String head = head(text, backslashEscapes);
        if (!head.matches("(grant|revoke|security) .*")) {
            return FIRES.matcher(head).matches();
        }
        SqlText statement = new SqlText(text.toString(), backslashEscapes);
        int on = statement.find("on");
        // A table may be called "parameter", and is then followed by TO, FROM or a comma.
        boolean ofCluster = Stream.of("database", "tablespace", "parameter", "role", "event")
                        .anyMatch(kind -> statement.has(on + 1, kind))
                && Stream.of("to", "from", ",", ".").noneMatch(next -> statement.has(on + 2, next));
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
