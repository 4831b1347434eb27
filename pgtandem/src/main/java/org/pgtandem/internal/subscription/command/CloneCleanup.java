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

/**
 * Removes pgtandem's objects from a copy of a database: a clone, a restored dump or an upgraded server. It touches no
 * other database.
 */
public final class CloneCleanup {
    /**
     * Finds the subscriber IDs of our publications that have no slot. A dump that left out our schema, or its comments,
     * still contains the publications.
     */
    private static final String PUBLICATIONS_WITHOUT_SLOT = """
            SELECT DISTINCT id[1] FROM pg_publication, regexp_match(pubname, '^pgtandem_([0-9a-f]{16})(_was_[a-z]+)?$') id
            WHERE id IS NOT NULL
                AND 'pgtandem_' || id[1] NOT IN (SELECT slot_name FROM pg_replication_slots WHERE database = current_database())
            """;

    private final PgConnection source;

    public CloneCleanup(PgConnection source) {
        this.source = source;
    }

    /**
     * Cleans the database, and returns a line for each thing that was removed or undone. The list is empty if the
     * database is not a copy.
     */
    public List<String> clean() {
        // Read the publications before the registry, because a subscriber that is starting registers before it creates
        // its publication.
        List<String> unregistered = new ArrayList<>(source.queryStrings(PUBLICATIONS_WITHOUT_SLOT));
        List<SourceRegistry.Subscriber> subscribers = SourceRegistry.subscribers(source);
        subscribers.forEach(subscriber -> unregistered.remove(subscriber.id()));
        List<String> ids = Stream.concat(unregistered.stream(), inheritedSubscribers(subscribers))
                .toList();
        // Register them first, so that an interrupted cleanup can find them again.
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

    /**
     * Returns the names of finished cutovers whose target was another database. A new primary stores its subscription's
     * state until {@code drop}, so copies of the new primary inherit that state.
     */
    private List<String> finishedCutovers() {
        return OwnSchema.TARGET_FORMAT.exists(source)
                ? source.queryStrings(
                        "SELECT name FROM pgtandem.subscription WHERE phase = 'CUT_OVER' AND target_system || '/' || target_database <> "
                                + DatabaseIdentity.KEY)
                : List.of();
    }

    /**
     * Returns the subscribers that this database inherited from its original.
     *
     * <p>A base backup has the original's identity, and can be recognized only by having none of our slots. A source
     * that has lost its slots looks the same, but there {@code resync --all} can register a subscription again. A
     * stream would lose its masks for good, so in this case it is left to be dropped by name.
     */
    private Stream<String> inheritedSubscribers(List<SourceRegistry.Subscriber> subscribers) {
        boolean inUse = subscribers.stream()
                .anyMatch(subscriber ->
                        subscriber.isRegisteredHere() && (subscriber.hasSlot() || isConnected(subscriber)));
        List<String> streams =
                new StreamStore(source).all().stream().map(StoredStream::id).toList();
        return subscribers.stream()
                .filter(subscriber -> !subscriber.isRegisteredHere() || (!inUse && !streams.contains(subscriber.id())))
                .map(SourceRegistry.Subscriber::id);
    }

    private boolean isConnected(SourceRegistry.Subscriber subscriber) {
        return source.queryBoolean(
                "SELECT true FROM pg_stat_activity WHERE datname = current_database() AND starts_with(application_name, ?)",
                CommandContext.applicationNamePrefix(subscriber.id()));
    }
}
