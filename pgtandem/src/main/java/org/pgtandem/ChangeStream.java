package org.pgtandem;

import java.util.List;
import java.util.function.Supplier;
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
 * One stream of a source's rows and changes to a program, with a method for each command. It needs no target database,
 * and keeps its state on the source.
 *
 * <p>It is immutable, holds no connection, and may be used from any thread. Methods throw {@link org.pgtandem.model.PgtandemException}.
 */
public final class ChangeStream {
    private final Endpoint source;
    private final String name;

    private ChangeStream(Endpoint source, String name) {
        this.source = source;
        this.name = name;
    }

    /** The stream named {@code default}. The source is whatever psql takes, or a JDBC URL. */
    public static ChangeStream from(String source) {
        return new ChangeStream(Endpoint.parse(Side.SOURCE, source, System.getenv()), "default");
    }

    /** Another stream from the same database. */
    public ChangeStream named(String name) {
        return new ChangeStream(source, Calls.requireValidName(name));
    }

    /** As {@link Subscription#withSourcePassword}. */
    public ChangeStream withSourcePassword(Supplier<String> password) {
        return new ChangeStream(source.withPassword(password), name);
    }

    /** Lists every obstacle to a stream with these options, and what it would do. Changes nothing. */
    public CheckReport check(StreamOptions options) {
        return Calls.perform("check", scope -> new StreamPreflight(source, name, options).run(scope));
    }

    /**
     * Creates the stream or resumes it, and calls the plugin on a thread of its own until closed. Returns at once.
     *
     * <p>A lost connection is retried for ever, and a second start of one stream waits as a standby. Any other failure
     * ends it, and {@link Replication#join} says why.
     */
    public Replication start(StreamOptions options, OutputPlugin plugin) {
        StreamRunner runner = new StreamRunner(source, name, options, plugin);
        runner.start();
        return new Replication() {
            @Override
            public void join() throws InterruptedException {
                runner.join();
            }

            @Override
            public Status status() {
                return new ChangeStream(source, runner.name()).status();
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
     * Whether the source has this stream, and its name can mean nothing else. It is for tools that take one name for
     * streams and subscriptions alike. Once a {@link Subscription} of the same name has been dropped beside the stream,
     * this is false, so that repeating that drop does not remove the stream too.
     */
    public boolean existsUnambiguously() {
        return Calls.perform("look for the stream", scope -> commands(scope).existsUnambiguously());
    }

    /** Works while it is not running. Refused if it does not exist. */
    public Status status() {
        return Calls.perform("read the status", scope -> commands(scope).status());
    }

    /**
     * Removes all that the stream made on the source. Refused while it is running.
     *
     * @return a line for each thing removed or undone; none if there was no such stream
     */
    public List<String> drop() {
        return Calls.perform("drop the stream", scope -> commands(scope).drop());
    }

    /**
     * Removes all of pgtandem's objects from the source if it is a clone, a restored dump or an upgraded server, whatever
     * their subscriptions and streams were named. No other database is touched.
     *
     * @return a line for each thing that was removed or undone; none if the database is no such copy
     */
    public List<String> cleanCopy() {
        return Calls.perform("clean the copy", scope -> new CloneCleanup(scope.open(source, "pgtandem drop")).clean());
    }

    /** Whether any subscription or stream, of any name, is registered on the source. */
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
