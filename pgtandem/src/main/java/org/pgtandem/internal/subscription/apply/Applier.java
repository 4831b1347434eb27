package org.pgtandem.internal.subscription.apply;

import java.time.Instant;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.source.decode.ChangeHandler;
import org.pgtandem.internal.source.decode.ChangeQueue;
import org.pgtandem.internal.source.decode.RelationMessage;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Truncate;

/**
 * The apply loop. One thread takes the decoded stream from the queue and dispatches each message: rows to the
 * {@link Router}, DDL to the {@link DdlHandler}, and source commits to the {@link Checkpointer}, which decides when the
 * target commits. A {@link WriterThread} sends one batch while this thread builds the next.
 *
 * <p>Between two source transactions, the applier runs the pauses that other threads request through
 * {@link ApplierControl}. The loop ends only with an exception. The next replication session then continues from the
 * position stored on the target.
 */
final class Applier implements ChangeHandler {
    private final ChangeQueue queue;
    private final WriterThread writerThread;
    private final TargetTransaction transaction;
    private final Router router;
    private final DdlHandler ddl;
    private final ConflictHandler conflicts;
    private final Checkpointer checkpointer;
    private final ApplierControl control;

    // The source transaction that is being applied.
    private int xid;
    private boolean inTransaction;

    /** Whether the transaction was begun before its commit was read, in which case it may still be withdrawn. */
    private boolean early;

    /**
     * Whether the transaction has any change. Only some ways of reading the slot deliver empty transactions, so an
     * empty one must not be stored as the last commit.
     */
    private boolean hasChanges;

    Applier(
            ChangeQueue queue,
            WriterThread writerThread,
            TargetTransaction transaction,
            Router router,
            DdlHandler ddl,
            ConflictHandler conflicts,
            Checkpointer checkpointer,
            ApplierControl control) {
        this.queue = queue;
        this.writerThread = writerThread;
        this.transaction = transaction;
        this.router = router;
        this.ddl = ddl;
        this.conflicts = conflicts;
        this.checkpointer = checkpointer;
        this.control = control;
    }

    /** Runs the apply loop on the calling thread. */
    void run() {
        router.warmUp();
        boolean backlog = false;
        try {
            while (!Thread.currentThread().isInterrupted()) {
                ChangeQueue.Delivery delivery = queue.take(checkpointer.pollMillis(inTransaction, backlog));
                apply(delivery);
                backlog = delivery.backlog();
            }
        } catch (RuntimeException failure) {
            // A transaction that was begun early may still roll back on the source, and its commit LSN is unknown. So
            // its failure is transient, and the next replication session waits for the commit.
            throw early && !Failures.isTransient(failure)
                    ? Failures.transientFailure("a large transaction could not be applied before its commit")
                    : conflicts.handleFailure(failure);
        }
    }

    @Override
    public void begin(int xid, Lsn commit, Instant time) {
        SnapshotBarrier barrier = control.barrier();
        if (barrier != null) {
            barrier.beforeTransaction(xid, this::commitAndWait);
        }
        if (conflicts.isSuspectOrSkipped(commit)) {
            ddl.release();
        }
        if (conflicts.begin(xid, commit)) {
            checkpointer.commit();
        }
        this.xid = xid;
        inTransaction = true;
    }

    @Override
    public void beginEarly(int xid) {
        commitAndWait();
        this.xid = xid;
        inTransaction = true;
        setEarly(true);
    }

    @Override
    public void withdraw() {
        hasChanges = false;
        checkpointer.rolledBack();
        ddl.rolledBack();
        transaction.rollBack();
        router.uncompared().rolledBack();
        router.reload(router.takeRequeued());
        inTransaction = false;
        setEarly(false);
    }

    @Override
    public void row(RelationMessage relation, RowChange change) {
        hasChanges = true;
        if (relation.isDdlLog()) {
            ddl.row(xid, change);
        } else {
            checkpointer.countChange();
            if (!ddl.tryHold(xid, relation, change)) {
                ddl.beforeRow(xid, relation, change);
                router.row(xid, relation, change);
            }
        }
    }

    @Override
    public void truncate(Truncate truncate) {
        hasChanges = true;
        ddl.release();
        // The TRUNCATE options are not needed: the source has expanded CASCADE, and sequences are replicated by value.
        router.truncate(xid, truncate.oids());
    }

    @Override
    public void commit(Lsn end, Instant time) {
        SnapshotBarrier barrier = control.barrier();
        if (barrier != null && early) {
            // The order of an early transaction among the commits is known only now. All earlier transactions were
            // committed on the target when it began, so there is nothing to commit here.
            barrier.beforeTransaction(xid, () -> {});
        }
        boolean containedDdl = ddl.finish();
        conflicts.finish(transaction, end);
        control.recent().add(xid, end);
        if (hasChanges) {
            checkpointer.noteSourceCommit(end, time);
            hasChanges = false;
        }
        inTransaction = false;
        advance(end, time);
        if (containedDdl) {
            // Commit DDL at once: its locks block the target's readers, and a new enum value cannot be used before the
            // commit.
            commitAndWait();
        } else if (early) {
            commitAndWait();
        } else {
            checkpointer.commitIfLargeOrOld();
        }
        setEarly(false);
        runPauses();
    }

    @Override
    public void advance(Lsn position, Instant time) {
        if (checkpointer.advance(position, time)) {
            control.recent().advance(position);
        }
    }

    private void apply(ChangeQueue.Delivery delivery) {
        router.setUpcomingTables(delivery::tables);
        delivery.calls().forEach(call -> call.accept(this));
        if (inTransaction) {
            return;
        }
        boolean nothingArrived = delivery.calls().isEmpty();
        checkpointer.commitIfDue(delivery.urgent(), nothingArrived);
        if (nothingArrived) {
            writerThread.drain();
        }
        runPauses();
    }

    private void setEarly(boolean early) {
        this.early = early;
        transaction.setExpendable(early);
    }

    private void commitAndWait() {
        checkpointer.commit();
        writerThread.drain();
    }

    private void runPauses() {
        for (Runnable pause = control.nextPause(); pause != null; pause = control.nextPause()) {
            if (transaction.isOpen()) {
                checkpointer.commit();
            }
            writerThread.drain();
            pause.run();
        }
    }
}
