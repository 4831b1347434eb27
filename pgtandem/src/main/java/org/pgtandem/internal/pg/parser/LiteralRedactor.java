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

    public static boolean occurIn(SqlText statement) {
        return IntStream.range(0, statement.size()).anyMatch(place -> isLiteral(statement, place));
    }

    /** Returns the statement without comments, and with a placeholder for each literal. */
    public static SqlText removedFrom(SqlText statement) {
        StringBuilder kept = new StringBuilder();
        for (int place = 0; place < statement.size(); place++) {
            String gap = place == 0
                    ? ""
                    : statement
                            .text()
                            .substring(
                                    statement.token(place - 1).end(),
                                    statement.token(place).start());
            kept.append(gap.isBlank() ? gap : " ");
            if (!isLiteral(statement, place)) {
                kept.append(statement.between(place, place + 1));
            } else if (place == 0 || !gap.isEmpty() || !isLiteral(statement, place - 1)) {
                kept.append(PLACEHOLDER);
            }
        }
        return statement.with(kept.toString());
    }

    /**
     * Returns whether a token is all or part of a literal to redact. The lexer splits a number at its decimal point, so
     * the digits on each side and the point all count.
     */
    private static boolean isLiteral(SqlText statement, int place) {
        Token.Kind kind = statement.token(place).kind();
        if (kind == Token.Kind.STRING || kind == Token.Kind.UNCLOSED) {
            return !TRIVIAL.contains(statement.between(place, place + 1));
        }
        if (statement.has(place, ".")) {
            return isNumber(statement, place - 1) || isNumber(statement, place + 1);
        }
        if (!isNumber(statement, place) || statement.has(place - 1, "$")) {
            return false;
        }
        boolean whole = !statement.has(place - 1, ".") && !statement.has(place + 1, ".");
        return !whole || !(TRIVIAL.contains(statement.token(place).value()) || isTypeModifier(statement, place));
    }

    private static boolean isTypeModifier(SqlText statement, int place) {
        int first = statement.has(place - 1, ",") && isNumber(statement, place - 2) ? place - 2 : place;
        return first >= 2
                && statement.has(first - 1, "(")
                && SIZED_TYPES.contains(statement.token(first - 2).value());
    }

    private static boolean isNumber(SqlText statement, int place) {
        return place >= 0
                && place < statement.size()
                && statement.token(place).kind() == Token.Kind.WORD
                && Character.isDigit(statement.token(place).value().charAt(0));
    }
}
