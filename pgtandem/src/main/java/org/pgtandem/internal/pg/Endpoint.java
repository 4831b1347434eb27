package org.pgtandem.internal.pg;

import java.nio.file.InvalidPathException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Properties;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.conninfo.ConnectionSettings;
import org.pgtandem.internal.pg.conninfo.ConnectionSettingsCheck;
import org.pgtandem.internal.pg.conninfo.ConnectionString;
import org.pgtandem.internal.pg.conninfo.Environment;
import org.pgtandem.internal.pg.conninfo.Host;
import org.pgtandem.internal.pg.conninfo.InvalidSettingException;
import org.pgtandem.internal.pg.conninfo.LibpqEnvironment;
import org.pgtandem.internal.pg.conninfo.LibpqFeature;
import org.pgtandem.internal.pg.conninfo.SuppliedPassword;
import org.pgtandem.internal.pg.socket.ChannelSocket;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One database and the settings for connecting to it, interpreted as psql would. Any thread may use it.
 *
 * <p>The password file and the TLS files are read again for each connection. Neither {@link #toString} nor any
 * exception from this class contains a password.
 */
public final class Endpoint {
    private static final Logger LOG = LoggerFactory.getLogger(Endpoint.class);

    private final Side side;
    private final ConnectionSettings settings;
    private final List<Host> hosts;
    private final OptionalLong serverInstanceId;
    private final OrphanedBackends orphanedBackends;
    private final LoginTriggers loginTriggers;
    private final AcceptedSettings sourceSettings;

    /** A connection and the socket beneath it, below any TLS. Closing the connection closes the socket. */
    public record Opened(Connection connection, ChannelSocket socket) {}

    private Endpoint(
            Side side,
            ConnectionSettings settings,
            List<Host> hosts,
            OptionalLong serverInstanceId,
            OrphanedBackends orphanedBackends,
            LoginTriggers loginTriggers,
            AcceptedSettings sourceSettings) {
        this.sourceSettings = sourceSettings;
        this.orphanedBackends = orphanedBackends;
        this.serverInstanceId = serverInstanceId;
        this.side = side;
        this.settings = settings;
        this.hosts = hosts;
        this.loginTriggers = loginTriggers;
    }

    /**
     * Reads a URI, a {@code key=value} string, a database name or a JDBC URL. Makes no connection.
     *
     * @param environment supplies the PG* variables and HOME
     * @throws PgtandemException of kind REFUSED if the settings are malformed or can't be honoured
     */
    public static Endpoint parse(Side side, String text, Map<String, String> environment) {
        try {
            ConnectionSettings settings =
                    new ConnectionSettings(ConnectionString.parse(text), new Environment(environment));
            List<Host> hosts = Host.listOf(settings);
            ConnectionSettingsCheck check = new ConnectionSettingsCheck(settings, hosts);
            check.refuseUnusable();
            check.warnings().forEach(warning -> LOG.warn("{}: {}", side, warning));
            return new Endpoint(
                    side,
                    settings,
                    hosts,
                    OptionalLong.empty(),
                    new OrphanedBackends(),
                    new LoginTriggers(side, settings),
                    new AcceptedSettings(Map.of()));
        } catch (InvalidSettingException e) {
            throw e.refusal(side);
        } catch (InvalidPathException e) {
            throw new InvalidSettingException(
                            "a file name is not valid: " + e.getReason(), "Rename the file, or use a UTF-8 locale.")
                    .refusal(side);
        }
    }

    /** Returns the same database with the other {@link Side}, for reverse replication. */
    public Endpoint withOppositeSide() {
        AcceptedSettings none = new AcceptedSettings(Map.of());
        // A target's login triggers must stay silent even when it is used as the source of a reverse subscription.
        return side == Side.SOURCE
                ? new Endpoint(
                        Side.TARGET,
                        settings,
                        hosts,
                        serverInstanceId,
                        orphanedBackends,
                        new LoginTriggers(Side.TARGET, settings),
                        none)
                : new Endpoint(Side.SOURCE, settings, hosts, serverInstanceId, orphanedBackends, loginTriggers, none);
    }

    /**
     * Returns an endpoint that connects only to the server of the given connection, and only until that server
     * restarts.
     */
    public Endpoint pinnedTo(PgConnection server) {
        return new Endpoint(
                side,
                settings,
                hosts,
                OptionalLong.of(ServerInstanceId.of(server)),
                orphanedBackends,
                loginTriggers,
                sourceSettings);
    }

    /**
     * Returns the same endpoint with a password from a supplier. The supplier is called again when the password is a
     * minute old or has been rejected.
     */
    public Endpoint withPassword(Supplier<String> password) {
        return new Endpoint(
                side,
                new ConnectionSettings(settings, new SuppliedPassword(password)),
                hosts,
                serverInstanceId,
                orphanedBackends,
                loginTriggers,
                sourceSettings);
    }

    /** Returns the same endpoint, whose connections evaluate the source's expressions under these settings. */
    public Endpoint withSourceSettings(AcceptedSettings sourceSettings) {
        return new Endpoint(side, settings, hosts, serverInstanceId, orphanedBackends, loginTriggers, sourceSettings);
    }

    /** Returns whether both endpoints log in alike, and are pinned to the same server or to none. */
    boolean connectsLike(Endpoint other) {
        return side == other.side
                && settings.equals(other.settings)
                && hosts.equals(other.hosts)
                && serverInstanceId.equals(other.serverInstanceId);
    }

    AcceptedSettings sourceSettings() {
        return sourceSettings;
    }

    public Side side() {
        return side;
    }

    /** Returns how long a peer may show no sign of life before it counts as gone ({@code silence_timeout}). */
    public Duration silenceLimit() {
        return Duration.ofSeconds(settings.silenceTimeoutSeconds());
    }

    LoginTriggers loginTriggers() {
        return loginTriggers;
    }

    OrphanedBackends orphanedBackends() {
        return orphanedBackends;
    }

    /** Connects. The properties override the user's settings, except that {@code options} are added to the user's. */
    public Opened open(Properties driverProperties) throws SQLException {
        return new Connector(settings, driverProperties, serverInstanceId).open(hosts);
    }

    /**
     * Returns the environment variables that make a libpq program, such as pg_dump, connect the same way. The program
     * must get no other PG* variables, and {@link #libpqInput} as its input. The result can contain a password.
     */
    public Map<String, String> libpqEnvironment() {
        // Get a fresh password, because the program cannot request another if the cached one has expired.
        settings.suppliedPassword().ifPresent(SuppliedPassword::forget);
        try {
            return LibpqEnvironment.of(
                    settings, serverInstanceId.isPresent() && hosts.size() > 1 ? pinnedHost() : hosts);
        } catch (InvalidSettingException e) {
            throw new DatabaseException(side, e.asFailureToConnect());
        }
    }

    /** Returns the standard input for a program that uses {@link #libpqEnvironment}. It can contain a password. */
    public byte[] libpqInput() {
        try {
            return LibpqEnvironment.input(settings);
        } catch (InvalidSettingException e) {
            throw e.refusal(side);
        }
    }

    /** Returns the settings in use that some supported version of libpq lacks. */
    public List<LibpqFeature> libpqFeatures() {
        return LibpqFeature.usedBy(settings);
    }

    /**
     * Finds the host that leads to the pinned server. libpq cannot check a {@link ServerInstanceId}, so it is given
     * only that host.
     */
    private List<Host> pinnedHost() {
        for (Host host : hosts) {
            try {
                PgConnection.open(
                                new Endpoint(
                                        side,
                                        settings,
                                        List.of(host),
                                        serverInstanceId,
                                        orphanedBackends,
                                        loginTriggers,
                                        sourceSettings),
                                "pgtandem lookup")
                        .close();
                return List.of(host);
            } catch (DatabaseException failure) {
                LOG.debug("{} is not the {} that we are reading", host, side, failure);
            }
        }
        throw Failures.transientFailure("the " + side + " has restarted, or cannot be reached");
    }

    /** Returns {@code user@host:port/database}, with commas between several hosts. */
    @Override
    public String toString() {
        String hostList = hosts.stream().map(Host::toString).collect(Collectors.joining(","));
        return settings.user() + "@" + hostList + "/" + settings.database();
    }
}
