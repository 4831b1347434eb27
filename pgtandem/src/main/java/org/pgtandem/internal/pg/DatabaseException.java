package org.pgtandem.internal.pg;

import java.io.IOException;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.socket.StallDetector;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;

/** An error from a server or from the connection to it. Callers decide by its SQLSTATE, never by its text. */
public final class DatabaseException extends RuntimeException {
    public static final String LOCK_NOT_AVAILABLE = "55P03";
    public static final String INSUFFICIENT_PRIVILEGE = "42501";
    public static final String UNDEFINED_TABLE = "42P01";
    public static final String UNDEFINED_SCHEMA = "3F000";

    static final String DISK_FULL = "53100";

    private static final long serialVersionUID = 1;

    private static final String CONNECTION_EXCEPTION = "08";
    private static final String INTERNAL_ERROR = "XX";
    private static final String INVALID_AUTHORIZATION = "28";
    private static final String INVALID_CATALOG_NAME = "3D";
    private static final String TRANSACTION_ROLLBACK = "40";
    private static final String TOO_MANY_CONNECTIONS = "53300";
    private static final String OBJECT_IN_USE = "55006";
    private static final String IDLE_IN_TRANSACTION_TIMEOUT = "25P03";
    private static final String TRANSACTION_TIMEOUT = "25P04";

    /** A cancelled statement, and all of {@link #SESSION_TERMINATED}. */
    private static final String OPERATOR_INTERVENTION = "57";

    /** The server ended the session or refused it: a shutdown, a crash, a start-up, a dropped database or an idle time-out. */
    private static final String SESSION_TERMINATED = "57P";

    private static final List<String> TRANSIENT_STATES = List.of(
            CONNECTION_EXCEPTION,
            TRANSACTION_ROLLBACK,
            OPERATOR_INTERVENTION,
            TOO_MANY_CONNECTIONS,
            LOCK_NOT_AVAILABLE,
            OBJECT_IN_USE,
            IDLE_IN_TRANSACTION_TIMEOUT,
            TRANSACTION_TIMEOUT);

    private final Side side;
    private final String state;
    private final @Nullable String detail;
    private final @Nullable String hint;
    private final @Nullable String constraint;

    public DatabaseException(Side side, SQLException cause) {
        super(firstLine(cause), cause);
        this.side = side;
        this.state = stateOf(cause);
        ServerErrorMessage server = serverMessage(cause);
        this.detail = server == null ? null : server.getDetail();
        this.hint = server == null ? null : server.getHint();
        this.constraint = server == null || server.getSchema() == null || server.getConstraint() == null
                ? null
                : Sql.identifier(server.getSchema()) + "." + Sql.identifier(server.getConstraint());
    }

    /** Wraps an I/O error from direct use of the socket, outside the driver. */
    public DatabaseException(Side side, IOException cause) {
        this(side, new SQLException("the connection was closed", "08006", cause));
    }

    /** Returns the quoted, schema-qualified name of the constraint or unique index that was violated. */
    public Optional<String> constraint() {
        return Optional.ofNullable(constraint);
    }

    /**
     * Returns whether the server's hint names a setting, whose name is the same in every language. Use this only to
     * choose advice for the user.
     */
    boolean hintMentions(String setting) {
        return hint != null && hint.contains(setting);
    }

    /**
     * Returns whether a statement has exceeded the limit that a setting gives it. Fixed limits have the same SQLSTATE, so
     * this also looks in the message for the setting's name, which is the same in every language.
     */
    public boolean exceedsSetting(String setting) {
        return hasState("54000") && String.valueOf(getMessage()).contains(setting);
    }

    /** Returns whether the error has a CONTEXT field, as one raised inside a trigger or another function does. */
    public boolean hasContext() {
        ServerErrorMessage server = getCause() instanceof SQLException cause ? serverMessage(cause) : null;
        return server != null && server.getWhere() != null;
    }

    /** Returns whether the cause may be a function body that names something which is not on the search path. */
    public boolean mayLackSearchPath() {
        return hasContext() && hasState("42883", UNDEFINED_TABLE, "42704");
    }

