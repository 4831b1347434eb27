package org.pgtandem.internal.pg.catalog;

import java.util.Locale;

/** The server's names for types of object, as {@code pg_identify_object} returns them. */
public final class ObjectTypes {
    private ObjectTypes() {}

    /** Returns the words that follow ALTER or DROP for a type of object. */
    public static String keyword(String type) {
        return switch (type) {
            case "composite type" -> "TYPE";
            case "statistics object" -> "STATISTICS";
            default -> type.replace('-', ' ').toUpperCase(Locale.ROOT);
        };
    }
}
