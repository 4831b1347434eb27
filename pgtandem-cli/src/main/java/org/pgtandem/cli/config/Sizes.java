package org.pgtandem.cli.config;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.util.Locale;
import java.util.OptionalLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads sizes such as {@code 10GB}. As in PostgreSQL, a kilobyte is 1024 bytes. */
final class Sizes {
    private static final Pattern SIZE = Pattern.compile("(\\d+(?:\\.\\d+)?) *(?:b|([kmgt])(?:i?b)?)");

    private Sizes() {}

    /**
     * Returns the size in bytes, or empty if the text is not valid. Any number but 0 needs a unit, because PostgreSQL's
     * own limit on retained WAL reads a bare number as megabytes, and most tools read it as bytes.
     */
    static OptionalLong parse(String text) {
        String size = text.strip().toLowerCase(Locale.ROOT);
        if (size.equals("0") || size.equals("off")) {
            return OptionalLong.of(0);
        }
        Matcher parts = SIZE.matcher(size);
        if (!parts.matches()) {
            return OptionalLong.empty();
        }
        int power = parts.group(2) == null ? 0 : "kmgt".indexOf(parts.group(2)) + 1;
        BigInteger bytes = new BigDecimal(parts.group(1))
                .multiply(BigDecimal.valueOf(1024).pow(power))
                .setScale(0, RoundingMode.CEILING)
                .toBigInteger();
        return bytes.bitLength() < Long.SIZE ? OptionalLong.of(bytes.longValue()) : OptionalLong.empty();
    }
}
