package org.pgtandem.internal.pg.conninfo;

import java.sql.SQLException;
import org.pgtandem.internal.pg.Connector;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.model.PgtandemException;

/**
 * Connection settings that can't be used, told before the side is known.
 *
 * <p>It has no cause and quotes no doubtful input, because either might hold a password.
 */
public final class InvalidSettingException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final String hint;

    /** The fact is a lower-case clause; the hint is a sentence. */
    public InvalidSettingException(String fact, String hint) {
        super(fact);
        this.hint = hint;
    }

    public PgtandemException refusal(Side side) {
        return PgtandemException.refused(
                "cannot use the %s's connection settings: %s".formatted(side, getMessage()), null, hint);
    }

    /** For a fault found while connecting. Files are read and passwords made anew for each try, so it may pass. */
    public SQLException asFailureToConnect() {
        return new SQLException(inOneLine(), Connector.NOT_TRIED);
    }

    /** The fact and the hint together. */
    public String inOneLine() {
        return getMessage() + ". " + hint;
    }
}
