package org.pgtandem.internal.pg;

import java.io.IOException;
import java.net.SocketAddress;
import java.net.UnixDomainSocketAddress;
import java.net.UnknownHostException;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Properties;
import java.util.stream.Collectors;
import javax.net.ssl.SSLException;
import org.pgtandem.internal.pg.Endpoint.Opened;
import org.pgtandem.internal.pg.conninfo.ConnectionKeyword;
import org.pgtandem.internal.pg.conninfo.ConnectionSettings;
import org.pgtandem.internal.pg.conninfo.Host;
import org.pgtandem.internal.pg.conninfo.InvalidSettingException;
import org.pgtandem.internal.pg.conninfo.SuppliedPassword;
import org.postgresql.PGConnection;
import org.postgresql.PGProperty;

/**
 * Opens one connection, trying the hosts and their addresses as libpq does. It tries the next address when a
 * server cannot be reached or does not match {@code target_session_attrs}, but not when a server rejects the login.
 *
 * <p>The driver's own multi-host support is not enough. It cannot mix Unix-domain sockets and TCP, has one password for
 * all hosts, tries only one address of each host, and caches the hosts' states across connections.
 */
public final class Connector {
    private static final String UNABLE_TO_CONNECT = "08001";

    /**
     * Our own SQLSTATE for a connection that failed for lack of a password or a file. Such a failure says nothing about
     * the server.
     */
    public static final String NOT_TRIED = "08U01";

    /** Our own SQLSTATE for a server that is reached through a connection pooler. */
    static final String THROUGH_POOLER = "0AP01";

    private static final String LOGIN_REJECTED = "28";
    private static final String CANNOT_CONNECT_NOW = "57P03";

    private final ConnectionSettings settings;
    private final Properties overrides;
    private final OptionalLong serverInstanceId;
    private final List<SQLException> failures = new ArrayList<>();

    /** @param serverInstanceId if present, only the server with this {@link ServerInstanceId} is accepted */
    Connector(ConnectionSettings settings, Properties overrides, OptionalLong serverInstanceId) {
        this.serverInstanceId = serverInstanceId;
        this.settings = settings;
        this.overrides = overrides;
    }

    Opened open(List<Host> hosts) throws SQLException {
        // With several hosts, default to the primary: pgtandem does not work on a standby, and after a failover the
        // primary can be anywhere in the list.
        String wanted =
                settings.get(ConnectionKeyword.TARGET_SESSION_ATTRS).orElse(hosts.size() > 1 ? "primary" : "any");
        for (String sessionAttrs : wanted.equals("prefer-standby") ? List.of("standby", "any") : List.of(wanted)) {
            failures.clear();
            for (Host host : inConnectOrder(hosts)) {
                for (SocketAddress address : addressesOf(host)) {
                    Optional<Opened> opened = tryAddress(host, address, sessionAttrs);
                    if (opened.isPresent()) {
                        return opened.get();
                    }
                }
            }
        }
        throw combinedFailure();
    }

    private <T> List<T> inConnectOrder(List<T> candidates) {
        List<T> order = new ArrayList<>(candidates);
        if (settings.is(ConnectionKeyword.LOAD_BALANCE_HOSTS, "random")) {
            Collections.shuffle(order);
        }
        return order;
    }

    private List<SocketAddress> addressesOf(Host host) {
        try {
            return inConnectOrder(host.resolve());
        } catch (UnknownHostException e) {
            failures.add(new SQLException(host + ": the host name is unknown", UNABLE_TO_CONNECT, e));
            return List.of();
        }
    }

    private Optional<Opened> tryAddress(Host host, SocketAddress address, String sessionAttrs) throws SQLException {
        try {
            return Optional.of(connectRefreshingPassword(host, address, sessionAttrs));
        } catch (SQLException e) {
            String server = address instanceof UnixDomainSocketAddress ? "socket " + address : host.toString();
            if (e.getCause() instanceof IOException cause) {
                String reason = cause.getMessage() == null ? "the server closed the connection" : cause.getMessage();
                String layer = cause instanceof SSLException ? ": TLS failed: " : ": ";
                failures.add(new SQLException(server + layer + reason, e.getSQLState(), e));
            } else if (UNABLE_TO_CONNECT.equals(e.getSQLState()) || CANNOT_CONNECT_NOW.equals(e.getSQLState())) {
                failures.add(new SQLException(server + ": " + e.getMessage(), e.getSQLState(), e));
            } else {
                throw e;
            }
            return Optional.empty();
        }
    }

