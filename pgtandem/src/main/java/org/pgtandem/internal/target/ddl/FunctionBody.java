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
        int kind = statement.hasAt(1, "or", "replace") ? 3 : 1;
        boolean isRoutine = statement.hasAt(0, "create")
                && (statement.hasAt(kind, "function") || statement.hasAt(kind, "procedure"))
                && indexesAfter(statement, "language")
                        .anyMatch(tokenIndex -> statement
                                .textBetween(tokenIndex, tokenIndex + 1)
                                .matches("(?i)['\"]?(sql|plpgsql)['\"]?"));
        return indexesAfter(statement, isRoutine ? "as" : "do")
                .filter(tokenIndex -> statement.token(tokenIndex).kind() == Token.Kind.STRING)
                .mapToObj(tokenIndex -> read(statement, tokenIndex))
                .toList();
    }

    private static IntStream indexesAfter(SqlText statement, String word) {
        return statement
                .findAll(word)
                .map(tokenIndex -> tokenIndex + 1)
                .filter(tokenIndex -> tokenIndex < statement.size());
    }

    private static FunctionBody read(SqlText statement, int tokenIndex) {
        String string = statement.textBetween(tokenIndex, tokenIndex + 1);
        int start = statement.token(tokenIndex).start();
        if (string.startsWith("$")) {
            int quote = string.indexOf('$', 1) + 1;
            return new FunctionBody(
                    statement.withText(string.substring(quote, string.length() - quote)), start + quote);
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
        return new FunctionBody(statement.withText(new String(code)), start + quote);
    }
}
