package org.pgtandem.internal.pg.parser;

import java.util.Set;
import java.util.stream.IntStream;

/** Removes from a statement whatever could be a row's value: its strings, numbers and comments. */
public final class LiteralRedactor {
    private static final String PLACEHOLDER = "'...'";

    /**
     * Literals that are not redacted. They reveal nothing about a row, and most defaults and checks consist of them.
     */
    private static final Set<String> TRIVIAL = Set.of("''", "0", "1");

    /** The last words of the types that take a length or a precision. */
    private static final Set<String> SIZED_TYPES = Set.of(
            "varchar varying char character bpchar numeric decimal dec float bit varbit time timetz timestamp timestamptz interval second vector halfvec"
                    .split(" ", -1));

    private LiteralRedactor() {}

    public static boolean hasLiterals(SqlText statement) {
        return IntStream.range(0, statement.size()).anyMatch(index -> isLiteral(statement, index));
    }

    /** Returns the statement without comments, and with a placeholder for each literal. */
    public static SqlText redact(SqlText statement) {
        StringBuilder redacted = new StringBuilder();
        for (int index = 0; index < statement.size(); index++) {
            String gap = index == 0
                    ? ""
                    : statement
                            .text()
                            .substring(
                                    statement.token(index - 1).end(),
                                    statement.token(index).start());
            redacted.append(gap.isBlank() ? gap : " ");
            if (!isLiteral(statement, index)) {
                redacted.append(statement.textBetween(index, index + 1));
            } else if (index == 0 || !gap.isEmpty() || !isLiteral(statement, index - 1)) {
                redacted.append(PLACEHOLDER);
            }
        }
        return statement.withText(redacted.toString());
    }

    /**
     * Returns whether a token is all or part of a literal to redact. The lexer splits a number at its decimal point, so
     * the digits on each side and the point all count.
     */
    private static boolean isLiteral(SqlText statement, int index) {
        Token.Kind kind = statement.token(index).kind();
        if (kind == Token.Kind.STRING || kind == Token.Kind.UNCLOSED) {
            return !TRIVIAL.contains(statement.textBetween(index, index + 1));
        }
        if (statement.hasAt(index, ".")) {
            return isNumber(statement, index - 1) || isNumber(statement, index + 1);
        }
        if (!isNumber(statement, index) || statement.hasAt(index - 1, "$")) {
            return false;
        }
        boolean whole = !statement.hasAt(index - 1, ".") && !statement.hasAt(index + 1, ".");
        return !whole || !(TRIVIAL.contains(statement.token(index).value()) || isTypeModifier(statement, index));
    }

    private static boolean isTypeModifier(SqlText statement, int index) {
        int first = statement.hasAt(index - 1, ",") && isNumber(statement, index - 2) ? index - 2 : index;
        return first >= 2
                && statement.hasAt(first - 1, "(")
                && SIZED_TYPES.contains(statement.token(first - 2).value());
    }

    private static boolean isNumber(SqlText statement, int index) {
        return index >= 0
                && index < statement.size()
                && statement.token(index).kind() == Token.Kind.WORD
                && Character.isDigit(statement.token(index).value().charAt(0));
    }
}
