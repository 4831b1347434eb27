package org.pgtandem.internal.pg.conninfo;

import java.sql.SQLException;
import org.pgtandem.internal.pg.Connector;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.model.PgtandemException;

/**
 * Reports connection settings that cannot be used. The caller adds whether they are the source's or the target's.
 *
 * <p>It has no cause and quotes no doubtful input, because either might contain a password.
 */
public final class InvalidSettingException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final String hint;

    /**
     * @param problem what is wrong, as a clause in lower case
     * @param hint how to fix it, as a sentence
     */
    public InvalidSettingException(String problem, String hint) {
        super(problem);
        this.hint = hint;
    }

    public PgtandemException refusal(Side side) {
        return PgtandemException.refused(
                "cannot use the %s's connection settings: %s".formatted(side, getMessage()), null, hint);
    }

    /**
     * Converts a fault found while connecting into a retryable error. Files are read and passwords are fetched again
     * for each attempt, so the fault may be transient.
     */
    public SQLException asFailureToConnect() {
        return new SQLException(inOneLine(), Connector.NOT_TRIED);
    }

    /** Returns the message followed by the hint. */
    public String inOneLine() {
        return getMessage() + ". " + hint;
    }
}
