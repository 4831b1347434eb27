package org.pgtandem.output;

import java.math.BigDecimal;
import java.math.BigInteger;

/**
 * How {@code money} is written. The server stores a count of the smallest unit, and {@code lc_monetary} decides what that
 * means: 1500 is "$15.00" under C, and 1,500 yen under ja_JP.
 *
 * @param locale the source database's {@code lc_monetary}, or "C" if that writes money just as C does
 * @param scale the number of digits after the decimal point
 */
public record MoneyFormat(String locale, int scale) {
    public static final MoneyFormat C = new MoneyFormat("C", 2);

    /**
     * The amount that the server's text for one value stands for.
     *
     * @throws NumberFormatException if it has no digit
     */
    public BigDecimal amount(String text) {
        // Every locale writes ASCII digits and the whole fraction, so its symbols and separators need not be known.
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
