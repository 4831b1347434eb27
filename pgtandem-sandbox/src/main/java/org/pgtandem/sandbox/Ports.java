package org.pgtandem.sandbox;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;

/** Picks ports for servers. No port is given out twice in one JVM, since a stopped server will want its own back. */
final class Ports {
    static final String LOOPBACK = "127.0.0.1";

    // Below the range that systems use for outgoing connections, which could take the port of a stopped server.
    private static final int FIRST = 15_000;
    private static final int END = 32_000;
    private static final int MOST_TRIES = 1_000;
    private static final Set<Integer> GIVEN = ConcurrentHashMap.newKeySet();

    private Ports() {}

    static int pick() {
        return ThreadLocalRandom.current()
                .ints(MOST_TRIES, FIRST, END)
                .filter(port -> GIVEN.add(port) && isFree(port))
                .findFirst()
                .orElseThrow(() -> new SandboxException("could not find a free port on " + LOOPBACK));
    }

    static boolean isFree(int port) {
        try (ServerSocket probe = new ServerSocket(port, 1, InetAddress.getAllByName(LOOPBACK)[0])) {
            return probe.isBound();
        } catch (IOException taken) {
            return false;
        }
    }
}
