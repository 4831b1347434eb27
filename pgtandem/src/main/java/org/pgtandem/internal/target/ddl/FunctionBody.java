package org.pgtandem.internal.target.ddl;

import java.util.List;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.pg.parser.Token;

/**
 * The SQL or PL/pgSQL code in the string literal of a CREATE FUNCTION, a CREATE PROCEDURE or one of our own DO blocks.
 *
 * @param code only good for finding words: spaces replace the literal's escape characters, so that every word keeps its
 *     offset
 * @param offset the character offset of the code in the statement's text
 */
record FunctionBody(SqlText code, int offset) {
    static List<FunctionBody> in(SqlText statement) {
        int kind = statement.has(1, "or", "replace") ? 3 : 1;
        boolean isRoutine = statement.has(0, "create")
                && (statement.has(kind, "function") || statement.has(kind, "procedure"))
                && after(statement, "language")
                        .anyMatch(
                                place -> statement.between(place, place + 1).matches("(?i)['\"]?(sql|plpgsql)['\"]?"));
        return after(statement, isRoutine ? "as" : "do")
                .filter(place -> statement.token(place).kind() == Token.Kind.STRING)
                .mapToObj(place -> read(statement, place))
                .toList();
    }

    private static IntStream after(SqlText statement, String word) {
        return statement.places(word).map(place -> place + 1).filter(place -> place < statement.size());
    }

    private static FunctionBody read(SqlText statement, int place) {
        String string = statement.between(place, place + 1);
        int start = statement.token(place).start();
        if (string.startsWith("$")) {
            int quote = string.indexOf('$', 1) + 1;
            return new FunctionBody(statement.with(string.substring(quote, string.length() - quote)), start + quote);
        }
        int quote = string.indexOf('\'') + 1;
        boolean escapes = quote > 1 || statement.backslashEscapes();
        char[] code = string.substring(quote, string.length() - 1).toCharArray();
        for (int index = 0; index + 1 < code.length; index++) {
            if (escapes && code[index] == '\\') {
                code[index++] = ' ';
                code[index] = "nrt".indexOf(code[index]) < 0 ? code[index] : code[index] == 't' ? '\t' : '\n';
            } else if (code[index] == '\'' && code[index + 1] == '\'') {
                code[++index] = ' ';
            }
        }
        return new FunctionBody(statement.with(new String(code)), start + quote);
    }
}
