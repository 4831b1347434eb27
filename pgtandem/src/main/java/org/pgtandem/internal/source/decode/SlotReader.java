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

/**
 * Reads and decodes the slot on a thread of its own, so that the source decodes while the consumer works.
 *
 * <p>Once it runs, that thread alone uses the replication connection: first for any backlog, then to follow. It shares
 * nothing with the consumer but a {@link ChangeQueue}, and tells the source only of positions that were confirmed there.
 * Closing the scope ends it.
 */
public final class SlotReader {
    /** The source decodes a large transaction faster, and with less memory, when it sends it in small pieces. */
    private static final String SMALL_PIECES =
            "SELECT set_config(name, least(setting::int, 2048)::text, false) FROM pg_settings WHERE name = 'logical_decoding_work_mem'";

    private final Scope scope;
    private final PgoutputOptions pgoutputOptions;
    private final Supplier<PgConnection> ordinary;
    private final Supplier<PgConnection> forHead;
    private final Supplier<PgConnection> connected;

    private SlotReader(Scope scope, Endpoint source, SourceSpec spec, boolean forOutput, String sessions) {
        this.scope = scope;
        this.pgoutputOptions = new PgoutputOptions(spec, forOutput);
        this.ordinary = new Lazy<>(() -> scope.open(source, sessions + "lookup"));
        this.forHead = () -> connect(source, sessions + "head");
        this.connected = new Lazy<>(() -> connect(source, sessions + "stream"));
    }

    /** Values stay in the database's own encoding: a conversion there and back can change or refuse them. */
    public static SlotReader forApply(Scope scope, Endpoint source, SourceSpec spec) {
        return new SlotReader(scope, source, spec, false, CommandContext.sessionPrefix(spec.id()));
    }

    /** The same on the sessions of the parker. */
    public static SlotReader forParking(Scope scope, Endpoint source, SourceSpec spec) {
        return new SlotReader(scope, source, spec, false, CommandContext.parkingPrefix(spec.id()));
    }

    /** Values are text in UTF-8, messages are included, and nothing comes before its commit. */
    public static SlotReader forOutput(Scope scope, Endpoint source, SourceSpec spec) {
        return new SlotReader(scope, source, spec, true, CommandContext.sessionPrefix(spec.id()));
    }

    /** A replication connection on which to give commands, such as that which creates a slot. */
    public static PgConnection connectForCommands(Scope scope, Endpoint source, String applicationName) {
        return scope.adopt(PgConnection.open(source, replicationProperties(applicationName)));
    }

    /** The connection that will be read, on which a temporary slot must be made. For use before {@link #run}. */
    public PgConnection connection() {
        return connected.get();
    }

    /**
     * The reading thread's work. It ends only by an exception, and closes its connection itself: a consumer that is
     * blocked would leave that open, and the source could not shut down.
     *
     * @param afterFailure whether the last session failed. The cause may have been a transaction that was applied before
     *     it committed
     * @param inSlices whether a backlog may be read in slices, each of which waits for its end to be confirmed
     */
    public void run(ChangeQueue queue, boolean afterFailure, boolean inSlices, BooleanSupplier takesBinary) {
        Lsn start = queue.confirmed();
        try (Decoder decoder = new Decoder(queue, ordinary, start, afterFailure, queue.wholeUntil());
                PgConnection connection = connection()) {
            decoder.passMessagesOf(pgoutputOptions);
            // Binary values are taken only in UTF-8.
            boolean bold = !afterFailure && connection.encoding().equals("UTF8");
            BooleanSupplier binary = () -> bold && takesBinary.getAsBoolean();
            // A transaction that comes whole is first spilled to the source's disk, and would be so twice.
            boolean hasHead = bold && !pgoutputOptions.forOutput();
            Lsn position = inSlices
                    ? new BacklogReader(
                                    scope,
                                    connection,
                                    hasHead ? forHead : null,
                                    pgoutputOptions,
                                    decoder,
                                    queue,
                                    binary)
                            .read(start)
                    : start;
            new LiveReader(connection, pgoutputOptions.start(connection, position), ordinary, decoder, queue).read();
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
                    + (connection.major() >= 14 ? SMALL_PIECES : ""));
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
