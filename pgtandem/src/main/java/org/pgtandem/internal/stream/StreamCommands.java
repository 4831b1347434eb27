package org.pgtandem.internal.stream;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.internal.pg.LeaderLock;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.SourceCleanup;
import org.pgtandem.internal.source.store.StoredStream;
import org.pgtandem.internal.source.store.StreamStore;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Status;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The {@code status} and {@code drop} commands for a stream. */
public final class StreamCommands {
    private static final Logger LOG = LoggerFactory.getLogger(StreamCommands.class);

    private final PgConnection source;
    private final StreamStore store;
    private final String name;

    public StreamCommands(PgConnection source, String name) {
        this.source = source;
        this.store = new StreamStore(source);
        this.name = name;
    }

    /**
     * Removes the temporary streams whose processes were killed, and returns a line for each thing that was removed.
     */
    static List<String> removeAbandonedTemporaryStreams(PgConnection source) {
        StreamStore store = new StreamStore(source);
        List<String> done = new ArrayList<>();
        for (StoredStream stream : store.temporaryStreams()) {
            if (store.leaderLock(stream.name()).tryAcquire()
                    && store.find(stream.name()).isPresent()) {
                LOG.info("removing a temporary stream whose process was killed");
                done.addAll(remove(source, stream));
            }
        }
        return done;
    }

    /** Removes a stream from the source. Its row is deleted last, so that an interrupted drop can be repeated. */
    static List<String> remove(PgConnection source, StoredStream stream) {
        StreamStore store = new StreamStore(source);
        SourceCleanup.terminateSessions(source, stream.id());
        store.markDropping(stream.id());
        List<String> done = SourceCleanup.removeFromSource(source, stream.id(), point -> {});
        store.delete(stream.id());
        done.add("removed the stream's state");
        return done.stream().map(action -> "source: " + action).toList();
    }

    /**
     * Returns whether a command that finds no subscription of this name should act on the stream. It should not if a
     * subscription of the same name was dropped, because the command may be a repeat of that drop.
     */
    public boolean existsUnambiguously() {
        return store.find(name)
                .filter(stream -> !stream.sameNameSubscriptionDropped())
                .isPresent();
    }

    public Status status() {
        StoredStream stream = store.find(name)
                .orElseThrow(
                        () -> PgtandemException.refused(
                                "the source has no stream named " + Sql.literal(name),
                                null,
                                "Check --source and --name, or create it with `pgtandem stream`. For a subscription, give --target."));
        return StreamStatus.read(
                source, stream, store.leaderLock(name).holderPid().isPresent());
    }

    public List<String> drop() {
        LeaderLock leaderLock = store.leaderLock(name);
        if (!leaderLock.tryAcquireWithRetries()) {
            throw PgtandemException.refused(
                    "stream " + Sql.literal(name) + " is running",
                    "Its session on the source has pid "
                            + leaderLock.holderPid().orElse(0L) + ".",
                    "Stop `pgtandem stream` and its waiting processes first.");
        }
        List<String> done = removeAbandonedTemporaryStreams(source);
        store.find(name).ifPresent(stream -> done.addAll(remove(source, stream)));
        return done;
    }
}
