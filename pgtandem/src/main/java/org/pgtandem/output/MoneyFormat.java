package org.pgtandem.output;

import java.math.BigDecimal;
import java.math.BigInteger;

/**
 * Describes how {@code money} values are written as text. PostgreSQL stores a count of the smallest currency unit, and
 * {@code lc_monetary} decides what that means: 1500 is "$15.00" under C, and 1,500 yen under ja_JP.
 *
 * @param locale the source database's {@code lc_monetary}, or "C" if that locale writes money exactly as C does
 * @param scale the number of digits after the decimal point
 */
public record MoneyFormat(String locale, int scale) {
    public static final MoneyFormat C = new MoneyFormat("C", 2);

    /**
     * Parses the server's text for one {@code money} value.
     *
     * @throws NumberFormatException if the text has no digit
     */
    public BigDecimal amount(String text) {
        // Every locale writes ASCII digits and all fractional digits, so currency symbols and separators can be
        // ignored.
        StringBuilder units = new StringBuilder();
        boolean negative = false;
        for (int place = 0; place < text.length(); place++) {
            char character = text.charAt(place);
            if (character >= '0' && character <= '9') {
                units.append(character);
            }
            negative |= character == '-' || character == '(' || character == '\u2212';
        }
        BigDecimal amount = new BigDecimal(new BigInteger(units.toString()), scale);
        return negative ? amount.negate() : amount;
    }
}
