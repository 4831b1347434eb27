package org.pgtandem.internal.source.store;

import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.source.FullIdentities;
import org.pgtandem.model.RunOptions;

/** Reads and writes the source's list of its subscribers. */
public final class SourceRegistry {
    /**
     * A registered subscriber.
     *
     * @param target the target as the user gave it to the last run
     * @param targetServer how the target server described itself, if a run has recorded that
     * @param isRegisteredHere whether the subscriber was registered in this database, and did not come with a dump, a template or
     *     an upgrade
     * @param hasSlot whether the subscriber's slot is in this database
     */
    public record Subscriber(
            String id,
            String name,
            String target,
            Optional<String> targetServer,
            boolean isRegisteredHere,
            boolean hasSlot) {}

    private final PgConnection source;
    private final String id;

    public SourceRegistry(PgConnection source, String id) {
        this.source = source;
        this.id = id;
    }

    public static List<Subscriber> subscribers(PgConnection source) {
        if (!SourceFormat.FORMAT.exists(source)) {
            return List.of();
        }
        return source.query(
                "SELECT id, name, target, target_server, source = " + DatabaseIdentity.KEY
                        + ", 'pgtandem_' || id IN (SELECT slot_name FROM pg_replication_slots WHERE database = current_database()) FROM pgtandem.subscribers",
                row -> new Subscriber(
                        row.text(1),
                        row.text(2),
                        row.text(3),
                        Optional.ofNullable(row.textOrNull(4)),
                        row.flag(5),
                        row.flag(6)));
    }

    public Optional<Subscriber> find() {
        return subscribers(source).stream()
                .filter(subscriber -> subscriber.id().equals(id))
                .findFirst();
    }

    /** Registers the subscriber, unless it is already registered. */
    public void register(String name, String target, RunOptions.Keyless keyless) {
        source.inTransaction(() -> {
            SourceFormat.FORMAT.createIfMissing(source);
            SourceFormat.SUBSCRIBERS.insert(
                    source,
                    "SELECT ?, ?, ?, ?, false, NULL, " + DatabaseIdentity.KEY
                            + ", NULL WHERE ? NOT IN (SELECT id FROM pgtandem.subscribers)",
                    id,
                    name,
                    target,
                    keyless == RunOptions.Keyless.FULL,
                    id);
        });
    }

    /** Records the target of the current run, and that run's choice for new tables without a key. */
    public void recordRun(String target, String targetServer, RunOptions.Keyless keyless) {
        boolean full = keyless == RunOptions.Keyless.FULL;
        String differs = "id = ? AND (target, target_server, sets_full) IS DISTINCT FROM (?, ?, ?)";
        SourceFormat.SUBSCRIBERS.update(
                source,
                "? AS target, ? AS target_server, ? AS sets_full",
                differs,
                target,
                targetServer,
                full,
                id,
                target,
                targetServer,
                full);
    }

    /**
     * Restores the replica identities that this subscriber changed, and unregisters it. Its publication must already be
     * dropped. Returns a phrase for each thing that was done.
     */
    public List<String> unregister() {
        if (!SourceFormat.FORMAT.exists(source)) {
            return List.of();
        }
        List<String> done = new FullIdentities(source, id).releaseAll();
        source.inTransaction(() -> {
            OwnSchema.lock(source);
            SourceFormat.PATTERNS.delete(source, "subscription = ?", id);
            SourceFormat.SUBSCRIBERS.delete(source, "id = ?", id);
            if (!source.queryBoolean("SELECT true FROM pgtandem.subscribers LIMIT 1")) {
                SourceFormat.FORMAT.drop(source);
                done.add("dropped our objects in schema pgtandem");
            }
        });
        return done;
    }

    /** Returns PL/pgSQL that deletes a subscriber's record. */
    public static String unregisterBlock(String id) {
        return SourceFormat.PATTERNS.deleteBlock("subscription = " + Sql.literal(id))
                + SourceFormat.SUBSCRIBERS.deleteBlock("id = " + Sql.literal(id));
    }
}
