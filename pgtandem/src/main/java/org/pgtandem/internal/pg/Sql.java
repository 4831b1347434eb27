package org.pgtandem.internal.pg;

import static java.util.stream.Collectors.joining;

import java.util.Collection;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** Quotes names and values for SQL text. No other class does so. */
public final class Sql {
    private static final Pattern PLAIN_NAME = Pattern.compile("[a-z_][a-z0-9_]*");

    private static final Pattern QUOTED_OR_QUESTION_MARK = Pattern.compile("'[^']*'|\"[^\"]*\"|\\?");

    private Sql() {}

    /**
     * Doubles each question mark outside quotes in an expression that the server has printed, so that the driver does
     * not read it as a parameter.
     */
    public static String escapeQuestionMarks(String expression) {
        return QUOTED_OR_QUESTION_MARK
                .matcher(expression)
                .replaceAll(found -> found.group().equals("?") ? "??" : "$0");
    }

    public static String identifier(String name) {
        return '"' + name.replace("\"", "\"\"") + '"';
    }

    public static String identifiers(Collection<String> names) {
        return names.stream().map(Sql::identifier).collect(joining(", "));
    }

    /**
     * Returns a name for messages and patterns. It is quoted only if it is not plain lower-case letters, digits and
     * underscores, so a keyword stays unquoted.
     */
    public static String readable(String name) {
        return PLAIN_NAME.matcher(name).matches() ? name : identifier(name);
    }

    /** Returns a constant of type {@code text[]}. */
    public static String array(Collection<String> texts) {
        return texts.stream().map(Sql::literal).collect(joining(", ", "ARRAY[", "]::pg_catalog.text[]"));
    }

    /**
     * Returns one statement that changes these settings, and means the same under any search path.
     *
     * @param local whether the values last only to the end of the transaction
     */
    public static String setConfig(Map<String, String> settings, boolean local) {
        return new TreeMap<>(settings)
                .entrySet().stream()
                        .map(each -> "pg_catalog.set_config(" + literal(each.getKey()) + ", " + literal(each.getValue())
                                + ", " + local + ")")
                        .collect(joining(", ", "SELECT ", ""));
    }

    /** Returns a dollar-quoted string constant, for code that people will read. */
    public static String dollarQuote(String code) {
        String quote = "$$";
        for (int number = 1; (code + "$").contains(quote); number++) {
            quote = "$block" + number + "$";
        }
        return quote + "\n" + code + " " + quote;
    }

    /** Returns a string constant that means the same whatever {@code standard_conforming_strings} is. */
    public static String literal(String text) {
        String quoted = "'" + text.replace("'", "''") + "'";
        return text.contains("\\") ? "E" + quoted.replace("\\", "\\\\") : quoted;
    }
}
