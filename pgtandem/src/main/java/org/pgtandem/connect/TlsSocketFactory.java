package org.pgtandem.connect;

import java.io.IOException;
import java.net.Socket;
import java.security.GeneralSecurityException;
import java.util.List;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import org.postgresql.ssl.WrappedFactory;

/** Lays TLS over a connected socket, by libpq's rules. Public only because the driver makes it by reflection. */
public final class TlsSocketFactory extends WrappedFactory {
    private final Settings settings = Attempt.current().settings();
    private final boolean omitsTimeZone = Attempt.current().omitsTimeZone();

    public TlsSocketFactory() {}

    /** The protocol versions allowed. Their names sort in order of age. */
    static List<String> protocols(Settings settings) {
        String oldest = settings.get(Keyword.SSL_MIN_PROTOCOL_VERSION).orElse("TLSv1.2");
        String newest = settings.get(Keyword.SSL_MAX_PROTOCOL_VERSION).orElse("TLSv1.3");
        return Keyword.SSL_MIN_PROTOCOL_VERSION.choices().stream()
                .filter(version -> version.compareTo(oldest) >= 0 && version.compareTo(newest) <= 0)
                .toList();
    }

    @Override
    public Socket createSocket(Socket plain, String host, int port, boolean autoClose) throws IOException {
        factory = context().getSocketFactory();
        SSLSocket socket = (SSLSocket) super.createSocket(plain, host, port, autoClose);
        SSLParameters parameters = socket.getSSLParameters();
        parameters.setProtocols(protocols(settings).toArray(String[]::new));
        if (settings.is(Keyword.SSLSNI, "0")) {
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
        } catch (BadSetting e) {
            throw new SSLException(e.inOneLine());
        } catch (GeneralSecurityException e) {
            throw new SSLException(e);
        }
    }
}
