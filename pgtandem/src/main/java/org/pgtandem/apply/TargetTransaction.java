package org.pgtandem.apply;

import java.time.Instant;
import org.pgtandem.batch.Batch;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.Database;
import org.pgtandem.state.Context;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.KeptStore;
import org.pgtandem.state.PositionStore;

/** The applier's open transaction on the target. It begins with its first change, and ends by storing a position. */
final class TargetTransaction {
    private static final long BATCH_WEIGHT = Long.getLong("weight", 32) << 20;

    private final Context context;
    private final Database target;
    private final PositionStore positions;
    private final long epoch;
    private final Batch batch;
    private final Keeper keeper;
    private boolean open;
    private long openedAt;

    TargetTransaction(Context context, Database target, String id, long epoch) {
        this.context = context;
        this.target = target;
        this.positions = new PositionStore(target, id);
        this.epoch = epoch;
        this.batch = new Batch(target, BATCH_WEIGHT);
        this.keeper = new Keeper(new KeptStore(target, id));
    }

    Batch batch() {
        begin();
        return batch;
    }

    Keeper keeper() {
        begin();
        return keeper;
    }

    void forgetKept(long oid) {
        keeper.forget(oid);
    }

    boolean isOpen() {
        return open;
    }

    long ageMillis() {
        return open ? (System.nanoTime() - openedAt) / 1_000_000 : 0;
    }

    /** Makes the changes and the position durable together. */
    void commit(Lsn position, Instant sourceTime) {
        batch.flush();
        keeper.flush();
        positions.store(epoch, position, sourceTime, batch.takeMissingDeletes());
        if (open) {
            context.reached(FaultPoint.BATCH_WRITTEN);
            target.execute("COMMIT");
            open = false;
            context.reached(FaultPoint.BATCH_COMMITTED);
        }
    }

    private void begin() {
        if (!open) {
            Batch.begin(target);
            open = true;
            openedAt = System.nanoTime();
        }
    }
}
