package org.pgtandem.internal.subscription.apply;

import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.RunCounters;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.DdlLog;
import org.pgtandem.internal.source.ddl.NewTables;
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
 *
 * <p>Commands that make {@link NewTables} are held back, and so are those tables' first rows, so that a migration which
 * creates many tables is replayed in few steps. What is held is {@linkplain #release released} before any other change is
 * applied, and before the target commits.
 */
final class DdlHandler {
    private static final long MAX_HELD_BYTES = 1 << 20;

    /** A command or a row that is held back. Exactly one of the two is present. */
    private record Held(Optional<DdlCommand> command, Optional<Runnable> row) {}

    private final DdlReplay replay;
    private final ConflictHandler conflicts;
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
    private NewTables newTables = new NewTables();
    private List<Held> held = new ArrayList<>();
    private long heldBytes;

    DdlHandler(
            DdlReplay replay,
            CatalogFollower catalog,
            TargetTransaction transaction,
            Router router,
            ConflictHandler conflicts,
            SequenceMirror sequences,
            RunCounters counters,
            SessionSignals signals) {
        this.replay = replay;
        this.catalog = catalog;
        this.followsCatalog = catalog.isOn();
        this.transaction = transaction;
        this.router = router;
        this.conflicts = conflicts;
        this.sequences = sequences;
        this.counters = counters;
        this.signals = signals;
    }

    void row(int xid, RowChange change) {
        if (change.isInsert()) {
            if (log == null) {
                log = replay.newLog(xid, change.commit());
            }
            log.accept(change.keyTuple()).forEach(this::holdOrRun);
        }
    }

    /** Holds back a row of a table that is held back. Otherwise releases all, and returns false. */
    boolean tryHold(int xid, RelationMessage relation, RowChange change) {
        if (held.isEmpty()) {
            return false;
        }
        if (heldBytes < MAX_HELD_BYTES && newTables.tryNoteRow(relation.oid())) {
            heldBytes += change.weight();
            held.add(new Held(Optional.empty(), Optional.of(() -> router.row(xid, relation, change))));
            return true;
        }
        release();
        return false;
    }

    /** Applies what is held back. */
    void release() {
        if (held.isEmpty()) {
            return;
        }
        NewTables tables = newTables;
        List<Held> inOrder = held;
        newTables = new NewTables();
        held = new ArrayList<>();
        heldBytes = 0;
        boolean merged = tables.commands().size() > 1 && tryRunMerged(tables);
        router.withUpcomingTables(
                tables.withRows(),
                () -> inOrder.forEach(each -> {
                    each.command().filter(unused -> !merged).ifPresent(this::run);
                    each.row().ifPresent(Runnable::run);
                }));
    }

    /**
     * Applies what is held back, since the target is about to commit. Returns what reports the replayed statements and wakes
     * the other threads, which any thread may run after the commit.
     */
    Runnable beforeCommit(Instant time) {
        release();
        if (!replayed) {
            return () -> {};
        }
        List<String> statements = List.copyOf(replicatedStatements);
        replicatedStatements.clear();
        replayed = false;
        return () -> {
            statements.forEach(statement -> counters.addDdl(time, statement));
            signals.workAdded();
        };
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

    /** Takes the remaining commands at the source's commit. Returns whether the target's transaction has any DDL. */
    boolean finish() {
        if (log != null) {
            log.finish().forEach(this::holdOrRun);
        }
        log = null;
        return replayed;
    }

    /** Forgets the commands of a transaction that has been rolled back on the target. */
    void rolledBack() {
        log = null;
        replayed = false;
        replicatedStatements.clear();
    }

    private void holdOrRun(DdlCommand command) {
        boolean mayHold = !conflicts.isSuspectOrSkipped() && !command.commit().equals(Lsn.ZERO);
        if (!mayHold || !newTables.tryAdd(command)) {
            release();
            if (!mayHold || !newTables.tryAdd(command)) {
                run(command);
                return;
            }
        }
        held.add(new Held(Optional.of(command), Optional.empty()));
        transaction.open();
    }

    private boolean tryRunMerged(NewTables tables) {
        List<DdlCommand> commands = tables.commands();
        PgConnection target = transaction.flush(commands.get(0).commit());
        Optional<DdlReplay.Result> result = replay.tryRunMerged(target, tables);
        result.ifPresent(done -> reload(
                target,
                tables.relations(),
                done.requeued(),
                commands.stream().map(DdlCommand::summary).toList()));
        return result.isPresent();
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
