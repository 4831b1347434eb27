package org.pgtandem.internal.pg;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.pgtandem.internal.pg.socket.StallDetector;
import org.pgtandem.internal.util.Waits;

/**
 * Detects a silent server for a program that makes its own connection, such as pg_dump.
 * {@link org.pgtandem.internal.pg.socket.StallDetector} does the same for our own sockets.
 */
public final class ProgramStallDetector {
    /** Separates the application name from the random suffix that identifies one program's session. */
    static final String SEPARATOR = " / ";

    private final Endpoint endpoint;
    private final String applicationName;

    public ProgramStallDetector(Endpoint endpoint, String applicationName) {
        this.endpoint = endpoint;
        this.applicationName = applicationName
                + SEPARATOR
                + Integer.toHexString(ThreadLocalRandom.current().nextInt());
    }

    /** Returns the application name with which the program must connect. */
    public String applicationName() {
        return applicationName;
    }

    /**
     * Waits for the program, and returns its exit code. Throws if, for the whole silence limit, the program has used no
     * CPU time and its backend has shown no work.
     */
    public int awaitExit(Process process) {
        String session = "application_name = " + Sql.literal(applicationName);
        long intervalMillis = BackendProbe.intervalMillis(endpoint);
        String working = session + " AND (" + BackendProbe.IS_WORKING + " OR state_change > now() - interval '"
                + intervalMillis + " ms')";
        Optional<Duration> cpuTime = Optional.empty();
        try {
            for (int idleProbes = 0; !Waits.call(() -> process.waitFor(intervalMillis, TimeUnit.MILLISECONDS)); ) {
                Optional<Duration> before = cpuTime;
                cpuTime = process.info().totalCpuDuration();
                idleProbes = !cpuTime.equals(before) || BackendProbe.anySessionMatches(endpoint, working)
                        ? 0
                        : idleProbes + 1;
                if (idleProbes >= BackendProbe.PROBES_PER_SILENCE_LIMIT && process.isAlive()) {
                    throw new DatabaseException(
                            endpoint.side(), new StallDetector.StalledException(endpoint.silenceLimit()));
                }
            }
            return process.exitValue();
        } finally {
            endpoint.orphanedBackends().add(session);
        }
    }
}
