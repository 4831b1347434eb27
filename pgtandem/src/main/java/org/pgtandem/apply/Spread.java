package org.pgtandem.apply;

import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.pgtandem.batch.Batch;
import org.pgtandem.batch.Divisible;
import org.pgtandem.batch.Parcel;
import org.pgtandem.batch.ParcelWriter;
import org.pgtandem.batch.TableCode;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Lazy;
import org.pgtandem.connect.Pipeline;
import org.pgtandem.connect.Scope;
import org.pgtandem.model.RunOptions;
import org.pgtandem.state.Context;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.ShareStore;

/**
 * The connections of {@code --apply-jobs}, over which a batch of whole transactions is spread.
 *
 * <p>The lane's thread leads, and each connection has a lane of its own. All write their portions and record them as
 * shares, and none commits. If any meets a conflict or waits for a lock, as it may for another's, all roll back and the
 * batch goes the ordinary way. Otherwise the leader checks its epoch, has them commit, and then commits the position. A
 * session that starts in between finds the shares that have committed, and leaves their changes out.
 * Any thread may hold spreading off.
 */
public final class Spread {
    /** Fewer are written before other threads would have woken. */
    private static final int FEWEST_CHANGES = 500;

    private record Job(Lane lane, Supplier<ParcelWriter> writer) {}

    private final Context context;
    private final ShareStore store;
    private final ShareStore.Ahead ahead;
    private final List<Job> jobs;
    private final AtomicInteger holds = new AtomicInteger();

    /** @param ahead what an earlier session has left */
    public Spread(Context context, String id, int jobs, ShareStore.Ahead ahead, Supplier<Database> connect) {
        this.context = context;
        this.store = new ShareStore(id);
        this.ahead = ahead;
        this.jobs = Stream.generate(() -> new Job(new Lane(), new Lazy<>(() -> writerOn(connect.get(), id))))
                .limit(jobs > 1 ? jobs : 0)
                .toList();
    }

    void start(Scope scope) {
        jobs.forEach(job -> scope.spawn("share", job.lane()::run));
    }

    boolean isOn() {
        return !jobs.isEmpty();
    }

    ShareStore.Ahead ahead() {
        return ahead;
    }

    /** No batch that is begun while the work runs is spread. */
    void holdOffDuring(Runnable work) {
        holds.incrementAndGet();
        try {
            work.run();
        } finally {
            holds.decrementAndGet();
        }
    }

    /** @param start the position before it. An unfinished batch is finished first, so that shares never overlap */
    boolean isWorthIt(Parcel parcel, Lsn start) {
        return isOn()
                && holds.get() == 0
                && !parcel.expendable()
                && !ahead.end().isAfter(start)
                && parcel.size() >= FEWEST_CHANGES;
    }

    /** Empty if it all falls to one connection. */
    List<Portions.Portion> deal(Database target, Parcel parcel) {
        List<Portions.Portion> portions = Portions.of(
                parcel, jobs.size(), Divisible.among(target, parcel.tables().keySet()));
        return portions.size() > 1 ? portions : List.of();
    }

    /** Returns whether all are written. If not, nothing is. */
    boolean write(List<Portions.Portion> portions, Lsn end) {
        AtomicBoolean clean = new AtomicBoolean(true);
        onEach(portions, (writer, portion) -> {
            writer.begin();
            store.record(writer.pipeline(), portion.shares(), end);
            if (!writer.writeCleanly(portion.parcel())) {
                clean.set(false);
                writer.rollBack();
            }
        });
        if (!clean.get()) {
            onEach(portions, (writer, portion) -> writer.rollBack());
        }
        return clean.get();
    }

    /** @param leader has stored the position, and will commit it next */
    void commit(List<Portions.Portion> portions, Pipeline leader, Lsn end) {
        onEach(portions, (writer, portion) -> {
            context.reached(FaultPoint.SHARE_WRITTEN);
            writer.pipeline().add(TableCode.CODES_PATH);
            writer.pipeline().add("COMMIT");
            writer.pipeline().send();
        });
        store.forgetUpTo(leader, end);
    }

    private void onEach(List<Portions.Portion> portions, BiConsumer<ParcelWriter, Portions.Portion> work) {
        for (int index = 0; index < portions.size(); index++) {
            Job job = jobs.get(index);
            Portions.Portion portion = portions.get(index);
            job.lane().execute(() -> work.accept(job.writer().get(), portion));
        }
        jobs.forEach(job -> job.lane().drain());
    }

    /** The position's commit comes later in the WAL, so it is on disk only if the shares are. */
    private static ParcelWriter writerOn(Database target, String id) {
        Batch.prepare(target, id).configure("SET lock_timeout = '500ms'; SET synchronous_commit = off");
        return new ParcelWriter(target, id, RunOptions.OnConflict.STOP);
    }
}
