package org.pgtandem.internal.subscription.apply;

import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.RunCounters;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.DdlLog;
import org.pgtandem.internal.source.decode.RelationMessage;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.subscription.SessionSignals;
import org.pgtandem.internal.target.ddl.DdlReplay;
import org.pgtandem.internal.target.follow.CatalogFollower;
import org.pgtandem.internal.target.sequence.SequenceMirror;

/**
 * Turns the rows of the source's DDL log table into commands, and replays them in order with the other changes. Without
 * that log, it has the target's schema relaxed when a table arrives in another form. Only the applier's thread uses this
 * class.
 */
final class DdlHandler {
    private final DdlReplay replay;
    private final CatalogFollower catalog;
    private final boolean followsCatalog;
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
            CatalogFollower catalog,
            TargetTransaction transaction,
            Router router,
            SequenceMirror sequences,
            RunCounters counters,
            SessionSignals signals) {
        this.replay = replay;
        this.catalog = catalog;
        this.followsCatalog = catalog.isOn();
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

    /** Prepares the target for a change, if the change's table has another form than before and no DDL has said so. */
    void beforeRow(int xid, RelationMessage relation, RowChange change) {
        if (!followsCatalog || !router.hasOtherLayout(relation)) {
            return;
        }
        if (change.commit().equals(Lsn.ZERO)) {
            throw Failures.transientFailure(
                    "a large transaction has changed a table, and the catalog shows how only after its commit");
        }
        PgConnection target = transaction.flush(change.commit());
        CatalogFollower.Result result = catalog.relax(target, relation, xid);
        result.snapshot().ifPresent(replay.history()::addReading);
        reload(target, result.relations(), result.requeued(), result.statements());
    }

    /** Replays the remaining commands at the source's commit. Returns whether the transaction contained any DDL. */
    boolean finish() {
        if (log != null) {
            log.finish().forEach(this::run);
        }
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
        reload(
                target,
                command.changedRelations(),
                result.requeued(),
                result.replayed() ? List.of(command.summary()) : List.of());
    }

    private void reload(PgConnection target, Set<Long> relations, Set<Long> requeued, List<String> statements) {
        router.forgetWriters();
        router.reload(relations);
        router.noteRequeued(requeued);
        sequences.reload(target, relations);
        replayed = true;
        replicatedStatements.addAll(statements);
        while (replicatedStatements.size() > RunCounters.MAX_RECENT_DDL) {
            replicatedStatements.remove();
        }
    }
}
