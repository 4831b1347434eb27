package org.pgtandem.internal.runtime;

import java.util.function.Consumer;
import java.util.function.Function;
import org.pgtandem.internal.pg.PgConnection;

/**
 * A connection that several threads use in turn, each under this object's monitor. It serves threads that need a few
 * short statements now and then, so that they do not each keep a session open.
 *
 * <p>The work must not wait for another thread, which may itself be waiting for this connection. It must leave no
 * transaction open and no setting changed.
 */
public final class SharedConnection {
    private final PgConnection connection;

    public SharedConnection(PgConnection connection) {
        this.connection = connection;
    }

    public synchronized <T> T call(Function<PgConnection, T> work) {
        return work.apply(connection);
    }

    public synchronized void run(Consumer<PgConnection> work) {
        work.accept(connection);
    }
}
