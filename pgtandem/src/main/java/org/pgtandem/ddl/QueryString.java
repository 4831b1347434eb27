package org.pgtandem.ddl;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Takes a string of statements apart, as the server does. */
final class QueryString {
    private static final int HEAD_TOKENS = 6;

    /** Objects of the whole cluster fire no event trigger. */
    private static final Pattern FIRES = Pattern.compile(
            "(create|alter|drop) (?!(role|group|database|tablespace|system|event trigger) |user (?!mapping (for|if) )).*"
                    + "|comment on (?!(role|database|tablespace|event trigger) ).*|(security|import|refresh) .*");

    private QueryString() {}

    /** Each statement's text, without the comments around it. */
    static List<String> split(String query, boolean backslashEscapes) {
        List<String> statements = new ArrayList<>();
        Lexer lexer = new Lexer(query, backslashEscapes);
        for (Token first = lexer.next(); first != null; first = lexer.next()) {
            if (!first.is(";")) {
                statements.add(query.substring(first.start(), endOfStatement(lexer, first)));
            }
        }
        return statements;
    }

    /** Those of the statements that our trigger counts, in order. */
    static List<String> countedAmong(List<String> statements, boolean backslashEscapes) {
        return statements.stream()
                .filter(statement -> isCounted(statement, backslashEscapes))
                .toList();
    }

    /** Whether a statement can be the one that the server calls by a tag, such as ALTER TABLE. */
    static boolean fits(SqlText statement, String tag) {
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

    private static boolean isCounted(String text, boolean backslashEscapes) {
        String head = head(text, backslashEscapes);
        if (!head.matches("(grant|revoke|security) .*")) {
            return FIRES.matcher(head).matches();
        }
        SqlText statement = new SqlText(text, backslashEscapes);
        int on = statement.find("on");
        // A table may be called "parameter", and is then followed by TO, FROM or a comma.
        boolean ofCluster = Stream.of("database", "tablespace", "parameter", "role", "event")
                        .anyMatch(kind -> statement.has(on + 1, kind))
                && Stream.of("to", "from", ",", ".").noneMatch(next -> statement.has(on + 2, next));
        return on >= 0 && !ofCluster;
    }

    private static String head(String text, boolean backslashEscapes) {
        Lexer lexer = new Lexer(text, backslashEscapes);
        return Stream.generate(() -> Optional.ofNullable(lexer.next()))
                .limit(HEAD_TOKENS)
                .map(token -> token.filter(each -> each.kind() == Token.Kind.WORD)
                        .map(Token::value)
                        .orElse("?"))
                .collect(joining(" "));
    }
}
