package org.pgtandem.internal.subscription.apply;

import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.decode.ChangeQueue;
import org.pgtandem.internal.subscription.SessionSignals;
import org.pgtandem.internal.target.ddl.DdlReplay;
import org.pgtandem.internal.target.follow.CatalogFollower;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.store.CommittedPartStore;
import org.pgtandem.internal.target.store.PositionStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.util.Lazy;

/** Assembles the {@link Applier} of one replication session, and starts its threads. */
public final class ApplyThreads {
    /**
     * The point from which the applier continues.
     *
     * @param partsAhead the parts that parallel apply has committed past the position
     * @param suspect the commit LSN of the transaction at which the last replication session failed, or zero
     */
    public record Start(PositionStore.Position position, CommittedPartStore.PartsAhead partsAhead, Lsn suspect) {}

    private final Scope scope;
    private final CommandContext context;
    private final StoredSubscription subscription;
    private final SequenceMirror sequences;
    private final CatalogFollower catalog;
    private final SessionSignals signals;

    public ApplyThreads(
            Scope scope,
            CommandContext context,
            StoredSubscription subscription,
            SequenceMirror sequences,
            CatalogFollower catalog,
            SessionSignals signals) {
        this.catalog = catalog;
        this.scope = scope;
        this.context = context;
        this.subscription = subscription;
        this.sequences = sequences;
        this.signals = signals;
    }

    /**
     * Starts the threads, which end only with an exception.
     *
     * @param sides the applier's connection to the target, and a connection to the source that is used only for markers
     *     from now on
     * @param jobs the value of {@code --apply-jobs}
     */
    public ApplierControl start(BothSides<PgConnection> sides, ChangeQueue queue, Start start, int jobs) {
        String id = subscription.id();
        String prefix = CommandContext.applicationNamePrefix(id);
        PgConnection target = sides.target();
        PositionStore.Position from = start.position();

        WriterThread writerThread = new WriterThread();
        ConflictHandler conflicts = new ConflictHandler(target, subscription, catalog, from, start.suspect());
        ParallelApply parallelApply = new ParallelApply(
                context, id, jobs, start.partsAhead(), () -> scope.open(context.target(), prefix + "share"));
        Committer committer = new Committer(context, target, id, from.epoch(), sequences, conflicts.policy());
        TargetTransaction transaction = new TargetTransaction(target, writerThread, committer, parallelApply);
        Router router = new Router(target, id, transaction, conflicts, start.partsAhead());
        DdlReplay replay = new DdlReplay(
                subscription,
                Mapping.of(context),
                new Lazy<>(() -> scope.open(context.source(), prefix + "roles")),
                sides.source().major(),
                signals::cancelCopies);
        DdlHandler ddl =
                new DdlHandler(replay, catalog, transaction, router, conflicts, sequences, context.counters(), signals);
        AppliedPosition position = new AppliedPosition(queue, from.lsn());
        Checkpointer checkpointer =
                new Checkpointer(from, queue, transaction, router, ddl, position, context.counters(), signals);
        ApplierControl control =
                new ApplierControl(sides.source(), queue, position, router, parallelApply, replay.history(), signals);
        Applier applier = new Applier(queue, writerThread, transaction, router, ddl, conflicts, checkpointer, control);

        parallelApply.start(scope);
        scope.spawn("write", writerThread::run);
        scope.spawn("apply", applier::run);
        return control;
    }
}
