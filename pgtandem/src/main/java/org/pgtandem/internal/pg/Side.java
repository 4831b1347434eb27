package org.pgtandem.internal.pg;

import java.util.Locale;

/** Which of the two servers something is about. */
public enum Side {
    SOURCE,
    TARGET;

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
