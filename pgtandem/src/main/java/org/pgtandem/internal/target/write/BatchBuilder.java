package org.pgtandem.internal.target.write;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.source.decode.RowChange;

/** Collects the changes of the open target transaction into batches. It is for one thread, and never uses a connection. */
public final class BatchBuilder {
    /** Receives the batches and truncations, and must write them in the order given. */
    public interface Output {
        void write(WriteBatch batch);

        void truncate(TruncateCommand truncation);
    }

    /**
     * The size limit for a batch of only inserts. Inserts cannot be merged, so a larger batch would save only round
     * trips, and the garbage collector would have to copy the waiting rows.
     */
    private static final long MAX_INSERT_WEIGHT = 3 << 20;

    private final Output output;
    private final long maxWeight;
    private Map<TableWriter, List<RowChange>> waiting = new LinkedHashMap<>();
    private long weight;
    private boolean onlyInserts = true;
    private boolean binary;
    private boolean expendable;
    private boolean flushesInsertsEarly = true;

    /**
     * Creates a builder.
     *
     * @param maxWeight the bytes of heap that waiting changes may use. At that limit they are written, without a
     *     commit
     */
    public BatchBuilder(Output output, long maxWeight) {
        this.output = output;
        this.maxWeight = maxWeight;
    }

    public void add(TableWriter table, RowChange change) {
        // A trigger that fires for replicas can read any table, so all earlier changes must be written before it fires.
        boolean firesTriggers = table.table().firesForReplicas();
        // A table has one writer for text values and one for binary values. Flushing keeps the changes of the two in
        // order.
        if (firesTriggers || table.isBinary() != binary) {
            flush();
            binary = table.isBinary();
        }
        waiting.computeIfAbsent(table, unused -> new ArrayList<>()).add(change);
        weight += change.weight();
        onlyInserts &= change.isInsert();
        if (firesTriggers
                || weight >= (onlyInserts && (flushesInsertsEarly || expendable) ? MAX_INSERT_WEIGHT : maxWeight)) {
            flush();
        }
    }

    public long weight() {
        return weight;
    }

    /**
     * Writes the waiting changes and then a TRUNCATE. The commit LSN and the change's LSN are as in a
     * {@link RowChange}.
     */
    public void truncate(List<TableWriter> writers, Lsn commit, long lsnOrXid) {
        flush();
        output.truncate(new TruncateCommand(writers, commit, lsnOrXid));
    }

    /** Sets {@link WriteBatch#expendable} for the batches that follow. */
    public void setExpendable(boolean expendable) {
        this.expendable = expendable;
    }

    /** Sets whether consecutive inserts are written in small batches. */
    public void setFlushesInsertsEarly(boolean flushesInsertsEarly) {
        this.flushesInsertsEarly = flushesInsertsEarly;
    }

    public void flush() {
        if (!waiting.isEmpty()) {
            output.write(take());
        }
    }

    /** Returns the waiting changes as a batch that the caller writes itself, and begins a new one. */
    public WriteBatch take() {
        WriteBatch batch = new WriteBatch(waiting, onlyInserts, expendable);
        waiting = new LinkedHashMap<>();
        weight = 0;
        onlyInserts = true;
        return batch;
    }
}
