package org.pgtandem.apply;

import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.IntPredicate;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import org.pgtandem.batch.Batch;
import org.pgtandem.batch.ParcelWriter;
import org.pgtandem.batch.Rejection;
import org.pgtandem.batch.TableWriter;
import org.pgtandem.batch.Tally;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.catalog.Snapshot;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Lazy;
import org.pgtandem.decode.Frames;
import org.pgtandem.decode.RelationMessage;
import org.pgtandem.decode.RowChange;
import org.pgtandem.model.RunOptions;
import org.pgtandem.state.ConflictStore;
import org.pgtandem.state.KeptStore;
import org.pgtandem.state.PositionStore;
import org.pgtandem.state.StoredTable;

/** Reads back what was put aside for a table. */
public final class KeptChanges {
    /** What all tables that are catching up may hold between them. */
    private static final long WEIGHT_OF_ALL = 24 << 20;

    private final Database target;
    private final String id;
    private final KeptStore store;

    public KeptChanges(Database target, String id) {
        this.target = target;
        this.id = id;
        this.store = new KeptStore(target, id);
    }

    /**
     * Applies the blocks up to a number, less the transactions that the table's copy holds already. Call inside a
     * transaction.
     * @return the blocks' size
     */
    public long apply(StoredTable table, Snapshot copiedAsOf, long last, int jobs, RunOptions.OnConflict onConflict) {
        ParcelWriter writer = new ParcelWriter(target, id, onConflict);
        Batch batch = new Batch(writer, WEIGHT_OF_ALL / jobs, Runnable::run);
        try {
            long bytes = write(table, copiedAsOf, last, batch, writer.tally());
            writer.tally()
                    .save(
                            writer::connection,
                            id,
                            () -> new PositionStore(target, id).read().lsn());
            writer.pipeline().send();
            return bytes;
        } catch (Rejection rejection) {
            target.execute("ROLLBACK");
            rejection.count(target, id);
            throw rejection.tableToCopy().isPresent()
                    ? new StaleCopy(table.name())
                    : rejection.clash().blocked(rejection.clash().place(), List.of());
        }
    }

    private long write(StoredTable table, Snapshot copiedAsOf, long last, Batch batch, Tally tally) {
        Supplier<TableWriter> writer = new Lazy<>(() -> TableWriter.open(target, table.layout()));
        Set<Long> skipped = new ConflictStore(target, id).keptSkips(table.oid(), copiedAsOf);
        if (!skipped.isEmpty()) {
            tally.doubt(table.oid());
        }
        long bytes = read(
                table,
                last,
                xid -> !copiedAsOf.sees(xid) && (skipped.isEmpty() || !skipped.contains(Integer.toUnsignedLong(xid))),
                change -> {
                    if (table.layout().filtersRows() && change.isIncomplete()) {
                        throw new StaleCopy(table.name());
                    }
                    batch.add(writer.get(), change);
                },
                xid -> batch.truncate(List.of(writer.get()), Lsn.ZERO, xid));
        batch.flush();
        return bytes;
    }

    /** Passes on every row change that a snapshot sees. A TRUNCATE among them makes what was copied before stale. */
    public void forEachSeenBy(Snapshot snapshot, StoredTable table, Consumer<RowChange> consumer) {
        read(table, store.last(List.of(table.oid())), snapshot::sees, consumer, xid -> {
            throw new StaleCopy(table.name());
        });
    }

    /** Binary values are asked for only while all tables are ready, so they are kept only if a copy begins meanwhile. */
    private static RowChange asText(StoredTable table, RowChange change) {
        if (change.isBinary()) {
            throw new StaleCopy(table.name());
        }
        return change;
    }

    private long read(
            StoredTable table, long last, IntPredicate wanted, Consumer<RowChange> onRow, LongConsumer onTruncate) {
        AtomicBoolean fits = new AtomicBoolean();
        return store.read(
                table.oid(),
                last,
                block -> Frames.read(block, (xid, message) -> {
                    if (message.type() == RelationMessage.TYPE) {
                        fits.set(RelationMessage.read(message).fits(table.layout()));
                    } else if (!wanted.test(xid)) {
                        return;
                    } else if (message.type() == Keeper.TRUNCATE) {
                        onTruncate.accept(Integer.toUnsignedLong(xid));
                    } else if (fits.get()) {
                        onRow.accept(asText(table, RowChange.read(message, Lsn.ZERO, Integer.toUnsignedLong(xid))));
                    } else {
                        throw new StaleCopy(table.name());
                    }
                }));
    }
}
