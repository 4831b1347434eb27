package org.pgtandem.internal.source.decode;

import java.io.IOException;
import java.sql.SQLException;
import java.util.Properties;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.SourceSpec;
import org.pgtandem.internal.util.Lazy;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads and decodes the slot on a thread of its own, so that the source decodes while the consumer works.
 *
 * <p>Once {@link #run} is called, only its thread uses the replication connection: first for any backlog, then for live
 * changes. That thread shares nothing with the consumer but a {@link ChangeQueue}, and confirms to the source only
 * positions that the consumer has confirmed there. Closing the scope ends the thread.
 */
public final class SlotReader {
    private static final Logger LOG = LoggerFactory.getLogger(SlotReader.class);

    /**
     * Lowers {@code logical_decoding_work_mem} to at most 2 MB. The source decodes a large transaction faster, and with
     * less memory, when it streams the transaction in small pieces.
     */
    private static final String LOWER_DECODING_WORK_MEM =
            "SELECT set_config(name, least(setting::int, 2048)::text, false) FROM pg_settings WHERE name = 'logical_decoding_work_mem'";

    private final Scope scope;
    private final PgoutputOptions pgoutputOptions;
    private final DecodingFailures failures;
    private final Supplier<PgConnection> sqlConnection;
    private final Supplier<PgConnection> connectForHead;
    private final Supplier<PgConnection> replicationConnection;

    private SlotReader(
            Scope scope,
            Endpoint source,
            SourceSpec spec,
            boolean forOutput,
            String namePrefix,
            DecodingFailures failures) {
        this.scope = scope;
        this.failures = failures;
        this.pgoutputOptions = new PgoutputOptions(spec, forOutput);
        this.sqlConnection = new Lazy<>(() -> scope.open(source, namePrefix + "lookup"));
        this.connectForHead = () -> connect(source, namePrefix + "head");
        this.replicationConnection = new Lazy<>(() -> connect(source, namePrefix + "stream"));
    }

    /**
     * Returns a reader for applying changes to a target. Values stay in the database's own encoding, because converting
     * them there and back can alter them or fail.
     */
    public static SlotReader forApply(Scope scope, Endpoint source, SourceSpec spec, DecodingFailures failures) {
        return new SlotReader(scope, source, spec, false, CommandContext.applicationNamePrefix(spec.id()), failures);
    }

    /** Returns a reader like {@link #forApply}, whose sessions have the application names used for parking. */
    public static SlotReader forParking(Scope scope, Endpoint source, SourceSpec spec, DecodingFailures failures) {
        return new SlotReader(scope, source, spec, false, CommandContext.parkingNamePrefix(spec.id()), failures);
    }

    /**
     * Returns a reader for an output plugin. Values are text in UTF-8, logical messages are included, and no
     * transaction arrives before its commit.
     */
    public static SlotReader forOutput(Scope scope, Endpoint source, SourceSpec spec) {
        return new SlotReader(
                scope, source, spec, true, CommandContext.applicationNamePrefix(spec.id()), new DecodingFailures());
    }

    /** Opens a replication connection for commands such as CREATE_REPLICATION_SLOT. */
    public static PgConnection connectForCommands(Scope scope, Endpoint source, String applicationName) {
        return scope.adopt(PgConnection.open(source, replicationProperties(applicationName)));
    }

    /**
     * Returns the connection that {@link #run} will read, on which a temporary slot must be created. Use it only before
     * {@code run}.
     */
    public PgConnection connection() {
        return replicationConnection.get();
    }

    /**
     * Reads the slot into the queue, on the calling thread, until an interruption or an exception. This method closes
     * its connection itself, because a blocked consumer would leave the connection open, and the source could then not
     * shut down.
     *
     * @param afterFailure whether the last replication session failed. The cause may have been a transaction that was
     *     applied before it committed
     * @param inSlices whether a backlog may be read in slices. The reader waits for the end of each slice to be
     *     confirmed
     */
    public void run(ChangeQueue queue, boolean afterFailure, boolean inSlices, BooleanSupplier takesBinary) {
        PgConnection connection = connection();
        try {
            read(connection, queue, afterFailure, inSlices, takesBinary);
        } catch (DatabaseException failure) {
            // A reader that is stopped has its connection closed, which is no fault of the source's.
            if (!Thread.currentThread().isInterrupted()) {
                failures.record(queue.confirmed(), failure);
            }
            throw failure;
        }
    }

    private void read(
            PgConnection connection,
            ChangeQueue queue,
            boolean afterFailure,
            boolean inSlices,
            BooleanSupplier takesBinary) {
        Lsn start = queue.confirmed();
        boolean givesUpStreaming = pgoutputOptions.streaming() && connection.major() >= 14 && failures.repeatAt(start);
        PgoutputOptions options = givesUpStreaming ? pgoutputOptions.withoutStreaming() : pgoutputOptions;
        try (Decoder decoder = new Decoder(queue, sqlConnection, start, afterFailure, queue.noEarlyBeginBefore());
                connection) {
            decoder.passMessagesOf(options);
            if (givesUpStreaming) {
                LOG.info(
                        "reading the slot keeps failing at {}, so transactions are now read only once they have committed",
                        start);
                // The source now spills what exceeds this memory, so it gets all that its administrator allows.
                connection.execute("RESET logical_decoding_work_mem");
            }
            // Binary values are requested only from a UTF-8 database.
            boolean mayOptimize = !afterFailure && connection.encoding().equals("UTF8");
            BooleanSupplier binary = () -> mayOptimize && takesBinary.getAsBoolean();
            // A large transaction that is not streamed is spilled to the source's disk, and reading a head would spill
            // it twice. A slice would put it there a second time too.
            boolean hasHead = mayOptimize && options.streaming();
            Lsn position = inSlices && !givesUpStreaming
                    ? new BacklogReader(
                                    scope, connection, hasHead ? connectForHead : null, options, decoder, queue, binary)
                            .read(start)
                    : start;
            new LiveReader(connection, options.start(connection, position), sqlConnection, decoder, queue).read();
        } catch (SQLException failure) {
            throw new DatabaseException(Side.SOURCE, failure);
        } catch (IOException failure) {
            throw new DatabaseException(Side.SOURCE, failure);
        }
    }

    private PgConnection connect(Endpoint source, String applicationName) {
        PgConnection connection = connectForCommands(scope, source, applicationName);
        connection.execute("SET wal_sender_timeout = " + source.silenceLimit().toMillis());
        if (!pgoutputOptions.forOutput()) {
            connection.execute("SET client_encoding = " + Sql.literal(connection.encoding()) + ";"
                    + (connection.major() >= 14 ? LOWER_DECODING_WORK_MEM : ""));
        }
        return connection;
    }

    private static Properties replicationProperties(String applicationName) {
        Properties properties = PgConnection.driverProperties(applicationName);
        properties.setProperty("replication", "database");
        properties.setProperty("preferQueryMode", "simple");
        properties.setProperty("allowEncodingChanges", "true");
        return properties;
    }
}
