package org.pgtandem.internal.runtime;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.Waits;

/**
 * Threads and connections that end together.
 *
 * <p>Whatever is started or opened through a scope is stopped by {@link #close}: threads are interrupted and
 * connections cut, which frees a thread that is blocked on a socket; then the threads are awaited. After that, or after
 * {@link #cancel}, nothing more can be started, so a thread that was just connecting cannot leave a connection behind.
 * The first exception of any thread is kept for the owner, who decides what to do about it.
 */
public final class Scope implements AutoCloseable {
    private final Set<Thread> threads = new HashSet<>();
    private final List<PgConnection> connections = new ArrayList<>();
    private final List<Scope> children = new ArrayList<>();
    private final Consumer<PgConnection> admission;
    private @Nullable Throwable failure;
    private boolean cancelled;

    public Scope() {
        this(connection -> {});
    }

    private Scope(Consumer<PgConnection> admission) {
        this.admission = admission;
    }

    public PgConnection open(Endpoint endpoint, String applicationName) {
        return adopt(PgConnection.open(endpoint, applicationName));
    }

    public PgConnection adopt(PgConnection connection) {
        try {
            register(connection);
            admission.accept(connection);
            return connection;
        } catch (RuntimeException refused) {
            connection.close();
            throw refused;
        }
    }

    /** A scope that is cancelled with this one. Its owner still closes it. */
    public Scope child() {
        return child(admission);
    }

    /** @param admission sees each new connection of the child and its children first, and throws to refuse it */
    public synchronized Scope child(Consumer<PgConnection> admission) {
        if (cancelled) {
            throw new CancellationException("stopping");
        }
        Scope child = new Scope(admission);
        children.removeIf(Scope::isCancelled);
        children.add(child);
        return child;
    }

    public synchronized Thread spawn(String name, Runnable work) {
        if (cancelled) {
            throw new CancellationException("stopping");
        }
        Thread thread = new Thread(work, "pgtandem-" + name);
        thread.setUncaughtExceptionHandler((unused, thrown) -> fail(thrown));
        threads.removeIf(earlier -> !earlier.isAlive());
        threads.add(thread);
        thread.start();
        return thread;
    }

    /** Throws what the first failed thread threw, if one has. */
    public synchronized void throwFailure() {
        if (failure instanceof Error error) {
            throw error;
        }
        if (failure instanceof RuntimeException exception) {
            throw exception;
        }
    }

    /** Stops everything, and does not wait. */
    public void cancel() {
        List<PgConnection> open;
        List<Scope> inner;
        synchronized (this) {
            cancelled = true;
            threads.forEach(Thread::interrupt);
            open = List.copyOf(connections);
            connections.clear();
            inner = List.copyOf(children);
        }
        inner.forEach(Scope::cancel);
        open.forEach(PgConnection::close);
    }

    @Override
    public void close() {
        cancel();
        List<Thread> started;
        synchronized (this) {
            started = List.copyOf(threads);
        }
        started.forEach(Waits::joinUninterruptibly);
    }

    private synchronized void register(PgConnection connection) {
        if (cancelled) {
            throw new CancellationException("stopping");
        }
        connections.removeIf(PgConnection::isClosed);
        connections.add(connection);
    }

    private synchronized boolean isCancelled() {
        return cancelled;
    }

    private synchronized void fail(Throwable thrown) {
        if (failure == null && !cancelled) {
            failure = thrown;
        }
    }
}
