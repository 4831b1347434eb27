package org.pgtandem;

import org.pgtandem.model.Activity;
import org.pgtandem.model.Status;

/** A handle to a running subscription or stream. The work is done on background threads. */
public interface Replication extends AutoCloseable {
    /**
     * Waits until the run has ended, either because it was closed or because it was started with {@code once} and has
     * caught up.
     *
     * @throws org.pgtandem.model.PgtandemException if a first run fails its checks, a {@code once} run is blocked, or a
     *     failure ends a stream
     */
    void join() throws InterruptedException;

    /** Reads the status of the subscription or stream from the servers. This also works for a temporary stream. */
    Status status();

    /** Returns live counters of what this run has done so far. */
    Activity activity();

    /**
     * Stops the run, and waits until its threads have ended and its connections are closed. Any thread may call this,
     * any number of times.
     */
    @Override
    void close();
}
