package org.pgtandem.internal.pg;

import java.io.IOException;
import java.net.Socket;
import java.security.GeneralSecurityException;
import java.util.List;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import org.pgtandem.internal.pg.conninfo.ConnectionKeyword;
import org.pgtandem.internal.pg.conninfo.ConnectionSettings;
import org.pgtandem.internal.pg.conninfo.InvalidSettingException;
import org.pgtandem.internal.pg.tls.ServerTrust;
import org.pgtandem.internal.pg.tls.TlsFiles;
import org.postgresql.ssl.WrappedFactory;

/** Wraps a connected socket in TLS, by libpq's rules. Public only because the driver creates it by reflection. */
public final class TlsSocketFactory extends WrappedFactory {
    private final ConnectionSettings settings = ConnectionAttempt.current().settings();
    private final boolean omitsTimeZone = ConnectionAttempt.current().omitsTimeZone();

    public TlsSocketFactory() {}

    /**
     * Returns the TLS versions that the settings allow. The comparison relies on their names sorting from oldest to
     * newest.
     */
    public static List<String> protocols(ConnectionSettings settings) {
        String oldest = settings.get(ConnectionKeyword.SSL_MIN_PROTOCOL_VERSION).orElse("TLSv1.2");
        String newest = settings.get(ConnectionKeyword.SSL_MAX_PROTOCOL_VERSION).orElse("TLSv1.3");
        return ConnectionKeyword.SSL_MIN_PROTOCOL_VERSION.choices().stream()
                .filter(version -> version.compareTo(oldest) >= 0 && version.compareTo(newest) <= 0)
                .toList();
    }

    @Override
    public Socket createSocket(Socket plain, String host, int port, boolean autoClose) throws IOException {
        factory = context().getSocketFactory();
        SSLSocket socket = (SSLSocket) super.createSocket(plain, host, port, autoClose);
        SSLParameters parameters = socket.getSSLParameters();
        parameters.setProtocols(protocols(settings).toArray(String[]::new));
        if (settings.is(ConnectionKeyword.SSLSNI, "0")) {
            parameters.setServerNames(List.of());
        }
        socket.setSSLParameters(parameters);
        return omitsTimeZone ? new TlsWithoutTimeZone(socket) : socket;
    }

    private SSLContext context() throws SSLException {
        try {
            TlsFiles files = new TlsFiles(settings);
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(files.clientIdentity().stream().toArray(KeyManager[]::new), ServerTrust.managers(files), null);
            return context;
        } catch (InvalidSettingException e) {
            throw new SSLException(e.inOneLine());
        } catch (GeneralSecurityException e) {
            throw new SSLException(e);
        }
    }
}