    /** Returns whether a catalog query can fail like this because of DDL in another session. */
    public boolean mayBeConcurrentDdl() {
        return hasState(UNDEFINED_TABLE, UNDEFINED_SCHEMA, "XX000");
    }

    /** Returns the quoted, schema-qualified name of the domain whose constraint was violated. */
    public Optional<String> dataType() {
        ServerErrorMessage server = getCause() instanceof SQLException cause ? serverMessage(cause) : null;
        return server == null || server.getSchema() == null || server.getDatatype() == null
                ? Optional.empty()
                : Optional.of(Sql.identifier(server.getSchema()) + "." + Sql.identifier(server.getDatatype()));
    }

    public String state() {
        return state;
    }

    /** Returns whether both errors have the same SQLSTATE, the same constraint and the same location in a function. */
    public boolean isSameErrorAs(DatabaseException other) {
        return state.equals(other.state)
                && Objects.equals(constraint, other.constraint)
                && innermostContext().equals(other.innermostContext());
    }

    public boolean hasState(String... prefixes) {
        return Stream.of(prefixes).anyMatch(state::startsWith);
    }

    /** Returns whether the connection broke or the server ended the session. */
    public boolean isConnectionLost() {
        return hasState(CONNECTION_EXCEPTION, SESSION_TERMINATED);
    }

    /** Returns whether the server reported an internal error, or the connection broke as it does when a backend dies. */
    public boolean mayBeServerFault() {
        return hasState(INTERNAL_ERROR, CONNECTION_EXCEPTION);
    }

    /** Returns whether the connection is lost or the statement was cancelled, which a statement time-out also does. */
    public boolean isConnectionLostOrCancelled() {
        return hasState(CONNECTION_EXCEPTION, OPERATOR_INTERVENTION);
    }

    /** Returns whether the address, the login or the database's name may be wrong. */
    public boolean isFailureToConnect() {
        return hasState(CONNECTION_EXCEPTION, INVALID_AUTHORIZATION, INVALID_CATALOG_NAME);
    }

    /** Returns whether the statement itself is not at fault, so that a retry can succeed. That includes a full disk. */
    public boolean isTransientOrDiskFull() {
        return hasState(DISK_FULL) || TRANSIENT_STATES.stream().anyMatch(state::startsWith);
    }

    public Side side() {
        return side;
    }

    /** Returns a sentence for the user with the side, the server's message and its detail. */
    public String explanation() {
        if (getCause() instanceof SQLException cause && cause.getCause() instanceof StallDetector.StalledException) {
            return "The " + side + " is silent: " + getMessage();
        }
        return "The " + side + " reported: " + getMessage() + (detail == null ? "" : ". " + detail);
    }

    /**
     * Returns the first line of the CONTEXT field, cut off before any quoted statement. That statement is ours, and can
     * differ between two tries.
     */
    private Optional<String> innermostContext() {
        ServerErrorMessage server = getCause() instanceof SQLException cause ? serverMessage(cause) : null;
        return Optional.ofNullable(server == null ? null : server.getWhere())
                .map(context -> context.split("[\"\n]", 2)[0]);
    }

    private static String stateOf(SQLException cause) {
        String state = cause.getSQLState();
        // The driver reports a COPY whose connection is lost as 55000, "object not in prerequisite state".
        boolean copyEnded = serverMessage(cause) == null && "55000".equals(state);
        return state == null || copyEnded || cause.getCause() instanceof IOException ? "08006" : state;
    }

    private static String firstLine(SQLException cause) {
        if (cause.getCause() instanceof StallDetector.StalledException silence) {
            return String.valueOf(silence.getMessage());
        }
        ServerErrorMessage server = serverMessage(cause);
        return String.valueOf(server == null ? cause.getMessage() : server.getMessage());
    }

    private static @Nullable ServerErrorMessage serverMessage(SQLException cause) {
        return cause instanceof PSQLException reported ? reported.getServerErrorMessage() : null;
    }
}
