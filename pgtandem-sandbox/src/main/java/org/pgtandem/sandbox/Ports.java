package org.pgtandem.sandbox;

import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Picks ports for servers. A stopped server needs the same port when it restarts, so each port stays reserved against
 * other JVMs until this JVM exits. A TCP port is reserved by binding the UDP port of the same number, which does not
 * affect the server.
 */
final class Ports {
    static final String LOOPBACK = "127.0.0.1";

    // The range lies below the ephemeral ports, so that an outgoing connection cannot take a stopped server's port.
    private static final int FIRST = 15_000;
    private static final int END = 32_000;
    private static final int MAX_ATTEMPTS = 1_000;
    private static final Set<DatagramSocket> RESERVATIONS = ConcurrentHashMap.newKeySet();

    private Ports() {}

    static int pick() {
        return ThreadLocalRandom.current()
                .ints(MAX_ATTEMPTS, FIRST, END)
                .filter(port -> isFree(port) && reserve(port))
                .findFirst()
                .orElseThrow(() -> new SandboxException("could not find a free port on " + LOOPBACK));
    }

    private static boolean reserve(int port) {
        try {
            return RESERVATIONS.add(new DatagramSocket(port, InetAddress.getAllByName(LOOPBACK)[0]));
        } catch (IOException taken) {
            return false;
        }
    }

    static boolean isFree(int port) {
        try (ServerSocket probe = new ServerSocket(port, 1, InetAddress.getAllByName(LOOPBACK)[0])) {
            return probe.isBound();
        } catch (IOException taken) {
            return false;
        }
    }
}
