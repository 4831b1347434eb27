package org.pgtandem.internal.target.store;

import java.util.Optional;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.storage.OwnSchema;

/** Stores, for each subscription name, the last cutover that made this database the primary. */
public final class CutoverStore {
    /**
     * The record of one cutover.
     *
     * @param subscription the id of the subscription that was cut over
     * @param source the {@link DatabaseIdentity#key} of the old primary
     * @param reverseId the id of the reverse subscription, which replicates to the old primary
     */
    public record Entry(String subscription, String source, Optional<String> reverseId, boolean finished) {
        /** Returns whether this cutover was that of the other cutover's reverse subscription. */
        public boolean undoes(Entry other) {
            return other.reverseId().equals(Optional.of(subscription));
        }
    }

    private final PgConnection connection;
    private final String name;

    public CutoverStore(PgConnection connection, String name) {
        this.connection = connection;
        this.name = name;
    }

    public Optional<Entry> find() {
        if (!OwnSchema.TARGET_FORMAT.exists(connection)) {
            return Optional.empty();
        }
        return connection.queryFirst(
                "SELECT subscription, source, way_back, finished FROM pgtandem.cutovers WHERE name = ?",
                row -> new Entry(row.text(1), row.text(2), Optional.ofNullable(row.textOrNull(3)), row.flag(4)),
                name);
    }

    /** Returns the cutover only if the other database was its old primary. */
    public Optional<Entry> findFrom(Supplier<PgConnection> other) {
        return find().filter(entry ->
                entry.source().equals(DatabaseIdentity.of(other.get()).key()));
    }

    public void save(Entry entry) {
        connection.update(
                "INSERT INTO pgtandem.cutovers VALUES (?, ?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET (subscription, source, way_back, finished) = (excluded.subscription, excluded.source, excluded.way_back, excluded.finished)",
                name,
                entry.subscription(),
                entry.source(),
                entry.reverseId().orElse(null),
                entry.finished());
    }

    public void markFinished() {
        connection.update("UPDATE pgtandem.cutovers SET finished = true WHERE name = ?", name);
    }

    public void delete() {
        connection.inTransaction(() -> {
            OwnSchema.lock(connection);
            connection.update("DELETE FROM pgtandem.cutovers WHERE name = ?", name);
            new SubscriptionStore(connection).dropIfUnused();
        });
    }
}