    private Opened connectRefreshingPassword(Host host, SocketAddress address, String sessionAttrs)
            throws SQLException {
        try {
            return connect(address, propertiesFor(host), sessionAttrs);
        } catch (SQLException e) {
            Optional<SuppliedPassword> supplied = settings.suppliedPassword();
            if (supplied.isEmpty() || !String.valueOf(e.getSQLState()).startsWith(LOGIN_REJECTED)) {
                throw e;
            }
            supplied.get().forget();
            return connect(address, propertiesFor(host), sessionAttrs);
        }
    }

    private Properties propertiesFor(Host host) throws SQLException {
        try {
            return DriverProperties.of(settings, host, overrides);
        } catch (InvalidSettingException e) {
            throw e.asFailureToConnect();
        }
    }

    private Opened connect(SocketAddress address, Properties properties, String sessionAttrs) throws SQLException {
        // The driver's connectTimeout does not cover the login, so limit that with the socket time-out. Otherwise a
        // hung server would block us for ever.
        int laterTimeoutSeconds = PGProperty.SOCKET_TIMEOUT.getInt(properties);
        PGProperty.SOCKET_TIMEOUT.set(properties, PGProperty.CONNECT_TIMEOUT.getInt(properties));
        Opened opened = logIn(address, properties);
        try {
            requireNoPooler(opened.connection());
            requireSessionAttrs(opened.connection(), sessionAttrs);
            if (serverInstanceId.isPresent()) {
                ServerInstanceId.require(opened.connection(), serverInstanceId.getAsLong());
            }
            opened.connection().setNetworkTimeout(Runnable::run, laterTimeoutSeconds * 1000);
            return opened;
        } catch (SQLException e) {
            opened.connection().close();
            throw e;
        }
    }

    /**
     * Logs in, and under {@code sslmode=prefer} tries again without TLS after a failed handshake. libpq does that, and
     * the driver does not.
     */
    private Opened logIn(SocketAddress address, Properties properties) throws SQLException {
        try {
            return new ConnectionAttempt(settings, address).connect(properties);
        } catch (SQLException withTls) {
            if (!(withTls.getCause() instanceof SSLException)
                    || !"prefer".equals(PGProperty.SSL_MODE.getOrDefault(properties))) {
                throw withTls;
            }
            PGProperty.SSL_MODE.set(properties, "disable");
            try {
                return new ConnectionAttempt(settings, address).connect(properties);
            } catch (SQLException plain) {
                String both = "%s; with TLS: %s"
                        .formatted(plain.getMessage(), withTls.getCause().getMessage());
                throw new SQLException(both, plain.getSQLState(), plain);
            }
        }
    }

    private static void requireSessionAttrs(Connection connection, String sessionAttrs) throws SQLException {
        if (sessionAttrs.equals("any")) {
            return;
        }
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery("select pg_catalog.pg_is_in_recovery(),"
                        + " pg_catalog.current_setting('transaction_read_only') = 'on'")) {
            row.next();
            String role = row.getBoolean(1) ? "standby" : "primary";
            String access = row.getBoolean(2) ? "read-only" : "read-write";
            if (!sessionAttrs.equals(role) && !sessionAttrs.equals(access)) {
                throw new SQLException(
                        "the server is a %s %s, but target_session_attrs is %s".formatted(access, role, sessionAttrs),
                        UNABLE_TO_CONNECT);
            }
        }
    }

    /**
     * Refuses a connection through a pooler, which shows by a made-up process id at login. The check must precede any
     * SET, because a pooler would pass the setting on to the application's sessions. It runs for every connection,
     * since an address can be pointed at a pooler at any time.
     */
    private static void requireNoPooler(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery("select pg_catalog.pg_backend_pid()")) {
            row.next();
            if (row.getInt(1) != connection.unwrap(PGConnection.class).getBackendPID()) {
                throw new SQLException(
                        "it is reached through a connection pooler, such as PgBouncer, and snapshots, locks and the stream need sessions of their own",
                        THROUGH_POOLER);
            }
        }
    }

    private SQLException combinedFailure() {
        SQLException last = failures.get(failures.size() - 1);
        String message =
                failures.stream().map(SQLException::getMessage).distinct().collect(Collectors.joining("; "));
        return new SQLException(message, last.getSQLState(), last.getCause());
    }
}
