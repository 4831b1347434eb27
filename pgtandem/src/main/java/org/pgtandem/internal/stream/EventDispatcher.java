package org.pgtandem.internal.stream;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.LastCommit;
import org.pgtandem.internal.source.decode.ChangeHandler;
import org.pgtandem.internal.source.decode.EmittedMessage;
import org.pgtandem.internal.source.decode.RelationMessage;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Truncate;
import org.pgtandem.output.LogicalMessage;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Truncation;

/**
 * Delivers the stream's transactions to the plugin. One instance serves across reconnections. After a connection is
 * lost, the source resends everything that was not confirmed, in the same order, and this class skips what the plugin
 * has received already.
 */
final class EventDispatcher implements ChangeHandler {
    /** Callbacks through which the caller does its own work between transactions. */
    interface Gaps {
        /** Called when everything that commits before this position has been delivered. */
        void before(Lsn next);

        /** Called after a commit has advanced the position. */
        void after();

        /** Called before each DDL event is delivered. */
        void schemaChanged();
    }

    private final PluginInvoker invoker;
    private final TableHistory book;
    private final TableDescriber tableDescriber;
    private final SchemaChanges schemaChanges;
    private final Gaps gaps;
    private Lsn position;
    private LastCommit lastCommit;
    private Events.@Nullable Begun open;
    private boolean announced;
    private boolean repeated;
    private long callsHandled;
    private long callsSeen;

    EventDispatcher(
            PluginInvoker invoker,
            TableHistory book,
            TableDescriber tableDescriber,
            SchemaChanges schemaChanges,
            Gaps gaps,
            PluginInvoker.Place start) {
        this.invoker = invoker;
        this.book = book;
        this.tableDescriber = tableDescriber;
        this.schemaChanges = schemaChanges;
        this.gaps = gaps;
        this.position = start.position();
        this.lastCommit = start.lastCommit();
    }

    /** Returns the position before which every committed transaction has been delivered. */
    Lsn position() {
        return position;
    }

    /**
     * Returns the position, with the last transaction that has begun. That transaction may be only partly delivered.
     */
    PluginInvoker.Place place() {
        return new PluginInvoker.Place(position, lastCommit);
    }

    /** Moves the position to that of a snapshot which has just been delivered. */
    void moveTo(Lsn next) {
        position = next;
    }

    boolean isBetweenTransactions() {
        return open == null;
    }

    @Override
    public void begin(int xid, Lsn commit, Instant time) {
        repeated = position.isAfter(commit);
        callsSeen = 0;
        if (!repeated && open == null) {
            gaps.before(commit);
            open = new Events.Begun(Integer.toUnsignedLong(xid), Events.position(commit), time, false);
            lastCommit = LastCommit.of(commit, commit.next(), time);
            announced = false;
            callsHandled = 0;
        }
    }

    @Override
    public void beginEarly(int xid) {
        throw new IllegalStateException("a stream that is read for output has only committed transactions");
    }

    @Override
    public void withdraw() {
        throw new IllegalStateException("nothing was begun early");
    }

    @Override
    public void type(long oid, TableName name) {
        tableDescriber.types().noteName(oid, name);
    }

    @Override
    public void row(RelationMessage relation, RowChange change) {
        if (!isFresh()) {
            return;
        }
        Transaction transaction = requireNonNull(open);
        if (relation.isDdlLog()) {
            sendAll(schemaChanges.row(transaction, change));
        } else if (!book.awaitsFirstSnapshot(relation.oid())) {
            send(tableDescriber.of(relation).changed(transaction, change, book.needsSnapshot(relation.oid())));
            invoker.counters().addChanges(1);
        }
    }

    @Override
    public void truncate(Truncate truncate) {
        if (!isFresh()) {
            return;
        }
        List<TableDefinition> tables = truncate.tables().stream()
                .filter(table -> !table.isDdlLog() && !book.awaitsFirstSnapshot(table.oid()))
                .<TableDefinition>map(tableDescriber::of)
                .toList();
        if (!tables.isEmpty()) {
            Truncation event = new Events.Truncated(
                    requireNonNull(open),
                    Events.position(truncate.place()),
                    tables,
                    truncate.cascades(),
                    truncate.restartsIdentity());
            send(plugin -> plugin.truncate(event));
        }
    }

    @Override
    public void message(EmittedMessage message) {
        if (message.transactional() ? !isFresh() : !message.place().isAfter(position)) {
            return;
        }

        LogicalMessage event = new Events.Said(
                Optional.<Transaction>ofNullable(open).filter(unused -> message.transactional()),
                Events.position(message.place()),
                message.prefix(),
                message.content());
        if (message.transactional()) {
            send(plugin -> plugin.message(event));
        } else {
            gaps.before(message.place());
            invoker.send(plugin -> plugin.message(event));
            position = message.place();
        }
    }

    @Override
    public void commit(Lsn end, Instant time) {
        if (repeated) {
            return;
        }
        Transaction transaction = requireNonNull(open);
        sendAll(schemaChanges.finish(transaction));
        if (announced) {
            invoker.send(new Events.Committed(transaction, Events.position(end), false, false));
        }
        open = null;
        position = end;
        gaps.after();
    }

    @Override
    public void advance(Lsn next, Instant time) {
        if (open == null && next.isAfter(position)) {
            gaps.before(next);
            position = next;
        }
    }

    /** Counts a call within the open transaction. Returns false if the same call was handled before a reconnection. */
    private boolean isFresh() {
        if (repeated || ++callsSeen <= callsHandled) {
            return false;
        }
        callsHandled = callsSeen;
        return true;
    }

    private void sendAll(List<SchemaChange> events) {
        for (SchemaChange event : events) {
            gaps.schemaChanged();
            send(plugin -> plugin.ddl(event));
        }
    }

    /**
     * Sends an event, preceded by the transaction's begin if it is the first. So the plugin never sees an empty
     * transaction.
     */
    private void send(PluginInvoker.Call event) {
        if (!announced) {
            announced = true;
            invoker.send(requireNonNull(open));
        }
        invoker.send(event);
    }
}
