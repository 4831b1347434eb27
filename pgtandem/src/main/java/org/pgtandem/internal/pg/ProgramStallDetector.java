package org.pgtandem.internal.pg;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.pgtandem.internal.pg.socket.StallDetector;
import org.pgtandem.internal.util.Waits;

/** Does for a program that connects by itself, such as pg_dump, what {@link org.pgtandem.internal.pg.socket.StallDetector} does for our own sockets. */
public final class ProgramStallDetector {
    /** Parts an application name from what tells one program's session from all others. */
    static final String SEPARATOR = " / ";

    private final Endpoint endpoint;
    private final String applicationName;

    public ProgramStallDetector(Endpoint endpoint, String applicationName) {
        this.endpoint = endpoint;
        this.applicationName = applicationName
                + SEPARATOR
                + Integer.toHexString(ThreadLocalRandom.current().nextInt());
    }

    /** What the program must connect as. */
    public String applicationName() {
        return applicationName;
    }

    /** Returns the exit code. Fails once neither the program nor its session has worked for the silence limit. */
    public int awaitExit(Process process) {
        String session = "application_name = " + Sql.literal(applicationName);
        long intervalMillis = BackendProbe.intervalMillis(endpoint);
        String working = session + " AND (" + BackendProbe.AT_WORK + " OR state_change > now() - interval '"
                + intervalMillis + " ms')";
        Optional<Duration> computed = Optional.empty();
        try {
            for (int doubts = 0; !Waits.on(() -> process.waitFor(intervalMillis, TimeUnit.MILLISECONDS)); ) {
                Optional<Duration> before = computed;
                computed = process.info().totalCpuDuration();
                doubts = !computed.equals(before) || BackendProbe.finds(endpoint, working) ? 0 : doubts + 1;
                if (doubts >= BackendProbe.ROUNDS && process.isAlive()) {
                    throw new DatabaseException(endpoint.side(), new StallDetector.Exhausted(endpoint.silenceLimit()));
                }
            }
            return process.exitValue();
        } finally {
            endpoint.orphanedBackends().add(session);
        }
    }
}
