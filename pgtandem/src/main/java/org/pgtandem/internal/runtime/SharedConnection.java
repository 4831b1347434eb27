package org.pgtandem.internal.runtime;

import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Lazy;

/**
 * A connection that several threads use in turn, each under this object's monitor. It serves threads that need a few
 * short statements now and then, so that they do not each keep a session open.
 *
 * <p>The work must not wait for another thread, which may itself be waiting for this connection. It must leave no
 * transaction open and no setting changed.
 */
public final class SharedConnection {
    private final Supplier<PgConnection> connection;

    public SharedConnection(PgConnection connection) {
        this.connection = () -> connection;
    }

    /** Creates one that connects when it is first used. */
    public SharedConnection(Supplier<PgConnection> connect) {
        this.connection = new Lazy<>(connect);
    }

    public synchronized <T> T call(Function<PgConnection, T> work) {
        return work.apply(connection.get());
    }

    public synchronized void run(Consumer<PgConnection> work) {
        work.accept(connection.get());
    }
}
