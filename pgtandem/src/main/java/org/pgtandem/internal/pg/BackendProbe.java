package org.pgtandem.internal.pg;

import java.util.Properties;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Asks a server, over a connection of its own, whether a session from which we hear nothing is at work. */
public final class BackendProbe {
    /** Once in each third of the silence limit, and silence is fatal after so many answers of no in a row. */
    public static final int ROUNDS = 3;

    /** A session that waits for its client, or for WAL to send, would have answered by now. */
    static final String AT_WORK = "coalesce(lower(wait_event), '') NOT IN"
            + " ('clientread', 'clientwrite', 'walsenderwaitforwal', 'walsenderwritedata')";

    private static final Logger LOG = LoggerFactory.getLogger(BackendProbe.class);

    private BackendProbe() {}

    static long intervalMillis(Endpoint endpoint) {
        return endpoint.silenceLimit().toMillis() / ROUNDS;
    }

    /**
     * Whether a session meets a condition on {@code pg_stat_activity}. A server that turns us away, as a full one does,
     * is alive and has the benefit of the doubt: the alternative is an index that can never be built.
     */
    static boolean finds(Endpoint endpoint, String condition) {
        Properties properties = PgConnection.driverProperties("pgtandem probe");
        // A read with a time-out of its own is not probed in turn.
        properties.setProperty("socketTimeout", "10");
        try (PgConnection connection = PgConnection.open(endpoint, properties)) {
            // Another role might not be shown our sessions.
            connection.execute("SET ROLE NONE");
            return !connection
                    .queryOnce(
                            "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND " + condition,
                            row -> row.number(1))
                    .isEmpty();
        } catch (DatabaseException failure) {
            LOG.debug("could not ask the {} about a silent connection", endpoint.side(), failure);
            return !failure.hasState("08") || failure.hasState(Connector.NOT_TRIED);
        }
    }
}
