package org.pgtandem.output;

import org.pgtandem.internal.pg.Sql;

/** Makes names and values safe to put into SQL. */
public final class Quoting {
    private Quoting() {}

    public static String identifier(String name) {
        return Sql.identifier(name);
    }

    /** A string constant that means the same whatever standard_conforming_strings is. */
    public static String literal(String text) {
        return Sql.literal(text);
    }
}
