package org.pgtandem.internal.pg.catalog;

import java.util.regex.Pattern;

/**
 * The subset of regular expressions that mean the same to Java and to PostgreSQL. Both match a table pattern: Java for
 * existing tables, and the source's event triggers for new ones. A pattern that the server rejected would make the
 * application's DDL fail.
 */
final class CommonRegex {
    static final String SYNTAX_HINT =
            "Beside * and ?, a pattern can have (a|b), [a-z], [^a-z] and \\d, with + or a count up to 63 such as {2,4}. Put other special characters in double quotes.";

    private static final String ESCAPED = "\\\\[\\x01-\\x7F&&\\P{Alnum}]";
    private static final String DIGIT = "\\\\d";
    private static final String MEMBER = "(?:[^\\[\\]\\\\&^\\x00-]|" + ESCAPED + ")";
    private static final String CLASS =
            "\\[(?![.:=])\\^?(?:-(?!-))?(?:" + DIGIT + "|" + MEMBER + "(?:-" + MEMBER + ")?)++-?]";
    private static final String CHARACTER = "(?:[^\\[\\\\{()|*+^\\x00]|" + ESCAPED + "|" + DIGIT + "|" + CLASS + ")";
    private static final String COUNT = "(?:6[0-3]|[1-5]?\\d)";
    private static final String REPEAT = "(?:[*+]|\\{" + COUNT + "(?:," + COUNT + "?)?})";
    private static final Pattern COMMON = Pattern.compile("\\^?(?:" + CHARACTER + REPEAT + "?|[(|]|\\)\\+?)*+");

    private CommonRegex() {}

    /**
     * Returns whether an expression is in the subset. The caller must still compile it, so that Java checks its
     * parentheses and ranges.
     */
    static boolean allows(String expression) {
        return COMMON.matcher(expression).matches();
    }
}
