package org.pgtandem.internal.subscription.apply;

import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.RunCounters;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.DdlLog;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.subscription.SessionSignals;
import org.pgtandem.internal.target.ddl.DdlReplay;
import org.pgtandem.internal.target.sequence.SequenceMirror;

/**
 * Turns the rows of the source's DDL log table into commands, and replays them in order with the other changes. Only
 * the applier's thread uses this class.
 */
final class DdlHandler {
    private final DdlReplay replay;
    private final TargetTransaction transaction;
    private final Router router;
    private final SequenceMirror sequences;
    private final RunCounters counters;
    private final SessionSignals signals;
    private final Deque<String> replicatedStatements = new ArrayDeque<>();
    private @Nullable DdlLog log;
    private boolean replayed;

    DdlHandler(
            DdlReplay replay,
            TargetTransaction transaction,
            Router router,
            SequenceMirror sequences,
            RunCounters counters,
            SessionSignals signals) {
        this.replay = replay;
        this.transaction = transaction;
        this.router = router;
        this.sequences = sequences;
        this.counters = counters;
        this.signals = signals;
    }

    void row(int xid, RowChange change) {
        if (change.isInsert()) {
            if (log == null) {
                log = replay.newLog(xid, change.commit());
            }
            log.accept(change.keyTuple()).forEach(this::run);
        }
    }

    /** Replays the remaining commands at the source's commit. Returns whether the transaction contained any DDL. */
    boolean finish() {
        if (log == null) {
            return false;
        }
        log.finish().forEach(this::run);
        boolean any = replayed;
        log = null;
        replayed = false;
        return any;
    }

    /**
     * Reports the replayed statements and wakes the other threads. Call this after the target has committed the
     * transaction.
     */
    void committed(Instant time) {
        replicatedStatements.forEach(statement -> counters.addDdl(time, statement));
        replicatedStatements.clear();
        signals.workAdded();
    }

    private void run(DdlCommand command) {
        PgConnection target = transaction.flush(command.commit());
        DdlReplay.Result result = replay.run(target, command);
        router.forgetWriters();
        router.reload(command.changedRelations());
        router.noteRequeued(result.requeued());
        sequences.reload(target, command.changedRelations());
        replayed = true;
        if (result.replayed()) {
            replicatedStatements.add(command.summary());
        }
        if (replicatedStatements.size() > RunCounters.MAX_RECENT_DDL) {
            replicatedStatements.remove();
        }
    }
}
