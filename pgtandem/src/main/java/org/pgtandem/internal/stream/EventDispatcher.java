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
    interface Listener {
        /** Called when everything that commits before this position has been delivered. */
        void deliveredUpTo(Lsn next);

        /** Called after a commit has advanced the position. */
        void afterCommit();

        /** Called before each DDL event is delivered. */
        void schemaChanged();
    }

    private final PluginInvoker invoker;
    private final TableHistory history;
    private final TableDescriber tableDescriber;
    private final SchemaChanges schemaChanges;
    private final Listener listener;
    private Lsn position;
    private LastCommit lastCommit;
    private Events.@Nullable BeginEvent openTransaction;
    private Lsn openCommit = Lsn.ZERO;
    private boolean beginSent;
    private boolean alreadyDelivered;
    private long callsHandled;
    private long callsSeen;

    EventDispatcher(
            PluginInvoker invoker,
            TableHistory history,
            TableDescriber tableDescriber,
            SchemaChanges schemaChanges,
            Listener listener,
            PluginInvoker.ResumePoint start) {
        this.invoker = invoker;
        this.history = history;
        this.tableDescriber = tableDescriber;
        this.schemaChanges = schemaChanges;
        this.listener = listener;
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
    PluginInvoker.ResumePoint resumePoint() {
        return new PluginInvoker.ResumePoint(position, lastCommit);
    }

    /** Moves the position to that of a snapshot which has just been delivered. */
    void moveTo(Lsn next) {
        position = next;
    }

    boolean isBetweenTransactions() {
        return openTransaction == null;
    }

    @Override
    public void begin(int xid, Lsn commit, Instant time) {
        alreadyDelivered = position.isAfter(commit);
        callsSeen = 0;
        if (!alreadyDelivered && openTransaction == null) {
            listener.deliveredUpTo(commit);
            openTransaction = new Events.BeginEvent(Integer.toUnsignedLong(xid), Events.position(commit), time, false);
            lastCommit = LastCommit.of(commit, commit.next(), time);
            openCommit = commit;
            beginSent = false;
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
        tableDescriber.types().recordName(oid, name);
    }

    @Override
    public void row(RelationMessage relation, RowChange change) {
        if (!countCallIfNew()) {
            return;
        }
        Transaction transaction = requireNonNull(openTransaction);
        if (relation.isDdlLog()) {
            sendAll(schemaChanges.row(transaction, change));
        } else if (!history.awaitsFirstSnapshot(relation.oid())) {
            // Describing a table can make it need a snapshot.
            DescribedTable table = describe(relation);
            send(table.changeEvent(transaction, change, history.needsSnapshot(relation.oid())));
            invoker.counters().addChanges(1);
        }
    }

    @Override
    public void truncate(Truncate truncate) {
        if (!countCallIfNew()) {
            return;
        }
        List<TableDefinition> tables = truncate.tables().stream()
                .filter(table -> !table.isDdlLog() && !history.awaitsFirstSnapshot(table.oid()))
                .<TableDefinition>map(this::describe)
                .toList();
        if (!tables.isEmpty()) {
            Truncation event = new Events.TruncateEvent(
                    requireNonNull(openTransaction),
                    Events.position(truncate.lsn()),
                    tables,
                    truncate.cascades(),
                    truncate.restartsIdentity());
            send(plugin -> plugin.truncate(event));
        }
    }

    @Override
    public void message(EmittedMessage message) {
        if (message.transactional() ? !countCallIfNew() : !message.lsn().isAfter(position)) {
            return;
        }

        LogicalMessage event = new Events.MessageEvent(
                Optional.<Transaction>ofNullable(openTransaction).filter(unused -> message.transactional()),
                Events.position(message.lsn()),
                message.prefix(),
                message.content());
        if (message.transactional()) {
            send(plugin -> plugin.message(event));
        } else {
            listener.deliveredUpTo(message.lsn());
            invoker.send(plugin -> plugin.message(event));
            position = message.lsn();
        }
    }

    @Override
    public void commit(Lsn end, Instant time) {
        if (alreadyDelivered) {
            return;
        }
        Transaction transaction = requireNonNull(openTransaction);
        sendAll(schemaChanges.finish(transaction));
        if (beginSent) {
            invoker.send(new Events.CommitEvent(transaction, Events.position(end), false, false));
        }
        openTransaction = null;
        position = end;
        listener.afterCommit();
    }

    @Override
    public void advance(Lsn next, Instant time) {
        if (openTransaction == null && next.isAfter(position)) {
            listener.deliveredUpTo(next);
            position = next;
        }
    }

    /** Counts a call within the open transaction. Returns false if the same call was handled before a reconnection. */
    private boolean countCallIfNew() {
        if (alreadyDelivered || ++callsSeen <= callsHandled) {
            return false;
        }
        callsHandled = callsSeen;
        return true;
    }

    private DescribedTable describe(RelationMessage relation) {
        return tableDescriber.describe(relation, openCommit);
    }

    private void sendAll(List<SchemaChange> events) {
        for (SchemaChange event : events) {
            listener.schemaChanged();
            send(plugin -> plugin.ddl(event));
        }
    }

    /**
     * Sends an event, preceded by the transaction's begin if it is the first. So the plugin never sees an empty
     * transaction.
     */
    private void send(PluginInvoker.Call event) {
        if (!beginSent) {
            beginSent = true;
            invoker.send(requireNonNull(openTransaction));
        }
        invoker.send(event);
    }
}
