package org.pgtandem.internal.pg;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Properties;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.socket.ChannelSocket;
import org.postgresql.PGConnection;
import org.postgresql.PGStatement;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.QueryExecutor;
import org.postgresql.core.ResultHandlerBase;
import org.postgresql.core.TransactionState;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One connection to a database, with session settings under which values mean the same on the source and the target.
 *
 * <p>One thread at a time uses it. Any thread may {@link #close} it, which fails the call in progress and rolls back
 * the open transaction. Transactions are begun and ended with SQL; outside one, each statement commits.
 *
 * <p>No call waits for ever for a silent peer ({@link org.pgtandem.internal.pg.socket.StallDetector}).
 * {@link DriverCalls} serializes calls with the heartbeat, and {@link SessionSettings} keeps the session's settings in
 * force.
 */
public final class PgConnection implements AutoCloseable {
    /** A call to the driver. */
    public interface Call<T> {
        T run() throws SQLException;
    }

    /** Discards a script's rows and notices, and throws its error. */
    private static final class ErrorsOnly extends ResultHandlerBase {
        @Override
        public void handleWarning(SQLWarning notice) {}
    }

    private static final Logger LOG = LoggerFactory.getLogger(PgConnection.class);

    private static final int MAX_STATEMENTS_PREPARED_AT_ONCE = 16;

    private static final int AS_SCRIPT =
            QueryExecutor.QUERY_EXECUTE_AS_SIMPLE | QueryExecutor.QUERY_ONESHOT | QueryExecutor.QUERY_SUPPRESS_BEGIN;

    /** The longest single wait for a notification. The heartbeat is blocked during that wait. */
    private static final int NOTIFICATION_WAIT_MILLIS = 250;

    private final Endpoint endpoint;
    private final ChannelSocket socket;
    private final Side side;
    private final Connection connection;
    private final PGConnection driver;
    private final DriverCalls calls;
    private final SessionSettings settings = new SessionSettings(this);
    private final int major;
    private final String initialSettings;
    private volatile AcceptedSettings sourceSettings;
    private volatile Backend backend;
    private volatile boolean closed;

    private PgConnection(Endpoint endpoint, Endpoint.Opened opened, String afterLogin) {
        this.endpoint = endpoint;
        this.sourceSettings = endpoint.sourceSettings();
        this.side = endpoint.side();
        this.socket = opened.socket();
        this.connection = opened.connection();
        this.driver = (PGConnection) connection;
        this.calls = new DriverCalls(side, connection, socket);
        this.backend = Backend.ofPid(driver.getBackendPID());
        socket.detectStalls(
                endpoint.silenceLimit(),
                () -> BackendProbe.anySessionMatches(
                        endpoint, backend.condition() + " AND " + BackendProbe.IS_WORKING));
        try {
            this.major = connection.getMetaData().getDatabaseMajorVersion();
            this.initialSettings = afterLogin + SessionSettings.initial(side, major);
            configure(initialSettings);
            this.backend = Backend.of(this);
            endpoint.orphanedBackends().terminateAll(this);
        } catch (SQLException failure) {
            close();
            throw new DatabaseException(side, failure);
        } catch (DatabaseException failure) {
            close();
            throw failure;
        }
    }

    public static PgConnection open(Endpoint endpoint, String applicationName) {
        return open(endpoint, driverProperties(applicationName));
    }

    /**
     * Opens a connection with custom driver properties.
     *
     * @param properties the result of {@link #driverProperties}, with any changes
     */
    public static PgConnection open(Endpoint endpoint, Properties properties) {
        return endpoint.loginTriggers().open(properties, (all, afterLogin) -> {
            try {
                return new PgConnection(endpoint, endpoint.open(all), afterLogin);
            } catch (SQLException failure) {
                throw new DatabaseException(endpoint.side(), failure);
            }
        });
    }

    /** Returns whether {@link #tryReuseFor} can make this connection stand for a new one to the endpoint. */
    public boolean canBeReusedFor(Endpoint wanted) {
        return !closed && !isInTransaction() && endpoint.connectsLike(wanted);
    }

    /**
     * Gives the session the state of a new one. This saves the login, and keeps the server's catalog caches, which a
     * new session takes several milliseconds to fill. If that fails, this closes the connection and returns false.
     */
    public boolean tryReuseFor(Endpoint wanted, String applicationName) {
        try {
            settings.startOver(initialSettings + "SET application_name = " + Sql.literal(applicationName));
            sourceSettings = wanted.sourceSettings();
            return true;
        } catch (DatabaseException failure) {
            LOG.debug("could not reuse a connection to the {}", side, failure);
            close();
            return false;
        }
    }

    /** Opens another connection to the same database, whose default time zone is the server's, as in a session of psql. */
    public PgConnection openWithServersTimeZone(String applicationName) {
        Properties properties = driverProperties(applicationName);
        properties.setProperty(ConnectionAttempt.OMIT_TIME_ZONE, "true");
        return open(endpoint, properties);
    }

    public static Properties driverProperties(String applicationName) {
        Properties properties = new Properties();
        properties.setProperty("ApplicationName", applicationName);
        properties.setProperty("assumeMinServerVersion", "10");
        // In this mode a script reaches the server whole, instead of being split by the driver.
        properties.setProperty("preferQueryMode", "extendedForPrepared");
        properties.setProperty("binaryTransfer", "true");
        properties.setProperty("binaryTransferEnable", BinaryType.arrayOids());
        properties.setProperty("cancelSignalTimeout", "2");
        properties.setProperty("preparedStatementCacheQueries", "2048");
        // Keep the cache small: a pipeline is one text of many statements, and each that stays prepared uses server
        // memory.
        properties.setProperty("preparedStatementCacheSizeMiB", "2");

        return properties;
    }

    /**
     * Runs a script that changes settings for the whole session. The script is repeated after {@link #runUserCode}.
     */
    public void configure(String script) {
        settings.change(script);
    }

    /**
     * Runs work that executes users' code, and then removes what that code could have left in the session to run with
     * our privileges: prepared statements, holdable cursors and settings. If the work fails, the cleanup follows the
     * rollback.
     */
    public <T> T runUserCode(Supplier<T> work) {
        settings.markTainted();
        T result = work.get();
        settings.resetIfTainted();
        return result;
    }

    public Side side() {
        return side;
    }

    /** Returns the settings under which this connection is to evaluate the source's expressions. */
    public AcceptedSettings sourceSettings() {
        return sourceSettings;
    }

    /**
     * Replaces the endpoint's {@link AcceptedSettings} for this connection. A sink needs this, because it gets the
     * source's settings only from the events that it applies.
     */
    public void setSourceSettings(AcceptedSettings newSettings) {
        sourceSettings = newSettings;
    }

    /** Returns the server's major version. */
    public int major() {
        return major;
    }

    /** Returns PostgreSQL's name for the database's encoding. */
    public String encoding() {
        return requireNonNull(driver.getParameterStatus("server_encoding"));
    }

    public PGConnection driver() {
        return driver;
    }

    /** Returns the socket beneath the driver and any TLS. */
    public ChannelSocket socket() {
        return socket;
    }

    /** Returns the backend's process id. */
    public long pid() {
        return backend.pid();
    }

    public Duration silenceLimit() {
        return endpoint.silenceLimit();
    }

    /** Throws if the session no longer responds. */
    public void requireAlive() {
        execute("SELECT");
    }

    /**
     * Starts a heartbeat, so that other processes can treat the session as abandoned if it is ever idle for long. The
     * connection cannot be used for COPY afterwards.
     */
    public void startHeartbeat() {
        calls.startHeartbeat(silenceLimit());
    }

    /** Returns true as soon as a notification has arrived, or false after the time given. */
    public boolean awaitNotification(int millis) {
        for (int left = millis; left > 0; left -= NOTIFICATION_WAIT_MILLIS) {
            int part = Math.min(left, NOTIFICATION_WAIT_MILLIS);
            if (calls.runLocked(() -> driver.getNotifications(part).length > 0)) {
                return true;
            }
        }
        return false;
    }

    /**
     * Runs one or more statements that have no parameters. This bypasses JDBC's {@code Statement}, which would run them
     * again after an error about a prepared statement. A deferred trigger can raise such an error in COMMIT, and the
     * repeated COMMIT would then report success.
     */
    public void execute(String script) {
        calls.runTimed(() -> {
            if (connection.isClosed()) {
                throw new SQLException("the connection was closed", "08003");
            }
            QueryExecutor executor = ((BaseConnection) connection).getQueryExecutor();
            executor.execute(executor.createQuery(script, false, false).query, null, new ErrorsOnly(), 0, 0, AS_SCRIPT);
            return true;
        });
    }

    /**
     * Runs a statement, and returns the number of rows changed. A parameter that is a collection is passed as
     * {@code text[]}, for the SQL to cast as needed.
     */
    public long update(String sql, @Nullable Object... parameters) {
        return call(() -> {
            try (PreparedStatement statement = prepare(sql, parameters)) {
                return statement.executeLargeUpdate();
            }
        });
    }

    /** Runs several statements in one round trip, and returns how many rows each has changed. */
    long[] updateAll(String script, int statements, Object[] parameters) {
        return calls.runTimed(() -> {
            try (PreparedStatement statement = prepare(script, parameters)) {
                if (statements <= MAX_STATEMENTS_PREPARED_AT_ONCE) {
                    // Prepare it on the server at once. Otherwise each new mix of tables would be planned five times.
                    statement.unwrap(PGStatement.class).setPrepareThreshold(1);
                }
                statement.execute();
                long[] counts = new long[statements];
                for (int index = 0; index < statements; index++) {
                    counts[index] = statement.getLargeUpdateCount();
                    statement.getMoreResults();
                }
                return counts;
            }
        });
    }

    public <T> List<T> query(String sql, Function<Row, T> reader, @Nullable Object... parameters) {
        return calls.runTimed(() -> {
            try (PreparedStatement statement = prepare(sql, parameters);
                    ResultSet results = statement.executeQuery()) {
                return readAll(results, reader);
            }
        });
    }

    /** Runs several statements in one round trip, and returns the rows of all. A failure leaves no transaction open. */
    public <T> List<T> queryAll(String script, Function<Row, T> reader) {
        try {
            return call(() -> {
                try (PreparedStatement statement = connection.prepareStatement(script)) {
                    List<T> values = new ArrayList<>();
                    for (boolean hasRows = statement.execute();
                            hasRows || statement.getUpdateCount() != -1;
                            hasRows = statement.getMoreResults()) {
                        if (hasRows) {
                            values.addAll(readAll(statement.getResultSet(), reader));
                        }
                    }
                    return values;
                }
            });
        } catch (DatabaseException failure) {
            if (isInTransaction()) {
                rollBackAfterFailure("ROLLBACK", failure);
            }
            throw failure;
        }
    }

    /** Runs a query whose text is used once, and in which a question mark is not a parameter. */
    public <T> List<T> queryUnprepared(String sql, Function<Row, T> reader) {
        return call(() -> {
            try (Statement statement = connection.createStatement()) {
                statement.setEscapeProcessing(false);
                return readAll(statement.executeQuery(sql), reader);
            }
        });
    }

    public <T> Optional<T> queryFirst(String sql, Function<Row, T> reader, @Nullable Object... parameters) {
        return query(sql, reader, parameters).stream().findFirst();
    }

    public List<String> queryStrings(String sql, @Nullable Object... parameters) {
        return query(sql, row -> row.text(1), parameters);
    }

    public String queryString(String sql, @Nullable Object... parameters) {
        return queryStrings(sql, parameters).get(0);
    }

    public List<Long> queryLongs(String sql, @Nullable Object... parameters) {
        return query(sql, row -> row.number(1), parameters);
    }

    public long queryLong(String sql, @Nullable Object... parameters) {
        return queryLongs(sql, parameters).get(0);
    }

    /** Returns the first value of the first row, or false if there is no row. */
    public boolean queryBoolean(String sql, @Nullable Object... parameters) {
        return queryFirst(sql, row -> row.flag(1), parameters).orElse(false);
    }

    public void inTransaction(Runnable work) {
        execute("BEGIN");
        try {
            work.run();
            if (transactionState() == TransactionState.FAILED) {
                // COMMIT would roll the failed transaction back, and report no error.
                throw new DatabaseException(
                        side, new SQLException("a statement in the transaction has failed", "25P02"));
            }
        } catch (RuntimeException failure) {
            rollBackAfterFailure("ROLLBACK", failure);
            throw failure;
        }
        execute("COMMIT");
    }

    /** Runs work all or nothing: in a savepoint if a transaction is open, and else in a transaction of its own. */
    public void atomically(Runnable work) {
        if (isInTransaction()) {
            inSavepoint(work);
        } else {
            inTransaction(work);
        }
    }

    /**
     * Runs work inside the open transaction. If the work fails, only its changes are undone, and the transaction stays
     * usable.
     */
    public void inSavepoint(Runnable work) {
        execute("SAVEPOINT attempt");
        try {
            work.run();
        } catch (RuntimeException failure) {
            rollBackAfterFailure("ROLLBACK TO attempt; RELEASE attempt", failure);
            throw failure;
        }
        execute("RELEASE attempt");
    }

    /** Like {@link #inSavepoint}, but also undoes the work if it returns false. Returns what the work does. */
    public boolean tryAndKeepIf(BooleanSupplier work) {
        List<Boolean> kept = new ArrayList<>();
        inSavepoint(() -> {
            kept.add(work.getAsBoolean());
            if (!kept.get(0)) {
                execute("ROLLBACK TO attempt");
            }
        });
        return kept.get(0);
    }

    /**
     * Like {@link #inSavepoint} for a script, but returns false if it fails with one of the given SQLSTATEs or
     * prefixes.
     */
    public boolean tryInSavepoint(String script, String... toleratedStates) {
        try {
            inSavepoint(() -> execute(script));
            return true;
        } catch (DatabaseException failure) {
            if (failure.hasState(toleratedStates)) {
                return false;
            }
            throw failure;
        }
    }

    /**
     * Runs work with a lock time-out of 20 ms, and then rolls it back. An open transaction is left as it was. A change
     * to a sequence is not undone.
     */
    public void runAndRollBack(Runnable work) {
        boolean nested = isInTransaction();
        String rollback = nested ? "ROLLBACK TO attempt; RELEASE attempt" : "ROLLBACK";
        execute((nested ? "SAVEPOINT attempt" : "BEGIN") + "; SET LOCAL lock_timeout = '20ms'");
        try {
            work.run();
        } catch (RuntimeException failure) {
            rollBackAfterFailure(rollback, failure);
            throw failure;
        }
        execute(rollback);
    }

    /** Returns whether our role has the privileges for a script, by running it and rolling it back. */
    public boolean hasPrivilegesFor(String script) {
        try {
            runAndRollBack(() -> execute(script));
            return true;
        } catch (DatabaseException failure) {
            if (failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
                return false;
            }
            throw failure;
        }
    }

    /** Makes a call to the driver, as for COPY. */
    public <T> T call(Call<T> call) {
        return calls.run(call);
    }

    /** Returns the duration of the quickest statement so far. Any thread may call this. */
    public long roundTripNanos() {
        return calls.roundTripNanos();
    }

    public boolean isClosed() {
        return closed;
    }

    @Override
    public void close() {
        if (closed) {
            return;
        }
        closed = true;
        try {
            if (calls.isBusy() && !socket.isClosed()) {
                // Cancel the statement first: a server that is building an index would not notice a closed socket until
                // it had finished.
                driver.cancelQuery();
            }
        } catch (SQLException failure) {
            LOG.debug("could not cancel a statement on the {}", side, failure);
        }
        try {
            // Close the plain socket first, because closing TLS would wait for a thread that is stuck in a write.
            socket.close();
            connection.abort(Runnable::run);
        } catch (IOException | SQLException failure) {
            LOG.debug("could not close a connection to the {}", side, failure);
        }
        if (backend.safeToTerminate()) {
            endpoint.orphanedBackends().add(backend.condition());
        }
        calls.stopHeartbeat();
    }

    void rollBack() {
        if (isInTransaction()) {
            execute("ROLLBACK");
            settings.resetIfTainted();
        }
    }

    boolean isInTransaction() {
        return transactionState() != TransactionState.IDLE;
    }

    private TransactionState transactionState() {
        return ((BaseConnection) connection).getTransactionState();
    }

    /** Runs a rollback statement after a failure, unless that failure was the loss of the connection. */
    void rollBackAfterFailure(String rollback, RuntimeException cause) {
        if (cause instanceof DatabaseException database && database.side() == side && database.isConnectionLost()) {
            return;
        }
        execute(rollback);
        settings.resetIfTainted();
    }

    private PreparedStatement prepare(String sql, @Nullable Object... parameters) throws SQLException {
        PreparedStatement statement = connection.prepareStatement(sql);
        for (int index = 0; index < parameters.length; index++) {
            Object value = parameters[index];
            statement.setObject(
                    index + 1,
                    value instanceof Collection<?> values
                            ? values.stream().map(String::valueOf).toArray(String[]::new)
                            : value);
        }
        return statement;
    }

    private <T> List<T> readAll(ResultSet results, Function<Row, T> reader) throws SQLException {
        List<T> values = new ArrayList<>();
        Row row = new Row(side, results);
        while (results.next()) {
            values.add(reader.apply(row));
        }
        return values;
    }
}
