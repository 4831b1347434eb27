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
 * A group of threads and connections that end together.
 *
 * <p>{@link #close} stops everything that was started or opened through the scope. It interrupts the threads, closes
 * the connections, which frees a thread that is blocked on a socket, and then joins the threads. After {@code close} or
 * {@link #cancel} nothing more can be started, so a thread that was just connecting cannot leak a connection.
 *
 * <p>Any thread may spawn threads, open connections or cancel. The first exception of any spawned thread is saved for
 * the scope's owner, who collects it with {@link #throwFailure}.
 *
 * <p>A command that works in stages can {@link #handOver} a connection from one stage to the next. Each such connection
 * is taken by exactly one later call of {@link #open}.
 */
public final class Scope implements AutoCloseable {
    private final Set<Thread> threads = new HashSet<>();
    private final List<PgConnection> connections = new ArrayList<>();
    private final List<PgConnection> handedOver = new ArrayList<>();
    private final @Nullable Scope parent;
    private final List<Scope> children = new ArrayList<>();
    private final Consumer<PgConnection> connectionCheck;
    private @Nullable Throwable failure;
    private boolean cancelled;

    public Scope() {
        this(null, connection -> {});
    }

    private Scope(@Nullable Scope parent, Consumer<PgConnection> connectionCheck) {
        this.parent = parent;
        this.connectionCheck = connectionCheck;
    }

    /** Opens a connection, or reuses one that was handed over to this scope or an ancestor. */
    public PgConnection open(Endpoint endpoint, String applicationName) {
        PgConnection reused = takeHandedOver(endpoint);
        return adopt(
                reused != null && reused.tryReuseFor(endpoint, applicationName)
                        ? reused
                        : PgConnection.open(endpoint, applicationName));
    }

    /**
     * Leaves a connection of this scope to the next {@link #open} of the same endpoint. The caller must not use or close
     * it again. Until it is taken, the connection stays open and keeps its session's locks.
     */
    public synchronized void handOver(PgConnection connection) {
        handedOver.add(connection);
    }

    public PgConnection adopt(PgConnection connection) {
        try {
            register(connection);
            connectionCheck.accept(connection);
            return connection;
        } catch (RuntimeException refused) {
            connection.close();
            throw refused;
        }
    }

    /** Returns a new scope that is cancelled when this scope is. The caller must still close it. */
    public Scope child() {
        return child(connectionCheck);
    }

    /**
     * Returns a child scope that checks its new connections.
     *
     * @param connectionCheck is called with each new connection of the child and its descendants before use, and throws to
     *     refuse the connection
     */
    public synchronized Scope child(Consumer<PgConnection> connectionCheck) {
        if (cancelled) {
            throw new CancellationException("stopping");
        }
        Scope child = new Scope(this, connectionCheck);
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

    /** Rethrows the exception of the first thread that failed, if there is one. */
    public synchronized void throwFailure() {
        if (failure instanceof Error error) {
            throw error;
        }
        if (failure instanceof RuntimeException exception) {
            throw exception;
        }
    }

    /**
     * Interrupts the threads, closes the connections and cancels the child scopes, without waiting for the threads to
     * end.
     */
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

    private @Nullable PgConnection takeHandedOver(Endpoint endpoint) {
        synchronized (this) {
            for (int index = 0; index < handedOver.size(); index++) {
                if (handedOver.get(index).canBeReusedFor(endpoint)) {
                    return handedOver.remove(index);
                }
            }
        }
        return parent == null ? null : parent.takeHandedOver(endpoint);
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
