package org.pgtandem.output;

import org.pgtandem.internal.pg.Sql;

/** Quotes identifiers and string values for use in SQL. */
public final class Quoting {
    private Quoting() {}

    public static String identifier(String name) {
        return Sql.identifier(name);
    }

    /** Returns a string literal that means the same under either value of {@code standard_conforming_strings}. */
    public static String literal(String text) {
        return Sql.literal(text);
    }
}
