package org.pgtandem;

/** A run in progress, on threads of its own. */
public interface Replication extends AutoCloseable {
    /**
     * Returns when the run has ended: it was closed, or it caught up and was started with {@code once}.
     *
     * @throws org.pgtandem.model.PgtandemException if a first run fails its checks, or a {@code once} run is blocked
     */
    void join() throws InterruptedException;

    /** Stops the run and returns when its threads and connections are gone. Any thread may call this, repeatedly. */
    @Override
    void close();
}
