package org.pgtandem.internal.subscription.apply;

import java.time.Instant;
import java.util.List;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.runtime.RunCounters;
import org.pgtandem.internal.source.LastCommit;
import org.pgtandem.internal.source.decode.ChangeQueue;
import org.pgtandem.internal.subscription.SessionSignals;
import org.pgtandem.internal.target.store.PositionStore;
import org.pgtandem.internal.util.Deadline;

/**
 * Decides when the applier's transaction commits, and with which position. The applier's thread calls this class, and
 * commits only between source transactions. Only {@link #onCommit} may run on the writer thread.
 *
 * <p>Many source transactions are combined into one target transaction, which ends at a source commit and stores that
 * position. The target transaction commits at once if no more changes are on their way, and otherwise after a fraction
 * of a second.
 *
 * <p>About one commit per second waits for the disk, and only those commits are confirmed to the source. So a crash at
 * any point neither repeats nor loses a change. Whatever other threads write after an asynchronous commit comes later
 * in the target's WAL, and so cannot survive a crash that loses that commit.
 */
final class Checkpointer {
    private static final long BACKLOG_POLL_MILLIS = 25;

    /**
     * How often the position is made durable, even if it advances only because of WAL for tables that are not
     * replicated.
     */
    private static final long FLUSH_MILLIS = 1000;

    private final ChangeQueue queue;
    private final TargetTransaction transaction;
    private final Router router;
    private final DdlHandler ddl;
    private final AppliedPosition position;
    private final RunCounters counters;
    private final SessionSignals signals;

    /** The position up to which the stream has been read. */
    private Lsn reached;

    /** The position of the last commit that was sent. That commit may still be in progress. */
    private Lsn stored;

    /** The position of the last durable commit that was sent. That commit may also still be in progress. */
    private Lsn flushed;

    private Deadline nextFlush = Deadline.afterMillis(FLUSH_MILLIS);
    private Instant reachedTime;
    private LastCommit lastCommit;
    private long unstoredChanges;

    Checkpointer(
            PositionStore.Position start,
            ChangeQueue queue,
            TargetTransaction transaction,
            Router router,
            DdlHandler ddl,
            AppliedPosition position,
            RunCounters counters,
            SessionSignals signals) {
        this.queue = queue;
        this.transaction = transaction;
        this.router = router;
        this.ddl = ddl;
        this.position = position;
        this.counters = counters;
        this.signals = signals;
        this.reached = start.lsn();
        this.stored = start.lsn();
        this.flushed = start.lsn();
        this.reachedTime = start.sourceTime();
        this.lastCommit = start.lastCommit();
    }

    void countChange() {
        unstoredChanges++;
    }

    void rolledBack() {
        unstoredChanges = 0;
    }

    /**
     * Remembers the last source commit. Call this at the commit of a source transaction that had changes, before
     * {@link #advance}.
     */
    void noteSourceCommit(Lsn end, Instant time) {
        lastCommit = LastCommit.of(reached, end, time);
    }

    /** Records that the stream has been read up to a position. Returns whether that is further than before. */
    boolean advance(Lsn read, Instant time) {
        if (!read.isAfter(reached)) {
            return false;
        }
        reached = read;
        reachedTime = time.isAfter(reachedTime) ? time : reachedTime;
        return true;
    }

    /** How long the applier may wait for more changes before it checks again whether to commit. */
    long pollMillis(boolean inSourceTransaction, boolean backlog) {
        if (inSourceTransaction || !transaction.isOpen()) {
            return stored.isAfter(position.committed()) ? BACKLOG_POLL_MILLIS : FLUSH_MILLIS;
        }
        return backlog ? BACKLOG_POLL_MILLIS : 0;
    }

    /**
     * Commits if the reader needs a confirmation, or if a commit is due.
     *
     * @param urgent whether the reader is waiting for a confirmation
     * @param idle whether the last poll returned no changes
     */
    void commitIfDue(boolean urgent, boolean idle) {
        if (urgent || isDue(idle)) {
            commit(urgent, idle);
        }
    }

    void commitIfLargeOrOld() {
        if (transaction.isNearlyFull() || transaction.isOld()) {
            commit();
        }
    }

    /** Sends the commit, and does not wait for it. */
    void commit() {
        commit(false, false);
    }

    private boolean isDue(boolean idle) {
        Lsn awaited = position.awaited();
        if (awaited.isAfter(stored) && !awaited.isAfter(reached)) {
            return true;
        }
        return transaction.isOpen() ? idle || transaction.isOld() : nextFlush.hasPassed();
    }

    /**
     * Commits the open transaction, or stores only the position. Even a position without changes is stored before it is
     * confirmed, so the slot is never ahead of the target.
     */
    private void commit(boolean urgent, boolean idle) {
        Runnable reportDdl = ddl.beforeCommit(reachedTime);
        boolean flush = urgent || nextFlush.hasPassed();
        if (!transaction.isOpen() && !reached.isAfter(flush ? flushed : stored)) {
            return;
        }
        Committer.Checkpoint checkpoint =
                new Committer.Checkpoint(stored, reached, reachedTime, lastCommit, flush || !transaction.isOpen());
        List<Long> requeued = router.takeRequeued();
        long changes = unstoredChanges;
        unstoredChanges = 0;
        transaction.commit(checkpoint, idle, () -> {
            onCommit(checkpoint, requeued, changes);
            reportDdl.run();
        });
        stored = reached;
        if (checkpoint.durable()) {
            flushed = reached;
            nextFlush = Deadline.afterMillis(FLUSH_MILLIS);
        }
    }

    private void onCommit(Committer.Checkpoint checkpoint, List<Long> requeued, long changes) {
        counters.addChanges(changes);
        if (checkpoint.durable()) {
            queue.confirm(checkpoint.position());
        }
        position.advanceTo(checkpoint.position());
        if (!requeued.isEmpty()) {
            signals.tablesChanged(requeued);
        }
    }
}
