package org.pgtandem.internal.source;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.runtime.FaultPoint;

/**
 * Adds tables to a publication whose slot already exists, so that the stream has all their later changes.
 *
 * <p>{@code ALTER PUBLICATION} alone is not enough. Before 17.5 and the minor releases of the same date, a transaction
 * that is open at that time leaves the table marked as unpublished in the walsender's cache, permanently. On later
 * releases, that transaction's own rows can still be missing.
 *
 * <p>There are two workarounds, and neither can replace the other. {@link #publishAndWait} never delays a writer, and
 * works on a table that is never idle, but it blocks its thread until the oldest open transaction ends. A subscription
 * has a thread to spare for that. A stream does this work on the thread that delivers its events, so it uses
 * {@link #tryPublishUnderLock}, which returns promptly but needs an instant in which the table has no writer.
 */
public final class LivePublisher {
    private final PgConnection source;
    private final SourceSpec spec;
    private final Publication publication;

    public LivePublisher(PgConnection source, SourceSpec spec) {
        this.source = source;
        this.spec = spec;
        this.publication = new Publication(source, spec);
    }

    /**
     * Publishes logged tables, waits for the transactions that were open then, and publishes the tables again, which
     * invalidates the walsender's cache. A transaction that is open during the second publishing loses no changes. This
     * method is safe to repeat.
     */
    public void publishAndWait(List<PublishedTable> tables, Watchdog watchdog, Consumer<FaultPoint> faults) {
        tables.forEach(entry -> ensureIdentity(entry.table()));
        Map<Long, Long> memberships = publication.memberships();
        publication.add(tables.stream()
                .filter(entry -> !memberships.containsKey(entry.table().oid()))
                .toList());
        // An existing entry may have another filter, under which an open writer's rows would be dropped.
        publication.replaceEntries(tables.stream()
                .filter(entry -> memberships.containsKey(entry.table().oid()))
                .toList());
        faults.accept(FaultPoint.TABLE_PUBLISHED);
        watchdog.awaitEnd(new OpenTransactions(source));
        faults.accept(FaultPoint.TRANSACTIONS_AWAITED);
        publication.replaceEntries(tables);
        faults.accept(FaultPoint.TABLE_PUBLISHED_AGAIN);
    }

    /**
     * Publishes a logged table without a filter, or replaces its entry, under a SHARE lock that keeps writers out.
     *
     * @return the OID of the new entry, or empty if the lock was not free soon enough
     */
    public Optional<Long> tryPublishUnderLock(Table table) {
        ensureIdentity(table);
        boolean published = BriefLocks.tryChange(source, () -> {
            source.execute("SET LOCAL lock_timeout = '400ms'; LOCK TABLE " + table.fromItem()
                    + " IN SHARE MODE; SET LOCAL lock_timeout = '20ms'");
            publication.addOrReplace(PublishedTable.whole(table));
        });
        return published ? Optional.ofNullable(publication.memberships().get(table.oid())) : Optional.empty();
    }

    private void ensureIdentity(Table table) {
        new FullIdentities(source, spec.id())
                .ensureUsableIdentity(table, spec.sourceOptions().keyless());
    }
}
