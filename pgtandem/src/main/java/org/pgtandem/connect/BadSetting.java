package org.pgtandem.connect;

import org.pgtandem.model.PgtandemException;

/**
 * Connection settings that can't be used, told before the side is known.
 *
 * <p>It has no cause and quotes no doubtful input, because either might hold a password.
 */
final class BadSetting extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final String hint;

    /** The fact is a lower-case clause; the hint is a sentence. */
    BadSetting(String fact, String hint) {
        super(fact);
        this.hint = hint;
    }

    PgtandemException refusal(Side side) {
        return PgtandemException.refused(
                "cannot use the %s's connection settings: %s".formatted(side, getMessage()), null, hint);
    }

    /** The fact and the hint, for a fault that shows only while connecting. */
    String inOneLine() {
        return getMessage() + ". " + hint;
    }
}
