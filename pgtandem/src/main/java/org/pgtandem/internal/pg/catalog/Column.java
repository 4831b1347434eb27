package org.pgtandem.internal.pg.catalog;

/**
 * A column on either side.
 *
 * @param signature its name's bytes, type and modifier, as a Relation message gives them
 * @param type the type with its modifier, as SQL
 * @param bareType the type without a modifier: casting to it never cuts a value short
 * @param required NOT NULL, with nothing that supplies a value
 * @param equality the operator by which an index compares it, or plain {@code =}
 * @param operandSuffix what each side of that operator needs: the index's collation, or a cast from a domain to its enum
 * @param stringCast a cast to a string type from which the server converts by this type's input function. A cast from
 *     {@code text} may run another: a user's, or that of {@code regclass}, which takes no number. Where no cast
 *     will do, it names another way that {@link #fromText} knows
 */
public record Column(
        String name,
        int number,
        String signature,
        long typeOid,
        String type,
        String bareType,
        Generation generation,
        boolean required,
        String equality,
        boolean leadsIndex,
        String operandSuffix,
        String stringCast) {
    private static final String IN_MINOR_UNITS = "in minor units";

    /** The smallest amount of money: one whole unit, divided by the integer that the server stores for it. */
    private static final String MINOR_UNIT =
            "(SELECT pg_catalog.cash_div_int8(pg_catalog.money(1), pg_catalog.textcat('x', pg_catalog.encode(pg_catalog.cash_send(pg_catalog.money(1)), 'hex'))::bit(64)::int8))";

    /** Where a column's values come from. */
    public enum Generation {
        WRITTEN,
        ALWAYS_IDENTITY,
        STORED,
        VIRTUAL
    }

    /** As in {@code pg_attribute.atttypmod}. */
    public int modifier() {
        return Integer.parseInt(signature.substring(signature.lastIndexOf(':') + 1));
    }

    /** SQL that reads an expression of type {@code text} as COPY would, into {@link #type} or {@link #bareType}. */
    public String fromText(String text, String wantedType) {
        return switch (stringCast) {
            // The server reads a JSON string by the field's input function, unless that field is JSON itself.
            case "by record" ->
                "(SELECT value FROM pg_catalog.jsonb_to_record(pg_catalog.jsonb_object(ARRAY['value', " + text
                        + "])) r (value " + wantedType + "))";
            case "as json" -> "pg_catalog.json_in(pg_catalog.textout(" + text + "))::" + wantedType;
            case "as jsonb" -> "pg_catalog.jsonb_in(pg_catalog.textout(" + text + "))::" + wantedType;
            case IN_MINOR_UNITS ->
                "pg_catalog.cash_mul_int8(" + MINOR_UNIT + ", pg_catalog.translate(" + text + ", '$,.', '')::int8)::"
                        + wantedType;
            default -> text + stringCast + "::" + wantedType;
        };
    }

    /** The same column of type {@code money}, whose {@link #fromText} reads the locale C's form under any {@code lc_monetary}. */
    public Column readingMoneyInAnyLocale() {
        return new Column(
                name,
                number,
                signature,
                typeOid,
                type,
                bareType,
                generation,
                required,
                equality,
                leadsIndex,
                operandSuffix,
                IN_MINOR_UNITS);
    }

    /** SQL for a value of this column as one side of {@link #equality}. */
    public String operand(String value) {
        return value + operandSuffix;
    }

    /** SQL that compares two values of this column as its index does. */
    public String matches(String left, String right) {
        return operand(left) + " " + equality + " " + operand(right);
    }

    public boolean isGenerated() {
        return generation == Generation.STORED || generation == Generation.VIRTUAL;
    }
}
