package org.pgtandem.internal.source;

import java.math.BigDecimal;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.output.MoneyFormat;

/**
 * Replaces the {@code money} values in the text form of a value, at any depth of domains, arrays, composites and
 * ranges. The result is quoted as the server would quote it, since rows without a key are matched by their text.
 * Instances are immutable.
 */
public final class MoneyText {
    public static final long OID = 790;

    /** Selects a type's kind and its component types. Only version 14 and later have multiranges. */
    private static final String PARTS = """
            SELECT CASE WHEN e.oid IS NULL THEN t.typtype::text ELSE 'a' END, CASE
                WHEN e.oid IS NOT NULL THEN ARRAY[e.oid]
                WHEN t.typtype = 'd' THEN ARRAY[t.typbasetype]
                WHEN t.typtype = 'c' THEN ARRAY(
                    SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
                ELSE ARRAY(
                    SELECT rngsubtype FROM pg_range r WHERE t.typtype IN ('r', 'm') AND t.oid IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid))
                END::int8[]
            FROM pg_type t LEFT JOIN pg_type e ON e.oid = t.typelem AND e.typarray = t.oid WHERE t.oid = ?::oid
            """;

    private static final long MONEY_ARRAY_OID = 791;
    private static final long FIRST_USER_OID = 10_000;

    private enum Kind {
        MONEY(""),
        ARRAY("{},"),
        COMPOSITE("(),"),
        RANGE("[](),"),
        MULTIRANGE("[](),");

        /** The delimiters of this kind's text form. A part that contains one must be quoted. */
        final String punctuation;

        Kind(String punctuation) {
            this.punctuation = punctuation;
        }
    }

    private final Kind kind;

    /**
     * One entry for each field of a composite, or else a single entry for the element type. An entry is empty if its
     * type contains no money.
     */
    private final List<Optional<MoneyText>> parts;

    private MoneyText(Kind kind, List<Optional<MoneyText>> parts) {
        this.kind = kind;
        this.parts = parts;
    }

    /** Returns the replacer for a type, or empty if the type contains no money or does not exist. */
    public static Optional<MoneyText> of(PgConnection connection, long type) {
        record Found(String kind, List<Long> parts) {}
        if (type == OID) {
            return Optional.of(new MoneyText(Kind.MONEY, List.of()));
        }
        if (type < FIRST_USER_OID && type != MONEY_ARRAY_OID) {
            return Optional.empty();
        }
        return connection
                .queryFirst(PARTS, row -> new Found(row.text(1), row.numberArray(2)), type)
                .flatMap(found -> {
                    List<Optional<MoneyText>> parts = found.parts().stream()
                            .map(part -> of(connection, part))
                            .toList();
                    if (parts.stream().allMatch(Optional::isEmpty)) {
                        return Optional.empty();
                    }
                    return switch (found.kind()) {
                        case "a" -> Optional.of(new MoneyText(Kind.ARRAY, parts));
                        case "c" -> Optional.of(new MoneyText(Kind.COMPOSITE, parts));
                        case "r" -> Optional.of(new MoneyText(Kind.RANGE, parts));
                        case "m" -> Optional.of(new MoneyText(Kind.MULTIRANGE, parts));
                        default -> parts.get(0);
                    };
                });
    }

    /**
     * Rewrites the money values in a text to the C locale's format, whichever locale wrote them. The integers that the
     * server stores stay the same. A value without a digit is not valid money, and is left for the server to reject.
     */
    public String toCLocale(String text) {
        return replace(text, money -> {
            if (money.chars().noneMatch(character -> character >= '0' && character <= '9')) {
                return money;
            }
            BigDecimal amount = MoneyFormat.C.amount(money);
            return String.format(Locale.ROOT, "%s$%,.2f", amount.signum() < 0 ? "-" : "", amount.abs());
        });
    }

    /**
     * Returns the text with each money value replaced.
     *
     * @param change maps the text of one money value to its replacement
     */
    public String replace(String text, UnaryOperator<String> change) {
        if (kind == Kind.MONEY) {
            return change.apply(text);
        }
        if (kind == Kind.RANGE && text.equals("empty")) {
            return text;
        }
        // An array may begin with its bounds. Each kind has one character before its parts and one after them.
        int position = kind == Kind.ARRAY ? text.indexOf('{') + 1 : Math.min(1, text.length());
        StringBuilder result = new StringBuilder().append(text, 0, position);
        for (int field = 0; position < text.length() - 1; ) {
            char next = text.charAt(position);
            if (kind.punctuation.indexOf(next) >= 0) {
                field += kind == Kind.COMPOSITE ? 1 : 0;
                result.append(next);
                position++;
                continue;
            }
            StringBuilder value = new StringBuilder();
            int end = readPart(text, position, value);
            String written = text.substring(position, end);
            Optional<MoneyText> type = field < parts.size() && !(kind == Kind.ARRAY && written.equals("NULL"))
                    ? parts.get(field)
                    : Optional.empty();
            result.append(type.map(part -> quoted(part.replace(value.toString(), change)))
                    .orElse(written));
            position = end;
        }
        return result.append(text, position, text.length()).toString();
    }

    /**
     * Appends the unquoted text of the part that begins at {@code start} to {@code value}, and returns the index at
     * which the part ends.
     */
    private int readPart(String text, int start, StringBuilder value) {
        boolean inQuotes = false;
        int position = start;
        for (; position < text.length(); position++) {
            char character = text.charAt(position);
            if (position + 1 < text.length()
                    && (character == '\\' || (inQuotes && text.startsWith("\"\"", position)))) {
                value.append(text.charAt(++position));
            } else if (character == '"') {
                inQuotes = !inQuotes;
            } else if (inQuotes || kind.punctuation.indexOf(character) < 0) {
                value.append(character);
            } else {
                break;
            }
        }
        return position;
    }

    private String quoted(String value) {
        String special = kind.punctuation + "\"\\ \t\n\r\f\013";
        if (value.chars().noneMatch(character -> special.indexOf(character) >= 0)) {
            return value;
        }
        return '"' + value.replace("\\", "\\\\").replace("\"", kind == Kind.ARRAY ? "\\\"" : "\"\"") + '"';
    }
}
