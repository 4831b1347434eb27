package org.pgtandem.model;

import java.util.Locale;

/**
 * A row or object that differs between the source and the target.
 *
 * @param key a row's key, such as {@code (id)=(4711)}, or an object's name. Long values are abbreviated
 * @param detail what differs, or empty if that is not known
 */
public record Difference(Kind kind, String key, String detail) {
    /** Whether the row or object is missing on the target, exists only there, or differs between the two sides. */
    public enum Kind {
        MISSING,
        EXTRA,
        CHANGED;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }
}
