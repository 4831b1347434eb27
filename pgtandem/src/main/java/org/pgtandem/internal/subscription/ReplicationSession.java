package org.pgtandem.internal.subscription;

import java.util.Collections;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.BinaryType;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.source.decode.ChangeQueue;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.subscription.apply.ApplyThreads;
import org.pgtandem.internal.subscription.parking.Parker;
import org.pgtandem.internal.subscription.sync.CopyProgress;
import org.pgtandem.internal.subscription.tables.RequestProcessor;
import org.pgtandem.internal.target.constraints.ReplicatedConstraints;
import org.pgtandem.internal.target.extension.ExtensionData;
import org.pgtandem.internal.target.schema.StepRunner;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.store.ParkStore;
import org.pgtandem.internal.target.store.PositionStore;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RecoveryState;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.write.WriteConnections;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One connected stretch of {@code run}, until something fails or the run is stopped. It assembles and starts these
 * threads, whose names begin with {@code pgtandem-}:
 *
 * <pre>
 * read       ChangeFeed         decodes the stream into a queue
 * apply      Applier            routes changes, replays DDL, and runs the other threads' work in pauses
 * write      WriterThread       sends the applier's batches and commits
 * share      ParallelApply      one for each of --apply-jobs, if there are several
 * schedule   CopyScheduler      starts a thread "copy" (TableSync) for each group of tables, which may add "helper"s
 * finish     PostDataRunner     runs the schema steps that wait for rows, such as foreign keys
 * roster     TableSetManager    takes requests, and starts a thread for each that publishes or unpublishes tables
 * audit      Auditor            compares the catalogs, and answers `wait`
 * sequences  SequenceFollower   moves the target's sequences forward
 * snapshots  SnapshotExporter   exports snapshots for `verify`
 * </pre>
 *
 * <p>The calling thread then listens for requests and stores the copies' progress. The threads meet at the applier
 * ({@link ApplierControl}) and wake each other through {@link SessionSignals}. When any of them fails, all end, and the
 * next replication session starts from what the target has stored. There is no other way to recover.
 */
final class ReplicationSession {
    private static final Logger LOG = LoggerFactory.getLogger(ReplicationSession.class);
    private static final int TICK_MILLIS = 250;

    private final CommandContext context;
    private final RunOptions options;
    private final Scope scope;
    private final PgConnection control;
    private final Watchdog watchdog;
    private final Parker parker;

    /** @param control the connection that holds the leader lock, and listens for requests */
    ReplicationSession(
            CommandContext context,
            RunOptions options,
            Scope scope,
            PgConnection control,
            Watchdog watchdog,
            Parker parker) {
        this.context = context;
        this.options = options;
        this.scope = scope;
        this.control = control;
        this.watchdog = watchdog;
        this.parker = parker;
    }

    /** Ends by an exception, or returns when a request needs a new replication session. */
    void run(StoredSubscription intended, PgConnection source) {
        String id = intended.id();
        Lazy<PgConnection> target = new Lazy<>(() -> WriteConnections.prepare(open(context.target(), id, "apply"), id));
        new SessionPreparation(context, scope, source, control, watchdog, parker)
                .run(intended, target)
                .ifPresent(prepared -> replicate(prepared.subscription(), prepared.position(), source, target));
        // The notification makes the leader start the next one without its back-off.
        intended.state(control).requests().announce();
    }

