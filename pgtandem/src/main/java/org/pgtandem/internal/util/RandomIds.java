package org.pgtandem.internal.util;

import java.util.HexFormat;
import java.util.concurrent.ThreadLocalRandom;

/** Random ids for subscriptions, streams and short-lived objects. They are unique in practice, but not secret. */
public final class RandomIds {
    private RandomIds() {}

    /** Returns 16 lower-case hexadecimal digits, which need no quoting inside an SQL name. */
    public static String next() {
        return HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong());
    }
}
