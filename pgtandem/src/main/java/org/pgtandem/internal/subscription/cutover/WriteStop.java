package org.pgtandem.internal.subscription.cutover;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.pgtandem.internal.fence.ApplicationSessions;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceClaim;
import org.pgtandem.internal.fence.FenceTriggers;
import org.pgtandem.internal.fence.SelectedTable;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.Waits;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Stops the writes to what one claim fences.
 *
 * <p>For a whole database, every application session is terminated, and a table that was too busy to lock gets its
 * fence trigger during the pause. For a selection, no session is terminated, so all triggers must be installed before
 * the pause. They mark each transaction that changes the selection, and the pause waits only for those transactions.
 */
final class WriteStop {
    private static final Logger LOG = LoggerFactory.getLogger(WriteStop.class);
    private static final long POLL_MILLIS = 5;
    private static final long LOCK_POLL_MILLIS = 100;
    private static final Duration LOG_INTERVAL = Duration.ofSeconds(10);
    private static final String PREPARED = " FROM pg_prepared_xacts WHERE database = current_database()";

    private final CutoverSides sides;
    private final FenceClaim claim;
    private final PgConnection connection;
    private final FenceTriggers triggers;
    private final ApplicationSessions sessions;
    private final Consumer<String> activity;

    /**
     * Prepares to stop writes on the claim's side.
     *
     * @param activity receives a description of each wait
     */
    WriteStop(CutoverSides sides, FenceClaim claim, Consumer<String> activity) {
        this.sides = sides;
        this.claim = claim;
        this.activity = activity;
        this.connection = claim.side() == Side.SOURCE ? sides.source() : sides.target();
        this.triggers = new FenceTriggers(connection);
        this.sessions = new ApplicationSessions(connection);
    }

    /**
     * Installs the fence triggers while the application still writes. A target that is fenced as a whole needs none.
     */
    void prepare() {
        if (claim.side() == Side.SOURCE) {
            triggers.installForDdl();
        }
        if (!claim.isForDatabase()) {
            installSelectionTriggers();
        } else if (claim.side() == Side.SOURCE) {
            triggers.install(claim, List.of());
        }
    }

    void raise() {
        new Fence(connection).raise(claim);
    }

    /** Waits until nothing that the raised claim fences can change any more. */
    void awaitWriters() {
        if (claim.isForDatabase()) {
            endAllWriters();
        } else {
            awaitNone("waiting for the transactions of ", () -> sessions.describeWritersUnder(claim));
        }
    }

    /**
     * Fences the tables that DDL has added to the selection, or removed a fence trigger from, since {@link #prepare}.
     * Returns whether there were any. Such tables may have been written to until now, so the caller must drain again.
     */
    boolean fenceLateTables() {
        if (claim.isForDatabase() || !installSelectionTriggers()) {
            return false;
        }
        awaitWriters();
        return true;
    }

    private void endAllWriters() {
        List<String> open = sessions.transactions();
        sessions.terminateAll();
        awaitNone("waiting for the transactions of ", () -> sessions.describeSessionsIn(open));
        List<String> prepared = connection.queryStrings("SELECT transaction::text" + PREPARED);
        awaitNone(
                "waiting for the prepared transactions ",
                () -> connection.queryStrings(
                        "SELECT quote_literal(gid)" + PREPARED + " AND transaction::text = ANY (?)", prepared));
        // Install the remaining triggers last: until now, an open transaction could still commit a table that we had
        // not seen.
        awaitNone("waiting for a lock on ", () -> {
            List<TableName> withoutTrigger = triggers.install(claim, List.of()).remaining();
            sessions.terminateWritersOf(withoutTrigger);
            return withoutTrigger;
        });
    }

    /**
     * Installs the fence triggers on every table of the selection, waiting for locks as needed. Returns whether any
     * table lacked a trigger.
     */
    private boolean installSelectionTriggers() {
        FenceTriggers.InstallResult first = triggers.install(claim, selection());
        for (FenceTriggers.InstallResult last = first;
                !last.remaining().isEmpty();
                last = triggers.install(claim, selection())) {
            awaitLockHolders(last.remaining());
        }
        return first.wasNeeded();
    }

    /**
     * Waits for the transactions that are writing to the tables now. Each attempt to lock a table briefly blocks its
     * other writers, so the next attempt is made only when it can succeed.
     */
    private void awaitLockHolders(List<TableName> tables) {
        List<String> open = sessions.writersOf(tables);
        List<String> prepared = sessions.preparedWritersOf(tables);
        Deadline nextReport = Deadline.now();
        while (true) {
            Waits.sleep(LOCK_POLL_MILLIS);
            List<String> holders = new ArrayList<>(sessions.describeSessionsIn(open));
            holders.addAll(connection.queryStrings(
                    "SELECT 'prepared transaction ' || quote_literal(gid)" + PREPARED
                            + " AND transaction::text = ANY (?)",
                    prepared));
            String waiting = "waiting for a lock on " + Lists.abbreviate(tables);
            if (holders.isEmpty()) {
                activity.accept(waiting);
                return;
            }
            waiting += ", which is held by " + Lists.abbreviate(holders);
            activity.accept(waiting);
            if (nextReport.hasPassed()) {
                LOG.info("{}: {}", connection.side(), waiting);
                nextReport = Deadline.after(LOG_INTERVAL);
            }
        }
    }

    private List<SelectedTable> selection() {
        List<StoredTable> tables = sides.state().tables().all();
        if (claim.side() == Side.TARGET) {
            return connection
                    .queryLongs(
                            "SELECT coalesce(relid, root)::oid FROM unnest(?::text[]) name CROSS JOIN to_regclass(name) root LEFT JOIN pg_partition_tree(root) ON isleaf WHERE root IS NOT NULL",
                            tables.stream()
                                    .map(table -> table.targetName().sql())
                                    .toList())
                    .stream()
                    .map(SelectedTable::whole)
                    .toList();
        }
        Publication publication = new Publication(connection, sides.subscription());
        Stream<SelectedTable> withRows = tables.stream().map(table -> {
            String filter = table.mapping().filter().condition();
            return new SelectedTable(
                    table.oid(),
                    filter,
                    () -> publication.rowFilter(table.publicationRelOid()).orElse(filter));
        });
        return Stream.concat(withRows, emptyParents()).toList();
    }

    /**
     * Returns the source's partitioned tables that have no partitions yet. The triggers for a row filter are created
     * only on the root, from which partitions inherit them.
     */
    private Stream<SelectedTable> emptyParents() {
        Set<Long> parents = sides.state().members().addedParents();
        if (parents.isEmpty()) {
            return Stream.empty();
        }
        Relations relations = new Relations(connection);
        Mapping mapping =
                Mapping.of(sides.context()).withFilters(sides.state().filters().all());
        return parents.stream()
                .flatMap(oid -> relations.find(oid).stream())
                .filter(relations::lacksLeaves)
                .flatMap(parent -> {
                    String filter = mapping.filterOf(relations, parent).condition();
                    return filter.isEmpty() || !parent.partition()
                            ? Stream.of(new SelectedTable(parent.oid(), filter, () -> filter))
                            : Stream.empty();
                });
    }

    private void awaitNone(String what, Supplier<List<?>> remaining) {
        for (List<?> pending = remaining.get(); !pending.isEmpty(); pending = remaining.get()) {
            activity.accept(what + Lists.abbreviate(pending));
            Waits.sleep(POLL_MILLIS);
        }
    }
}
