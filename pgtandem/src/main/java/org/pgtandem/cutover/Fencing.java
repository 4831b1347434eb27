package org.pgtandem.cutover;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.pgtandem.catalog.Filter;
import org.pgtandem.catalog.Lists;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Waits;
import org.pgtandem.fence.Fence;
import org.pgtandem.fence.Guards;
import org.pgtandem.fence.Holder;
import org.pgtandem.fence.SelectedTable;
import org.pgtandem.fence.Sessions;
import org.pgtandem.source.Publication;
import org.pgtandem.state.FilterStore;
import org.pgtandem.state.MemberStore;
import org.pgtandem.state.StoredTable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Stops the writes that one claim closes.
 *
 * <p>For a whole database, every session is ended, and a busy table gets its trigger in the pause. For a selection no
 * session is ended, so all triggers must be in place before. They then mark each transaction that changes the selection,
 * and the pause waits for those alone.
 */
final class Fencing {
    private static final Logger LOG = LoggerFactory.getLogger(Fencing.class);
    private static final long POLL_MILLIS = 5;
    private static final long LOCK_POLL_MILLIS = 100;
    private static final Duration BETWEEN_REPORTS = Duration.ofSeconds(10);
    private static final String PREPARED = " FROM pg_prepared_xacts WHERE database = current_database()";

    private final Sides sides;
    private final Holder claim;
    private final Database database;
    private final Guards guards;
    private final Sessions sessions;
    private final Consumer<String> activity;

    /** @param activity told what is being waited for */
    Fencing(Sides sides, Holder claim, Consumer<String> activity) {
        this.sides = sides;
        this.claim = claim;
        this.activity = activity;
        this.database = claim.side() == Side.SOURCE ? sides.source() : sides.target();
        this.guards = new Guards(database);
        this.sessions = new Sessions(database);
    }

    /** Puts the triggers in place, while the application still writes. A target that is closed whole needs none. */
    void prepare() {
        if (claim.side() == Side.SOURCE) {
            guards.installForDdl();
        }
        if (!claim.isForDatabase()) {
            guardSelection();
        } else if (claim.side() == Side.SOURCE) {
            guards.install(claim, List.of());
        }
    }

    void raise() {
        new Fence(database).raise(claim);
    }

    /** Returns once nothing that the raised claim closes can change any more. */
    void awaitWriters() {
        if (claim.isForDatabase()) {
            endAllWriters();
        } else {
            awaitNone("waiting for the transactions of ", () -> sessions.writersUnder(claim));
        }
    }

    /**
     * Closes the tables that DDL has brought into the selection since {@link #prepare}, or has taken a trigger from.
     * Returns whether there were any, which may then have taken writes until now.
     */
    boolean closeLateTables() {
        if (claim.isForDatabase() || !guardSelection()) {
            return false;
        }
        awaitWriters();
        return true;
    }

    private void endAllWriters() {
        List<String> open = sessions.transactions();
        sessions.endAll();
        awaitNone("waiting for the transactions of ", () -> sessions.stillIn(open));
        List<String> prepared = database.texts("SELECT transaction::text" + PREPARED);
        awaitNone(
                "waiting for the prepared transactions ",
                () -> database.texts(
                        "SELECT quote_literal(gid)" + PREPARED + " AND transaction::text = ANY (?)", prepared));
        // Only now can no transaction bring a table that we have not seen.
        awaitNone("waiting for a lock on ", () -> {
            List<TableName> unguarded = guards.install(claim, List.of()).remaining();
            sessions.endWritersOf(unguarded);
            return unguarded;
        });
    }

    /** Returns whether a table lacked a trigger. */
    private boolean guardSelection() {
        Guards.Attempt first = guards.install(claim, selection());
        for (Guards.Attempt last = first; !last.remaining().isEmpty(); last = guards.install(claim, selection())) {
            awaitLockHolders(last.remaining());
        }
        return first.wasNeeded();
    }

    /** Each try makes the tables' other writers queue for a moment, so the next comes only when it can succeed. */
    private void awaitLockHolders(List<TableName> tables) {
        List<String> open = sessions.writersOf(tables);
        List<String> prepared = sessions.preparedWritersOf(tables);
        long nextReport = System.nanoTime();
        while (true) {
            Waits.sleep(LOCK_POLL_MILLIS);
            List<String> holders = new ArrayList<>(sessions.stillIn(open));
            holders.addAll(database.texts(
                    "SELECT 'prepared transaction ' || quote_literal(gid)" + PREPARED
                            + " AND transaction::text = ANY (?)",
                    prepared));
            String waiting = "waiting for a lock on " + Lists.some(tables);
            if (holders.isEmpty()) {
                activity.accept(waiting);
                return;
            }
            waiting += ", which is held by " + Lists.some(holders);
            activity.accept(waiting);
            if (System.nanoTime() - nextReport >= 0) {
                LOG.info("{}: {}", database.side(), waiting);
                nextReport += BETWEEN_REPORTS.toNanos();
            }
        }
    }

    private List<SelectedTable> selection() {
        List<StoredTable> tables = sides.tables().all();
        if (claim.side() == Side.TARGET) {
            return database
                    .numbers(
                            "SELECT coalesce(relid, root)::oid FROM unnest(?::text[]) name CROSS JOIN to_regclass(name) root LEFT JOIN pg_partition_tree(root) ON isleaf WHERE root IS NOT NULL",
                            tables.stream().map(table -> table.name().sql()).toList())
                    .stream()
                    .map(SelectedTable::whole)
                    .toList();
        }
        Publication publication = new Publication(database, sides.subscription());
        Stream<SelectedTable> withRows = tables.stream().map(table -> {
            String filter = table.layout().filter().condition();
            return new SelectedTable(
                    table.oid(),
                    filter,
                    () -> publication.condition(table.membership()).orElse(filter));
        });
        return Stream.concat(withRows, emptyParents()).toList();
    }

    /** The source's partitioned tables that have no partitions yet. A filter's triggers go on the root, which passes them on. */
    private Stream<SelectedTable> emptyParents() {
        Set<Long> parents = new MemberStore(sides.target(), sides.id()).addedParents();
        if (parents.isEmpty()) {
            return Stream.empty();
        }
        Relations relations = new Relations(database);
        Map<Long, Filter> filters = new FilterStore(sides.target(), sides.id()).all();
        return parents.stream()
                .flatMap(oid -> relations.find(oid).stream())
                .filter(relations::lacksLeaves)
                .flatMap(parent -> {
                    String filter = Filter.among(filters, relations, parent).condition();
                    return filter.isEmpty() || !parent.partition()
                            ? Stream.of(new SelectedTable(parent.oid(), filter, () -> filter))
                            : Stream.empty();
                });
    }

    private void awaitNone(String what, Supplier<List<?>> remaining) {
        for (List<?> some = remaining.get(); !some.isEmpty(); some = remaining.get()) {
            activity.accept(what + Lists.some(some));
            Waits.sleep(POLL_MILLIS);
        }
    }
}
