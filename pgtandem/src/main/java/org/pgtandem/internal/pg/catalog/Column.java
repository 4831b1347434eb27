package org.pgtandem.internal.pg.catalog;

/**
 * A column of a table on the source or the target.
 *
 * @param signature the name's bytes in hex, the type's OID and the modifier, as a Relation message has them
 * @param type the type with its modifier, as SQL
 * @param bareType the type without a modifier, so that a cast to it never truncates a value
 * @param required whether the column is NOT NULL and has neither a default nor an identity
 * @param equality the equality operator of a B-tree index on the column, or plain {@code =}
 * @param leadsIndex whether the column is the first of that index
 * @param operandSuffix the SQL to append to each operand of that operator: the index's collation, or a cast from a
 *     domain to its enum
 * @param stringCast a cast to a string type that the server then converts with this type's input function. A cast from
 *     {@code text} may run another function: a user's, or that of {@code regclass}, which does not accept an OID. If no
 *     such cast exists, this names one of the other methods in {@link #fromText}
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

    /** SQL for the smallest amount of money: one whole unit, divided by the integer that the server stores for it. */
    private static final String MINOR_UNIT =
            "(SELECT pg_catalog.cash_div_int8(pg_catalog.money(1), pg_catalog.textcat('x', pg_catalog.encode(pg_catalog.cash_send(pg_catalog.money(1)), 'hex'))::bit(64)::int8))";

    /** Where a column's values come from. */
    public enum Generation {
        WRITTEN,
        ALWAYS_IDENTITY,
        STORED,
        VIRTUAL
    }

    /** Returns the type modifier, as in {@code pg_attribute.atttypmod}. */
    public int modifier() {
        return Integer.parseInt(signature.substring(signature.lastIndexOf(':') + 1));
    }

    /**
     * Returns SQL that converts an expression of type {@code text} to {@link #type} or {@link #bareType}, as COPY
     * would.
     */
    public String fromText(String text, String wantedType) {
        return switch (stringCast) {
            // jsonb_to_record converts a JSON string with the field's input function, unless the field is JSON itself.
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

    /**
     * Returns a copy of this {@code money} column whose {@link #fromText} reads the C locale's format under any
     * {@code lc_monetary}.
     */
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

    /** Returns SQL for a value of this column as an operand of {@link #equality}. */
    public String operand(String value) {
        return value + operandSuffix;
    }

    /** Returns SQL that compares two values of this column as its index does. */
    public String matches(String left, String right) {
        return operand(left) + " " + equality + " " + operand(right);
    }

    public boolean isGenerated() {
        return generation == Generation.STORED || generation == Generation.VIRTUAL;
    }
}
