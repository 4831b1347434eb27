package org.pgtandem.internal.target.write;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.source.decode.RowChange;

/** Collects the changes of the open target transaction into batches. It is for one thread, and never uses a connection. */
public final class BatchBuilder {
    /** Takes the batches and truncations, and must write them in the order given. */
    public interface Output {
        void write(WriteBatch batch);

        void truncate(TruncateCommand truncation);
    }

    /** Inserts gain nothing from waiting for more but fewer round trips, and the garbage collector has to copy them. */
    private static final long MOST_INSERT_WEIGHT = 3 << 20;

    private final Output output;
    private final long mostWeight;
    private Map<TableWriter, List<RowChange>> waiting = new LinkedHashMap<>();
    private long weight;
    private boolean onlyInserts = true;
    private boolean binary;
    private boolean expendable;
    private boolean hurriesInserts = true;

    /** @param mostWeight the heap that waiting changes may hold; more are written at once, without a commit */
    public BatchBuilder(Output output, long mostWeight) {
        this.output = output;
        this.mostWeight = mostWeight;
    }

    public void add(TableWriter table, RowChange change) {
        // A trigger that fires for replicas can look at any table, so it must find all that came before it.
        boolean observed = table.table().firesForReplicas();
        // A table has a writer for each form of values, and changes that go to one must not overtake the other's.
        if (observed || table.isBinary() != binary) {
            flush();
            binary = table.isBinary();
        }
        waiting.computeIfAbsent(table, unused -> new ArrayList<>()).add(change);
        weight += change.weight();
        onlyInserts &= change.isInsert();
        if (observed || weight >= (onlyInserts && (hurriesInserts || expendable) ? MOST_INSERT_WEIGHT : mostWeight)) {
            flush();
        }
    }

    public long weight() {
        return weight;
    }

    /** The commit and the place are those that a {@link RowChange} would have. */
    public void truncate(List<TableWriter> writers, Lsn commit, long place) {
        flush();
        output.truncate(new TruncateCommand(writers, commit, place));
    }

    /** See {@link WriteBatch#expendable}. */
    public void setExpendable(boolean expendable) {
        this.expendable = expendable;
    }

    /** Says whether a run of inserts is written in small batches. */
    public void setHurriesInserts(boolean hurriesInserts) {
        this.hurriesInserts = hurriesInserts;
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
