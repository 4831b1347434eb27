package org.pgtandem.internal.subscription.apply;

import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.IntPredicate;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.source.decode.Frames;
import org.pgtandem.internal.source.decode.RelationMessage;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.target.store.BufferStore;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.write.BatchBuilder;
import org.pgtandem.internal.target.write.BatchRejectedException;
import org.pgtandem.internal.target.write.BatchWriter;
import org.pgtandem.internal.target.write.ConflictCounts;
import org.pgtandem.internal.target.write.TableWriter;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.model.RunOptions;

/** Reads and applies the changes that were buffered while a table was being copied. */
public final class BufferedChanges {
    /** The total weight of the batches that all tables that are catching up may hold in memory at once. */
    private static final long MAX_TOTAL_WEIGHT = 24 << 20;

    private final PgConnection target;
    private final String id;
    private final SubscriptionState state;
    private final BufferStore store;

    public BufferedChanges(PgConnection target, String id) {
        this.target = target;
        this.id = id;
        this.state = new SubscriptionState(target, id);
        this.store = state.bufferedChanges();
    }

    /**
     * Applies the buffered blocks up to {@code lastBlock}, except for the transactions that the table's copy already
     * contains. Call this inside a transaction.
     *
     * @return the size of the blocks in bytes
     */
    public long apply(
            StoredTable table, Snapshot copiedAsOf, long lastBlock, int jobs, RunOptions.OnConflict onConflict) {
        BatchWriter writer = new BatchWriter(target, id, onConflict);
        BatchBuilder batch = new BatchBuilder(writer, MAX_TOTAL_WEIGHT / jobs);
        try {
            long bytes = write(table, copiedAsOf, lastBlock, batch, writer.conflictCounts());
            ConflictRecorder.recordResolved(
                    writer, state, () -> state.position().read().lsn());
            writer.pipeline().send();
            return bytes;
        } catch (BatchRejectedException rejection) {
            target.execute("ROLLBACK");
            ConflictRecorder.recordRejected(rejection.conflict(), state);
            throw rejection.tableToCopy().isPresent()
                    ? new StaleCopyException(table.name())
                    : rejection.conflict().blockedInBuffer(table.oid());
        }
    }

    private long write(
            StoredTable table, Snapshot copiedAsOf, long lastBlock, BatchBuilder batch, ConflictCounts conflictCounts) {
        Supplier<TableWriter> writer = new Lazy<>(() -> TableWriter.open(target, table.mapping()));
        Set<Long> skipped = state.conflicts().skippedBufferedXids(table.oid(), copiedAsOf);
        if (!skipped.isEmpty()) {
            conflictCounts.markPossiblyDiverged(table.oid());
        }
        long bytes = read(
                table,
                lastBlock,
                xid -> !copiedAsOf.isVisible(xid)
                        && (skipped.isEmpty() || !skipped.contains(Integer.toUnsignedLong(xid))),
                change -> {
                    if (table.mapping().filtersRows() && change.isInsertMissingToast()) {
                        throw new StaleCopyException(table.name());
                    }
                    batch.add(writer.get(), change);
                },
                xid -> batch.truncate(List.of(writer.get()), Lsn.ZERO, xid));
        batch.flush();
        return bytes;
    }

    /**
     * Passes each buffered row change that a snapshot sees to the consumer.
     *
     * @throws StaleCopyException if the snapshot sees a TRUNCATE, which invalidates the rows that were copied earlier
     */
    public void forEachSeenBy(Snapshot snapshot, StoredTable table, Consumer<RowChange> consumer) {
        read(table, store.lastBlockNumber(List.of(table.oid())), snapshot::isVisible, consumer, xid -> {
            throw new StaleCopyException(table.name());
        });
    }

    /**
     * Rejects a change in binary format, which restarts the copy. The stream uses that format only if all tables were
     * ready when the reader started, so such a change is buffered only if a copy has begun since.
     */
    private static RowChange requireText(StoredTable table, RowChange change) {
        if (change.isBinary()) {
            throw new StaleCopyException(table.name());
        }
        return change;
    }

    private long read(
            StoredTable table,
            long lastBlock,
            IntPredicate wanted,
            Consumer<RowChange> onRow,
            LongConsumer onTruncate) {
        AtomicBoolean matchesLayout = new AtomicBoolean();
        return store.read(
                table.oid(),
                lastBlock,
                block -> Frames.read(block, (xid, message) -> {
                    if (message.type() == RelationMessage.TYPE) {
                        matchesLayout.set(RelationMessage.read(message).matches(table.layout()));
                    } else if (!wanted.test(xid)) {
                        return;
                    } else if (message.type() == ChangeBuffer.TRUNCATE) {
                        onTruncate.accept(Integer.toUnsignedLong(xid));
                    } else if (matchesLayout.get()) {
                        onRow.accept(
                                requireText(table, RowChange.read(message, Lsn.ZERO, Integer.toUnsignedLong(xid))));
                    } else {
                        throw new StaleCopyException(table.name());
                    }
                }));
    }
}
