package org.pgtandem.state;

import java.util.Optional;
import java.util.function.Supplier;
import org.pgtandem.catalog.ServerIdentity;
import org.pgtandem.connect.Database;

/** The last cutover of each name that made this database the primary. */
public final class CutoverStore {
    /**
     * @param subscription the id of the one that was cut over
     * @param source the {@link ServerIdentity#key} of the old primary
     * @param wayBack the id of the subscription that replicates back to it
     */
    public record Entry(String subscription, String source, Optional<String> wayBack, boolean finished) {
        /** Whether this was the way back from another. */
        boolean undoes(Entry other) {
            return other.wayBack().equals(Optional.of(subscription));
        }
    }

    private final Database database;
    private final String name;

    public CutoverStore(Database database, String name) {
        this.database = database;
        this.name = name;
    }

    /** The right to close a whole database for a cutover. There is one for all subscriptions. */
    public static Leadership leadership(Database source) {
        return new Leadership(source, "cutover\n");
    }

    /** The right to cut one subscription over, or to undo that. */
    public static Leadership leadership(Database source, String subscription) {
        return new Leadership(source, "cutover\n" + subscription);
    }

    public Optional<Entry> find() {
        if (!OwnSchema.ON_TARGET.exists(database)) {
            return Optional.empty();
        }
        return database.first(
                "SELECT subscription, source, way_back, finished FROM pgtandem.cutovers WHERE name = ?",
                row -> new Entry(row.text(1), row.text(2), Optional.ofNullable(row.textOrNull(3)), row.flag(4)),
                name);
    }

    /** Only one that came from this other database. */
    public Optional<Entry> findFrom(Supplier<Database> other) {
        return find().filter(entry ->
                entry.source().equals(ServerIdentity.of(other.get()).key()));
    }

    public void save(Entry entry) {
        database.update(
                "INSERT INTO pgtandem.cutovers VALUES (?, ?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET (subscription, source, way_back, finished) = (excluded.subscription, excluded.source, excluded.way_back, excluded.finished)",
                name,
                entry.subscription(),
                entry.source(),
                entry.wayBack().orElse(null),
                entry.finished());
    }

    public void markFinished() {
        database.update("UPDATE pgtandem.cutovers SET finished = true WHERE name = ?", name);
    }

    public void delete() {
        database.inTransaction(() -> {
            OwnSchema.lock(database);
            database.update("DELETE FROM pgtandem.cutovers WHERE name = ?", name);
            new SubscriptionStore(database).dropIfUnused();
        });
    }
}
