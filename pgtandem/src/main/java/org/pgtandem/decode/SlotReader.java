package org.pgtandem.decode;

import java.io.IOException;
import java.sql.SQLException;
import java.util.Optional;
import java.util.Properties;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Endpoint;
import org.pgtandem.connect.Lazy;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Sql;
import org.pgtandem.state.Context;
import org.pgtandem.state.ProblemStore;
import org.pgtandem.state.StoredSubscription;
import org.postgresql.copy.CopyDual;

/**
 * Reads and decodes the slot on a thread of its own, so that the source decodes while the target applies.
 *
 * <p>That thread alone uses the replication connection: first for any backlog, then to follow. It shares nothing with
 * the consumer but a {@link Handoff}, and tells the source only of positions that were confirmed there. Closing the
 * scope ends it.
 */
public final class SlotReader {
    /** The source decodes a large transaction faster, and with less memory, when it sends it in small pieces. */
    private static final String SMALL_PIECES =
            "SELECT set_config(name, least(setting::int, 2048)::text, false) FROM pg_settings WHERE name = 'logical_decoding_work_mem'";

    private final Scope scope;
    private final Endpoint source;
    private final StoredSubscription subscription;
    private final Handoff handoff;

    public SlotReader(Scope scope, Endpoint source, StoredSubscription subscription, Handoff handoff) {
        this.scope = scope;
        this.source = source;
        this.subscription = subscription;
        this.handoff = handoff;
    }

    /** A replication connection on which to give commands, such as that which creates a slot. */
    public static Database connectForCommands(Scope scope, Endpoint source, String applicationName) {
        try {
            return scope.adopt(new Database(Side.SOURCE, source.open(replicationProperties(applicationName))));
        } catch (SQLException failure) {
            throw new DatabaseException(Side.SOURCE, failure);
        }
    }

    /**
     * The reading thread's work. It ends only by an exception.
     *
     * @param lastFailure what ended the last session, if that still stands. It may have been a transaction that was
     *     applied before it committed. If it blocks, a slice would be decoded in vain on each retry, or be the cause
     */
    public void run(Lsn start, Optional<ProblemStore.Entry> lastFailure, BooleanSupplier takesBinary) {
        String sessions = Context.sessionPrefix(subscription.id());
        Supplier<Database> ordinary = new Lazy<>(() -> scope.open(source, sessions + "lookup"));
        try (Decoder decoder = new Decoder(handoff, ordinary, start, lastFailure.isPresent())) {
            Endpoint.Watched watched = source.openWatched(replicationProperties(sessions + "stream"));
            Database connection = scope.adopt(new Database(Side.SOURCE, watched.connection()));
            // Values stay in the database's own encoding: a conversion there and back can change or refuse them.

            connection.execute("SET client_encoding = " + Sql.literal(connection.encoding())
                    + "; SET wal_sender_timeout = '60s';" + (connection.major() >= 14 ? SMALL_PIECES : ""));

            Lsn position = lastFailure.filter(ProblemStore.Entry::blocking).isPresent()
                    ? start
                    : new BacklogReader(
                                    scope,
                                    connection,
                                    ordinary,
                                    subscription.objectName(),
                                    decoder,
                                    handoff,
                                    () -> lastFailure.isEmpty()
                                            && connection.encoding().equals("UTF8")
                                            && takesBinary.getAsBoolean())
                            .read(start);
            new LiveReader(watched.socket(), startStream(connection, position), decoder, handoff).read();
        } catch (SQLException failure) {
            throw new DatabaseException(Side.SOURCE, failure);
        } catch (IOException failure) {
            throw new DatabaseException(
                    Side.SOURCE, new SQLException("the replication connection was closed", "08006", failure));
        }
    }

    private CopyDual startStream(Database connection, Lsn start) throws SQLException {
        String name = subscription.objectName();
        String options = connection.major() >= 14 ? "proto_version '2', streaming 'on'" : "proto_version '1'";
        return connection
                .driver()
                .getCopyAPI()
                .copyDual("START_REPLICATION SLOT " + Sql.identifier(name) + " LOGICAL " + start + " (" + options
                        + ", publication_names " + Sql.literal(name) + ")");
    }

    private static Properties replicationProperties(String applicationName) {
        Properties properties = Database.driverProperties(applicationName);
        properties.setProperty("replication", "database");
        properties.setProperty("preferQueryMode", "simple");
        properties.setProperty("allowEncodingChanges", "true");
        return properties;
    }
}
