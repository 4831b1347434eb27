package org.pgtandem.internal.subscription.command;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.source.SourceCleanup;
import org.pgtandem.internal.source.store.SourceRegistry;
import org.pgtandem.internal.source.store.StoredStream;
import org.pgtandem.internal.source.store.StreamStore;
import org.pgtandem.internal.target.store.CutoverStore;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.RunOptions;

/** Removes our objects from a clone, a restored dump or an upgraded server. It touches no other database. */
public final class CloneCleanup {
    /** A dump that left out our schema, or its comments, still has the publications. */
    private static final String PUBLISHERS = """
            SELECT DISTINCT id[1] FROM pg_publication, regexp_match(pubname, '^pgtandem_([0-9a-f]{16})(_was_[a-z]+)?$') id
            WHERE id IS NOT NULL
                AND 'pgtandem_' || id[1] NOT IN (SELECT slot_name FROM pg_replication_slots WHERE database = current_database())
            """;

    private final PgConnection source;

    public CloneCleanup(PgConnection source) {
        this.source = source;
    }

    /** Returns a line for each thing that was removed or undone, and none if the database is no copy. */
    public List<String> clean() {
        // In this order, since a subscriber registers before it makes its publication.
        List<String> unregistered = new ArrayList<>(source.queryStrings(PUBLISHERS));
        List<SourceRegistry.Subscriber> subscribers = SourceRegistry.subscribers(source);
        subscribers.forEach(subscriber -> unregistered.remove(subscriber.id()));
        List<String> ids =
                Stream.concat(unregistered.stream(), inherited(subscribers)).toList();
        // The record is what lets a drop that is cut short be repeated.
        unregistered.forEach(id -> new SourceRegistry(source, id).register("", "", RunOptions.Keyless.REFUSE));
        List<String> done = new ArrayList<>();
        for (String id : ids) {
            new StreamStore(source).delete(id);
            SourceCleanup.removeFromSource(source, id, point -> {}).forEach(action -> done.add("source: " + action));
        }
        for (String name : finishedCutovers()) {
            SubscriptionStore store = new SubscriptionStore(source);
            new CutoverStore(source, name).delete();
            store.delete(store.require(name).id());
            done.add("source: removed the record of the cutover " + Sql.literal(name));
        }
        Fence fence = new Fence(source);
        if (fence.isCopy() && fence.removeAll()) {
            done.add("source: removed the fence");
        }
        return done;
    }

    /** A new primary keeps its subscription's state until {@code drop}, and so do its copies. */
    private List<String> finishedCutovers() {
        return OwnSchema.ON_TARGET.exists(source)
                ? source.queryStrings(
                        "SELECT name FROM pgtandem.subscription WHERE phase = 'CUT_OVER' AND target_system || '/' || target_database <> "
                                + DatabaseIdentity.KEY)
                : List.of();
    }

    /**
     * A base backup has the original's identity, and shows only by having none of our slots. So does a source that has lost
     * them, where {@code resync --all} registers a subscription again. A stream is then dropped only by its name, since
     * its masks would go with it.
     */
    private Stream<String> inherited(List<SourceRegistry.Subscriber> subscribers) {
        boolean inUse = subscribers.stream()
                .anyMatch(subscriber -> subscriber.isOwn() && (subscriber.hasSlot() || isConnected(subscriber)));
        List<String> streams =
                new StreamStore(source).all().stream().map(StoredStream::id).toList();
        return subscribers.stream()
                .filter(subscriber -> !subscriber.isOwn() || (!inUse && !streams.contains(subscriber.id())))
                .map(SourceRegistry.Subscriber::id);
    }

    private boolean isConnected(SourceRegistry.Subscriber subscriber) {
        return source.queryBoolean(
                "SELECT true FROM pg_stat_activity WHERE datname = current_database() AND starts_with(application_name, ?)",
                CommandContext.sessionPrefix(subscriber.id()));
    }
}
