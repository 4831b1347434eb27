package org.pgtandem.internal.pg;

import java.io.IOException;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketOption;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Endpoint.Opened;
import org.pgtandem.internal.pg.conninfo.ConnectionKeyword;
import org.pgtandem.internal.pg.conninfo.ConnectionSettings;
import org.pgtandem.internal.pg.socket.ChannelSocket;
import org.postgresql.Driver;

/**
 * One attempt to connect to one address.
 *
 * <p>The driver accepts socket factories only by class name, so the factories find their attempt in a thread-local that
 * is set during {@link #connect}. The driver creates them on the calling thread, because we give it no login time-out.
 * Afterwards any thread may {@link #dial} again, to cancel a statement. Only sockets opened during {@code connect} are
 * recorded, and the last of those belongs to the connection.
 */
final class ConnectionAttempt {
    /**
     * Our own entry in the driver's properties. If it is set, the session starts in the server's time zone, not the
     * JVM's.
     */
    static final String OMIT_TIME_ZONE = "pgtandemOmitTimeZone";

    private static final ThreadLocal<ConnectionAttempt> CURRENT = new ThreadLocal<>();

    /**
     * The socket options are listed by name, because their constants are in the module jdk.net, and not every system
     * has them.
     */
    private static final Map<String, ConnectionKeyword> KEEP_ALIVE_OPTIONS = Map.of(
            "TCP_KEEPIDLE", ConnectionKeyword.KEEPALIVES_IDLE,
            "TCP_KEEPINTERVAL", ConnectionKeyword.KEEPALIVES_INTERVAL,
            "TCP_KEEPCOUNT", ConnectionKeyword.KEEPALIVES_COUNT);

    private final ConnectionSettings settings;
    private final SocketAddress address;
    private boolean omitsTimeZone;
    private @Nullable ChannelSocket socket;

    ConnectionAttempt(ConnectionSettings settings, SocketAddress address) {
        this.settings = settings;
        this.address = address;
    }

    static ConnectionAttempt current() {
        return Objects.requireNonNull(CURRENT.get(), "no connection is being opened on this thread");
    }

    ConnectionSettings settings() {
        return settings;
    }

    boolean omitsTimeZone() {
        return omitsTimeZone;
    }

    Opened connect(Properties properties) throws SQLException {
        omitsTimeZone = properties.getProperty(OMIT_TIME_ZONE) != null;
        CURRENT.set(this);
        try {
            // Pass everything in the properties, because the driver logs its URL and quotes it in errors.
            Connection connection = new Driver().connect("jdbc:postgresql://", properties);
            return new Opened(Objects.requireNonNull(connection), Objects.requireNonNull(socket));
        } catch (SQLException | RuntimeException e) {
            closeSocketAfter(e);
            throw e;
        } finally {
            CURRENT.remove();
        }
    }

    private void closeSocketAfter(Exception failure) {
        try {
            if (socket != null) {
                socket.close();
            }
        } catch (IOException e) {
            failure.addSuppressed(e);
        }
    }

    Socket dial() throws IOException {
        ChannelSocket dialled = ChannelSocket.connectedTo(address, settings.connectTimeoutSeconds() * 1000);
        try {
            tuneKeepAlive(dialled);
        } catch (IOException e) {
            dialled.close();
            throw e;
        }
        if (equals(CURRENT.get())) {
            socket = dialled;
            if (omitsTimeZone) {
                dialled.omitTimeZone();
            }
        }
        return dialled;
    }

    @SuppressWarnings("unchecked") // the three options take integers
    private void tuneKeepAlive(Socket dialled) throws IOException {
        for (SocketOption<?> option : dialled.supportedOptions()) {
            ConnectionKeyword keyword = KEEP_ALIVE_OPTIONS.get(option.name());
            if (keyword != null && settings.integer(keyword, 0) > 0) {
                dialled.setOption((SocketOption<Integer>) option, settings.integer(keyword, 0));
            }
        }
    }
}