    private void replicate(
            StoredSubscription subscription,
            PositionStore.Position from,
            PgConnection source,
            Supplier<PgConnection> target) {
        String id = subscription.id();
        SubscriptionState state = subscription.state(control);
        RecoveryState recovery = state.problems().recoveryState();
        ApplyThreads.Start start =
                new ApplyThreads.Start(from, state.committedParts().after(from.lsn()), recovery.suspect());
        // The reader starts first, so that the source decodes while the target is being prepared.
        ChangeQueue queue = startReader(subscription, start, recovery, source.major());
        BothSides<PgConnection> sides = new BothSides<>(source, target.get());
        createDefinitions(subscription, sides);

        SessionSignals signals = new SessionSignals(watchdog);
        ProblemReporter reporter = new ProblemReporter(open(context.target(), id, "report"), id);
        RequestListener listener = new RequestListener(context, control, subscription, reporter, signals);
        listener.notePending();
        // Requests are taken before anything is applied, since one may be the way past what blocks.
        new RequestProcessor(context, subscription, source, state, state.lifecycle(), reporter).takeAll();
        new EndpointCheck(context, subscription, source, control).claim();

        SequenceMirror sequences = new SequenceMirror(id, () -> open(context.source(), id, "sequences"));
        sequences.reload(control);
        CopyProgress progress = new CopyProgress(context.counters());
        ApplierControl applier = new ApplyThreads(scope, context, subscription, sequences, signals)
                .start(sides, queue, start, options.applyJobs());
        new SessionWorkers(scope, context, subscription, applier, sequences, reporter, watchdog, signals)
                .start(options, progress);
        LOG.info("streaming from {} to {}, from {}", context.source(), context.target(), from.lsn());
        // Even an idle source then has something for the applier to get past.
        applier.writeMarker();

        listener.passOnSnapshotRequests();
        while (listener.listen(TICK_MILLIS)) {
            scope.throwFailure();
            progress.publish(state);
            if (applier.position().isAfter(recovery.resolvedAfter(from.lsn()))) {
                reporter.clear(ProblemStore.STREAM);
            }
            if (Thread.currentThread().isInterrupted()) {
                throw new CancellationException("stopping");
            }
        }
    }

    private ChangeQueue startReader(
            StoredSubscription subscription, ApplyThreads.Start start, RecoveryState recovery, int sourceMajor) {
        // A transaction is known by its commit, so one that is to be dropped must not be applied before that.
        Lsn wholeUntil =
                Collections.max(List.of(start.ahead().end(), start.position().pastSkip()));
        ChangeQueue queue = new ChangeQueue(start.position().lsn(), wholeUntil);
        ParkStore.State parked = subscription.state(control).parked().state();
        ChangeFeed feed = new ChangeFeed(scope, context, subscription, parker, queue);
        scope.spawn(
                "read",
                () -> feed.run(
                        parked,
                        reader -> reader.run(
                                queue,
                                recovery.isCautious(),
                                recovery.allowsSlices(),
                                () -> takesBinary(subscription, sourceMajor))));
        return queue;
    }

    /** Gives the target what must be there before any change is applied. */
    private void createDefinitions(StoredSubscription subscription, BothSides<PgConnection> sides) {
        new StepRunner(sides.target(), subscription.id()).createDefinitions(sides::source);
        subscription.state(control).relations().resolve();
        // The change that ended the last replication session may need one of these rows.
        new ExtensionData(sides.source(), sides.target(), subscription).copyEarly();
        new ReplicatedConstraints(control, subscription.id())
                .matchWith(sides.source(), !subscription.settings().capturesDdl());
        context.reached(FaultPoint.DEFINITIONS_CREATED);
    }

    /** The form is chosen for the whole stream, so every table must be able to take it. An older target would misread values that it does not know. */
    private boolean takesBinary(StoredSubscription subscription, int sourceMajor) {
        try (PgConnection target = open(context.target(), subscription.id(), "lookup")) {
            return !subscription.settings().noSchema()
                    && target.major() >= sourceMajor
                    && subscription
                            .state(target)
                            .tables()
                            .typesIfAllReady()
                            .filter(types -> types.stream()
                                    .allMatch(type -> BinaryType.named(type).isPresent()))
                            .isPresent();
        }
    }

    private PgConnection open(Endpoint endpoint, String id, String purpose) {
        return scope.open(endpoint, CommandContext.sessionPrefix(id) + purpose);
    }
}
