package org.pgtandem.connect;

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
    private final Settings settings;
    private final List<Host> hosts;
    private final OptionalLong incarnation;
    private final Strays strays;
    private final Logins logins;
    private final CodeSettings codeSettings;

    /** A connection and the socket beneath it, below any TLS. Closing the connection closes the socket. */
    public record Watched(Connection connection, ChannelSocket socket) {}

    private Endpoint(
            Side side, Settings settings, List<Host> hosts, OptionalLong incarnation, Strays strays, Logins logins) {
        this(side, settings, hosts, incarnation, strays, logins, new CodeSettings(Map.of()));
    }

    private Endpoint(
            Side side,
            Settings settings,
            List<Host> hosts,
            OptionalLong incarnation,
            Strays strays,
            Logins logins,
            CodeSettings codeSettings) {
        this.codeSettings = codeSettings;
        this.strays = strays;
        this.incarnation = incarnation;
        this.side = side;
        this.settings = settings;
        this.hosts = hosts;
        this.logins = logins;
    }

    /**
     * Reads a URI, a {@code key=value} string, a database name or a JDBC URL. Makes no connection.
     *
     * @param environment supplies the PG* variables and HOME
     * @throws PgtandemException of kind REFUSED if the settings are malformed or can't be honoured
     */
    public static Endpoint parse(Side side, String text, Map<String, String> environment) {
        try {
            Settings settings = new Settings(ConnectionString.parse(text), new Environment(environment));
            List<Host> hosts = Host.listOf(settings);
            SettingsCheck check = new SettingsCheck(settings, hosts);
            check.refuseUnusable();
            check.warnings().forEach(warning -> LOG.warn("{}: {}", side, warning));
            return new Endpoint(side, settings, hosts, OptionalLong.empty(), new Strays(), new Logins(side, settings));
        } catch (BadSetting e) {
            throw e.refusal(side);
        } catch (InvalidPathException e) {
            throw new BadSetting(
                            "a file name is not valid: " + e.getReason(), "Rename the file, or use a UTF-8 locale.")
                    .refusal(side);
        }
    }

    /** The same database, as the other side. */
    public Endpoint opposite() {
        // A target's login triggers must not fire either when it is looked at as a way back's source.
        return side == Side.SOURCE
                ? new Endpoint(Side.TARGET, settings, hosts, incarnation, strays, new Logins(Side.TARGET, settings))
                : new Endpoint(Side.SOURCE, settings, hosts, incarnation, strays, logins);
    }

    /** Reaches only the server that a connection is to, and only until that restarts. */
    public Endpoint pinnedTo(Database server) {
        return new Endpoint(side, settings, hosts, OptionalLong.of(Incarnation.of(server)), strays, logins);
    }

    /** The same database, with a password that is asked for again when it is a minute old or has been rejected. */
    public Endpoint withPassword(Supplier<String> password) {
        return new Endpoint(
                side, new Settings(settings, new SuppliedPassword(password)), hosts, incarnation, strays, logins);
    }

    /** The same target, whose connections compute the source's expressions under these settings. */
    public Endpoint computingUnder(CodeSettings ofSource) {
        return new Endpoint(side, settings, hosts, incarnation, strays, logins, ofSource);
    }

    CodeSettings codeSettings() {
        return codeSettings;
    }

    public Side side() {
        return side;
    }

    /** How long a peer may show no sign of life before it counts as gone. */
    public Duration silenceLimit() {
        return Duration.ofSeconds(settings.silenceTimeoutSeconds());
    }

    Logins logins() {
        return logins;
    }

    Strays strays() {
        return strays;
    }

    /** Connects. The properties win over the user's settings, except that {@code options} are added to the user's. */
    public Connection open(Properties driverProperties) throws SQLException {
        return new Connector(settings, driverProperties, false, incarnation)
                .open(hosts)
                .connection();
    }

    /** Connects like {@link #open}, always over a {@link ChannelSocket}. */
    public Watched openWatched(Properties driverProperties) throws SQLException {
        Attempt.Opened opened = new Connector(settings, driverProperties, true, incarnation).open(hosts);
        return new Watched(opened.connection(), (ChannelSocket) opened.socket());
    }

    /** The variables with which a libpq program, given no others and {@link #libpqInput}, connects the same way. Secret. */
    public Map<String, String> libpqEnvironment() {
        // The program can't come back for another password if this one has expired.
        settings.suppliedPassword().ifPresent(SuppliedPassword::forget);
        try {
            return LibpqEnvironment.of(settings, incarnation.isPresent() && hosts.size() > 1 ? pinnedHost() : hosts);
        } catch (BadSetting e) {
            throw new DatabaseException(side, e.asFailureToConnect());
        }
    }

    /** What that program must get on its standard input. Secret. */
    public byte[] libpqInput() {
        try {
            return LibpqEnvironment.input(settings);
        } catch (BadSetting e) {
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
                Database.open(
                                new Endpoint(side, settings, List.of(host), incarnation, strays, logins),
                                "pgtandem lookup")
                        .close();
                return List.of(host);
            } catch (DatabaseException failure) {
                LOG.debug("{} is not the {} that we are reading", host, side, failure);
            }
        }
        throw Failures.passing("the " + side + " has restarted, or cannot be reached");
    }

    /** {@code user@host:port/database}, with commas between several hosts. */
    @Override
    public String toString() {
        String places = hosts.stream().map(Host::toString).collect(Collectors.joining(","));
        return settings.user() + "@" + places + "/" + settings.database();
    }
}
