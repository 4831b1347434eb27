package org.pgtandem.internal.subscription.apply;

import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.target.store.CommittedPartStore;
import org.pgtandem.internal.target.write.BatchBuilder;
import org.pgtandem.internal.target.write.BatchWriter;
import org.pgtandem.internal.target.write.KeyOrderIndependence;
import org.pgtandem.internal.target.write.TableOwnerSandbox;
import org.pgtandem.internal.target.write.WriteBatch;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.model.RunOptions;

/**
 * The connections of {@code --apply-jobs}, over which a batch of whole transactions is spread.
 *
 * <p>The lane's thread leads, and each connection has a lane of its own. All write their portions and record them as
 * shares, and none commits. If any meets a conflict or waits for a lock, as it may for another's, all roll back and the
 * batch goes the ordinary way. Otherwise the leader checks its epoch, has them commit, and then commits the position. A
 * session that starts in between finds the shares that have committed, and leaves their changes out.
 * Any thread may hold spreading off.
 */
public final class ParallelApply {
    /** Fewer are written before other threads would have woken. */
    private static final int FEWEST_CHANGES = 500;

    private record Job(WriterThread writerThread, Supplier<BatchWriter> writer) {}

    private final CommandContext context;
    private final String id;
    private final CommittedPartStore.Ahead ahead;
    private final List<Job> jobs;
    private final AtomicInteger holds = new AtomicInteger();

    /** @param ahead what an earlier session has left */
    public ParallelApply(
            CommandContext context,
            String id,
            int jobs,
            CommittedPartStore.Ahead ahead,
            Supplier<PgConnection> connect) {
        this.context = context;
        this.id = id;
        this.ahead = ahead;
        this.jobs = Stream.generate(() -> new Job(new WriterThread(), new Lazy<>(() -> writerOn(connect.get(), id))))
                .limit(jobs > 1 ? jobs : 0)
                .toList();
    }

    void start(Scope scope) {
        jobs.forEach(job -> scope.spawn("share", job.writerThread()::run));
    }

    boolean isOn() {
        return !jobs.isEmpty();
    }

    CommittedPartStore.Ahead ahead() {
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
    boolean isWorthIt(WriteBatch batch, Lsn start) {
        return isOn()
                && holds.get() == 0
                && !batch.expendable()
                && !ahead.end().isAfter(start)
                && batch.size() >= FEWEST_CHANGES;
    }

    /** Empty if it all falls to one connection. */
    List<Partitioner.Portion> deal(PgConnection target, WriteBatch batch) {
        List<Partitioner.Portion> portions = Partitioner.of(
                batch,
                jobs.size(),
                KeyOrderIndependence.among(target, batch.tables().keySet()));
        return portions.size() > 1 ? portions : List.of();
    }

    /** Returns whether all are written. If not, nothing is. */
    boolean write(List<Partitioner.Portion> portions, Lsn end) {
        AtomicBoolean clean = new AtomicBoolean(true);
        onEach(portions, (writer, portion) -> {
            writer.begin();
            CommittedPartStore.record(writer.pipeline(), id, portion.shares(), end);
            if (!writer.writeCleanly(portion.batch())) {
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
    void commit(List<Partitioner.Portion> portions, Pipeline leader, Lsn end) {
        onEach(portions, (writer, portion) -> {
            context.reached(FaultPoint.SHARE_WRITTEN);
            writer.pipeline().add(TableOwnerSandbox.CODES_PATH);
            writer.pipeline().add("COMMIT");
            writer.pipeline().send();
        });
        CommittedPartStore.forgetUpTo(leader, id, end);
    }

    private void onEach(List<Partitioner.Portion> portions, BiConsumer<BatchWriter, Partitioner.Portion> work) {
        for (int index = 0; index < portions.size(); index++) {
            Job job = jobs.get(index);
            Partitioner.Portion portion = portions.get(index);
            job.writerThread().execute(() -> work.accept(job.writer().get(), portion));
        }
        jobs.forEach(job -> job.writerThread().drain());
    }

    /** The position's commit comes later in the WAL, so it is on disk only if the shares are. */
    private static BatchWriter writerOn(PgConnection target, String id) {
        BatchBuilder.prepare(target, id).configure("SET lock_timeout = '500ms'; SET synchronous_commit = off");
        return new BatchWriter(target, id, RunOptions.OnConflict.STOP);
    }
}
