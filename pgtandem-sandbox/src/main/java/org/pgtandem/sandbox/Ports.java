package org.pgtandem.sandbox;

import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Picks ports for servers. A stopped server will want its port back, so no JVM on the machine is given the same one while
 * this JVM lives. To reserve a TCP port we hold the UDP port of the same number, which does not hinder the server.
 */
final class Ports {
    static final String LOOPBACK = "127.0.0.1";

    // Below the range that systems use for outgoing connections, which could take the port of a stopped server.
    private static final int FIRST = 15_000;
    private static final int END = 32_000;
    private static final int MOST_TRIES = 1_000;
    private static final Set<DatagramSocket> RESERVATIONS = ConcurrentHashMap.newKeySet();

    private Ports() {}

    static int pick() {
        return ThreadLocalRandom.current()
                .ints(MOST_TRIES, FIRST, END)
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
