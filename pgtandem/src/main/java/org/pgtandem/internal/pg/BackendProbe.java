package org.pgtandem.internal.pg;

import java.util.Properties;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Checks, over a separate connection, whether the backend of a silent connection is still working. */
public final class BackendProbe {
    /**
     * The number of probes within one silence limit. A connection is given up when this many probes in a row find no
     * work.
     */
    public static final int PROBES_PER_SILENCE_LIMIT = 3;

    /**
     * A condition on {@code pg_stat_activity}. A backend that waits for its client, or for WAL to send, is not working:
     * its reply would have arrived by now.
     */
    static final String IS_WORKING = "coalesce(lower(wait_event), '') NOT IN"
            + " ('clientread', 'clientwrite', 'walsenderwaitforwal', 'walsenderwritedata')";

    private static final Logger LOG = LoggerFactory.getLogger(BackendProbe.class);

    private BackendProbe() {}

    static long intervalMillis(Endpoint endpoint) {
        return endpoint.silenceLimit().toMillis() / PROBES_PER_SILENCE_LIMIT;
    }

    /**
     * Returns whether any session meets a condition on {@code pg_stat_activity}. Also returns true if the server
     * refuses the probe, as it does when it has no free connection. That server is alive, and giving up then could mean
     * that a long index build never finishes.
     */
    static boolean anySessionMatches(Endpoint endpoint, String condition) {
        Properties properties = PgConnection.driverProperties("pgtandem probe");
        // A read with its own time-out starts no probe, so this prevents probes of probes.
        properties.setProperty("socketTimeout", "10");
        try (PgConnection connection = PgConnection.open(endpoint, properties)) {
            // Go back to the login role, because pg_stat_activity may hide our sessions from another role.
            connection.execute("SET ROLE NONE");
            return !connection
                    .queryUnprepared(
                            "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND " + condition,
                            row -> row.number(1))
                    .isEmpty();
        } catch (DatabaseException failure) {
            LOG.debug("could not check a silent connection to the {}", endpoint.side(), failure);
            return !failure.hasState("08") || failure.hasState(Connector.NOT_TRIED);
        }
    }
}
