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
 * One database and the way to reach it, read as psql would read it. Any thread may use it.
 *
 * <p>The password file and the TLS files are read again for each connection. Nothing that it prints or throws holds a
 * password.
 */
public final class Endpoint {
    private static final Logger LOG = LoggerFactory.getLogger(Endpoint.class);

    private final Side side;
    private final ConnectionSettings settings;
    private final List<Host> hosts;
    private final OptionalLong incarnation;
    private final OrphanedBackends orphanedBackends;
    private final LoginTriggers loginTriggers;
    private final AcceptedSettings codeSettings;

    /** A connection and the socket beneath it, below any TLS. Closing the connection closes the socket. */
    public record Opened(Connection connection, ChannelSocket socket) {}

    private Endpoint(
            Side side,
            ConnectionSettings settings,
            List<Host> hosts,
            OptionalLong incarnation,
            OrphanedBackends orphanedBackends,
            LoginTriggers loginTriggers) {
        this(side, settings, hosts, incarnation, orphanedBackends, loginTriggers, new AcceptedSettings(Map.of()));
    }

    private Endpoint(
            Side side,
            ConnectionSettings settings,
            List<Host> hosts,
            OptionalLong incarnation,
            OrphanedBackends orphanedBackends,
            LoginTriggers loginTriggers,
            AcceptedSettings codeSettings) {
        this.codeSettings = codeSettings;
        this.orphanedBackends = orphanedBackends;
        this.incarnation = incarnation;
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
                    new LoginTriggers(side, settings));
        } catch (InvalidSettingException e) {
            throw e.refusal(side);
        } catch (InvalidPathException e) {
            throw new InvalidSettingException(
                            "a file name is not valid: " + e.getReason(), "Rename the file, or use a UTF-8 locale.")
                    .refusal(side);
        }
    }

    /** The same database, as the other side. */
    public Endpoint opposite() {
        // A target's login triggers must not fire either when it is looked at as a way back's source.
        return side == Side.SOURCE
                ? new Endpoint(
                        Side.TARGET,
                        settings,
                        hosts,
                        incarnation,
                        orphanedBackends,
                        new LoginTriggers(Side.TARGET, settings))
                : new Endpoint(Side.SOURCE, settings, hosts, incarnation, orphanedBackends, loginTriggers);
    }

    /** Reaches only the server that a connection is to, and only until that restarts. */
    public Endpoint pinnedTo(PgConnection server) {
        return new Endpoint(
                side, settings, hosts, OptionalLong.of(ServerInstanceId.of(server)), orphanedBackends, loginTriggers);
    }

    /** The same database, with a password that is asked for again when it is a minute old or has been rejected. */
    public Endpoint withPassword(Supplier<String> password) {
        return new Endpoint(
                side,
                new ConnectionSettings(settings, new SuppliedPassword(password)),
                hosts,
                incarnation,
                orphanedBackends,
                loginTriggers);
    }

    /** The same target, whose connections compute the source's expressions under these settings. */
    public Endpoint computingUnder(AcceptedSettings ofSource) {
        return new Endpoint(side, settings, hosts, incarnation, orphanedBackends, loginTriggers, ofSource);
    }

    AcceptedSettings codeSettings() {
        return codeSettings;
    }

    public Side side() {
        return side;
    }

    /** How long a peer may show no sign of life before it counts as gone. */
    public Duration silenceLimit() {
        return Duration.ofSeconds(settings.silenceTimeoutSeconds());
    }

    LoginTriggers loginTriggers() {
        return loginTriggers;
    }

    OrphanedBackends orphanedBackends() {
        return orphanedBackends;
    }

    /** Connects. The properties win over the user's settings, except that {@code options} are added to the user's. */
    public Opened open(Properties driverProperties) throws SQLException {
        return new Connector(settings, driverProperties, incarnation).open(hosts);
    }

    /** The variables with which a libpq program, given no others and {@link #libpqInput}, connects the same way. Secret. */
    public Map<String, String> libpqEnvironment() {
        // The program can't come back for another password if this one has expired.
        settings.suppliedPassword().ifPresent(SuppliedPassword::forget);
        try {
            return LibpqEnvironment.of(settings, incarnation.isPresent() && hosts.size() > 1 ? pinnedHost() : hosts);
        } catch (InvalidSettingException e) {
            throw new DatabaseException(side, e.asFailureToConnect());
        }
    }

    /** What that program must get on its standard input. Secret. */
    public byte[] libpqInput() {
        try {
            return LibpqEnvironment.input(settings);
        } catch (InvalidSettingException e) {
            throw e.refusal(side);
        }
    }

    /** The settings in use that not every supported libpq has. */
    public List<LibpqFeature> libpqFeatures() {
        return LibpqFeature.usedBy(settings);
    }

    /** libpq cannot be told which server we mean, so it is given no choice. */
    private List<Host> pinnedHost() {
        for (Host host : hosts) {
            try {
                PgConnection.open(
                                new Endpoint(
                                        side, settings, List.of(host), incarnation, orphanedBackends, loginTriggers),
                                "pgtandem lookup")
                        .close();
                return List.of(host);
            } catch (DatabaseException failure) {
                LOG.debug("{} is not the {} that we are reading", host, side, failure);
            }
        }
        throw Failures.transientFailure("the " + side + " has restarted, or cannot be reached");
    }

    /** {@code user@host:port/database}, with commas between several hosts. */
    @Override
    public String toString() {
        String places = hosts.stream().map(Host::toString).collect(Collectors.joining(","));
        return settings.user() + "@" + places + "/" + settings.database();
    }
}
