package org.pgtandem.model;

import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Hides a column's values in a stream by replacing them. NULL stays NULL. Instances are immutable.
 *
 * <p>The table is a pattern as in {@link StreamOptions.Builder#table}, and includes partitions and child tables. The
 * column is an exact name, and the column stays masked if it is renamed.
 */
public final class Mask {
    /** What replaces a value. Later releases may add methods. */
    public enum Method {
        NULL,
        /**
         * The value's HMAC-SHA-256 as 64 hex digits, under a random secret key that belongs to the stream. Equal values
         * get equal hashes.
         */
        HASH,
        CONSTANT
    }

    private static final String NAME = "(?:\"(?:[^\"]|\"\")+\"|[^\".=]+)";
    private static final Pattern TEXT =
            Pattern.compile("((?:" + NAME + "\\.)?" + NAME + ")\\.(" + NAME + ")(?:=(.*))?", Pattern.DOTALL);
    private static final String CONSTANT = "constant:";

    private final String table;
    private final String column;
    private final Method method;
    private final String replacement;

    private Mask(String table, String column, Method method, String replacement) {
        this.table = table;
        this.column = column;
        this.method = method;
        this.replacement = replacement;
    }

    public static Mask withNull(String table, String column) {
        return new Mask(table, column, Method.NULL, "");
    }

    public static Mask withHash(String table, String column) {
        return new Mask(table, column, Method.HASH, "");
    }

    public static Mask withConstant(String table, String column, String replacement) {
        return new Mask(table, column, Method.CONSTANT, replacement);
    }

    /**
     * Parses {@code table.column}, optionally followed by {@code =null} (the default), {@code =hash} or
     * {@code =constant:TEXT}. Returns empty if the text does not have that form.
     */
    public static Optional<Mask> parse(String text) {
        Matcher parts = TEXT.matcher(text);
        if (!parts.matches()) {
            return Optional.empty();
        }
        String table = parts.group(1).strip();
        String column = nameIn(parts.group(2).strip());
        String method = Objects.toString(parts.group(3), "null").stripLeading();
        if (method.regionMatches(true, 0, CONSTANT, 0, CONSTANT.length())) {
            return Optional.of(withConstant(table, column, method.substring(CONSTANT.length())));
        }
        return switch (method.strip().toLowerCase(Locale.ROOT)) {
            case "null" -> Optional.of(withNull(table, column));
            case "hash" -> Optional.of(withHash(table, column));
            default -> Optional.empty();
        };
    }

    /** Parses an identifier. As in SQL, ASCII letters are folded to lower case unless the identifier is quoted. */
    private static String nameIn(String text) {
        return text.startsWith("\"")
                ? text.substring(1, text.length() - 1).replace("\"\"", "\"")
                : Pattern.compile("[A-Z]")
                        .matcher(text)
                        .replaceAll(letter -> letter.group().toLowerCase(Locale.ROOT));
    }

    public String table() {
        return table;
    }

    public String column() {
        return column;
    }

    public Method method() {
        return method;
    }

    /** Returns the replacement text of {@link Method#CONSTANT}, or an empty string for the other methods. */
    public String replacement() {
        return replacement;
    }
}
