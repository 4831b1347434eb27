package org.pgtandem.internal.pg;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import javax.net.SocketFactory;

/**
 * Gives the driver sockets that are already connected to the address we chose, both for the login and for later cancel
 * requests. Public only because the driver creates it by reflection.
 */
public final class DialingSocketFactory extends SocketFactory {
    private final ConnectionAttempt attempt = ConnectionAttempt.current();

    public DialingSocketFactory() {}

    @Override
    public Socket createSocket() throws IOException {
        return attempt.dial();
    }

    @Override
    public Socket createSocket(String host, int port) throws IOException {
        return createSocket();
    }

    @Override
    public Socket createSocket(String host, int port, InetAddress localAddress, int localPort) throws IOException {
        return createSocket();
    }

    @Override
    public Socket createSocket(InetAddress host, int port) throws IOException {
        return createSocket();
    }

    @Override
    public Socket createSocket(InetAddress host, int port, InetAddress localAddress, int localPort) throws IOException {
        return createSocket();
    }
}
