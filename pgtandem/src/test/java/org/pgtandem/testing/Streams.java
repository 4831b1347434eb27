package org.pgtandem.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Status;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.sandbox.Server;

/** A fresh database, and the streams from it. Closing it stops them and drops the database. */
public final class Streams implements AutoCloseable {
    public final Db source;
    public final ChangeStream stream;

    private final List<Replication> started = new ArrayList<>();

    public Streams(String schema) {
        this(Servers.NEWEST_SOURCE.get(), schema);
    }

    public Streams(Server server, String schema) {
        source = Db.create(server, "");
        stream = ChangeStream.from(source.uri());
        source.sql(schema);
    }

    public Replication start(OutputPlugin plugin) {
        return start(StreamOptions.builder(), plugin);
    }

    public Replication start(StreamOptions.Builder options, OutputPlugin plugin) {
        Replication replication = stream.start(options.build(), plugin);
        started.add(replication);
        return replication;
    }

    /** Streams until all that has been committed is flushed. */
    public Recorder catchUp() {
        return catchUp(StreamOptions.builder());
    }

    public Recorder catchUp(StreamOptions.Builder options) {
        Recorder recorder = new Recorder();
        catchUp(options, recorder);
        return recorder;
    }

    public void catchUp(StreamOptions.Builder options, OutputPlugin plugin) {
        join(start(options.once(true), plugin));
    }

    public static void join(Replication replication) {
        Waits.call(() -> {
            replication.join();
            return true;
        });
    }

    public void awaitStreaming() {
        eventually(() -> assertThat(stream.status().state()).isEqualTo(Status.State.STREAMING));
    }

    /** Ends those of our sessions that match a condition on pg_stat_activity, and waits until they have gone. */
    public void terminateSessions(String condition) {
        String pids = source.sql("SELECT string_agg(pid::text, ',') FROM pg_stat_activity"
                + " WHERE datname = current_database() AND application_name LIKE 'pgtandem%' AND " + condition);
        eventually(() -> assertThat(source.sql(
                        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid IN (" + pids + ")"))
                .isEmpty());
    }

    @Override
    public void close() {
        started.forEach(Replication::close);
        source.drop();
    }
}
