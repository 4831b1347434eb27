package org.pgtandem;

import java.nio.file.Path;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.check.StreamPreflight;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.store.SourceRegistry;
import org.pgtandem.internal.stream.StreamCommands;
import org.pgtandem.internal.stream.StreamRunner;
import org.pgtandem.internal.subscription.command.CloneCleanup;
import org.pgtandem.model.Activity;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.Status;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.OutputPlugin;

/**
 * A stream that delivers a source database's existing rows and later changes to a program. It has a method for each
 * command. A stream needs no target database, and stores its state on the source.
 *
 * <p>An instance is immutable, holds no connection, and may be used from any thread. Methods report failures as
 * {@link org.pgtandem.model.PgtandemException}.
 */
public final class ChangeStream {
    private final Endpoint source;
    private final String name;
    private final @Nullable Path pgBin;

    private ChangeStream(Endpoint source, String name, @Nullable Path pgBin) {
        this.pgBin = pgBin;
        this.source = source;
        this.name = name;
    }

    /**
     * Returns the stream named {@code default}, without connecting.
     *
     * @param source a connection string that psql accepts, or a JDBC URL
     */
    public static ChangeStream from(String source) {
        return new ChangeStream(Endpoint.parse(Side.SOURCE, source, System.getenv()), "default", null);
    }

    /** Returns the stream with the given name on the same database. */
    public ChangeStream named(String name) {
        return new ChangeStream(source, Calls.requireValidName(name), pgBin);
    }

    /**
     * Returns a copy that gets the source's password from a supplier, as {@link Subscription#withSourcePassword}
     * describes.
     */
    public ChangeStream withSourcePassword(Supplier<String> password) {
        return new ChangeStream(source.withPassword(password), name, pgBin);
    }

    /**
     * Returns a copy that runs the {@code pg_dump} in this folder. A stream runs it only to {@linkplain OutputPlugin#schema
     * describe} rare kinds of object, such as operators and range types.
     */
    public ChangeStream withPgBin(Path folder) {
        return new ChangeStream(source, name, folder);
    }

    /** Reports every obstacle to starting the stream with these options, and what a start would do. Changes nothing. */
    public CheckReport check(StreamOptions options) {
        return Calls.perform("check", scope -> new StreamPreflight(source, name, options).run(scope));
    }

    /**
     * Creates or resumes the stream, and returns at once. The plugin is called on a background thread until the
     * returned {@link Replication} is closed.
     *
     * <p>A lost connection is retried indefinitely. If the stream is already running, this start waits to take over.
     * Any other failure ends the stream, and {@link Replication#join} throws it.
     */
    public Replication start(StreamOptions options, OutputPlugin plugin) {
        StreamRunner runner = new StreamRunner(source, name, pgBin, options, plugin);
        runner.start();
        return new Replication() {
            @Override
            public void join() throws InterruptedException {
                runner.join();
            }

            @Override
            public Status status() {
                return new ChangeStream(source, runner.name(), pgBin).status();
            }

            @Override
            public Activity activity() {
                return runner.activity();
            }

            @Override
            public void close() {
                runner.close();
            }
        };
    }

    /**
     * Returns whether the source has this stream and its name is unambiguous. This is for tools that accept one name
     * for both streams and subscriptions. If a {@link Subscription} of the same name was dropped while the stream
     * existed, this returns false, so that repeating that drop does not remove the stream too.
     */
    public boolean existsUnambiguously() {
        return Calls.perform("look for the stream", scope -> commands(scope).existsUnambiguously());
    }

    /** Returns the stream's status, whether or not it is running. The call is refused if the stream does not exist. */
    public Status status() {
        return Calls.perform("read the status", scope -> commands(scope).status());
    }

    /**
     * Removes everything that the stream created on the source. The call is refused while the stream is running.
     *
     * @return a line for each thing that was removed or undone; empty if there was no such stream
     */
    public List<String> drop() {
        return Calls.perform("drop the stream", scope -> commands(scope).drop());
    }

    /**
     * Removes all of pgtandem's objects from the source, provided that it is a copy of another database: a clone, a
     * restored dump or an upgraded server. This covers subscriptions and streams of any name, and touches no other
     * database.
     *
     * @return a line for each thing that was removed or undone; empty if the database is not such a copy
     */
    public List<String> cleanCopy() {
        return Calls.perform("clean the copy", scope -> new CloneCleanup(scope.open(source, "pgtandem drop")).clean());
    }

    /** Returns whether any subscription or stream, of any name, is registered on the source. */
    public boolean sourceHasSubscribers() {
        return Calls.perform(
                "look for subscribers",
                scope -> !SourceRegistry.subscribers(scope.open(source, "pgtandem request"))
                        .isEmpty());
    }

    private StreamCommands commands(Scope scope) {
        return new StreamCommands(scope.open(source, "pgtandem request"), name);
    }
}
