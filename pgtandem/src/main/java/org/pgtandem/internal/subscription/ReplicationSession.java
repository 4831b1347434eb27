package org.pgtandem.internal.subscription;

import java.util.Collections;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.BinaryType;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.EffectiveSettings;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.runtime.SharedConnection;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.source.decode.ChangeQueue;
import org.pgtandem.internal.source.decode.DecodingFailures;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.subscription.apply.ApplyThreads;
import org.pgtandem.internal.subscription.parking.Parker;
import org.pgtandem.internal.subscription.sync.CopyProgress;
import org.pgtandem.internal.subscription.sync.IndexBuilder;
import org.pgtandem.internal.subscription.tables.RequestProcessor;
import org.pgtandem.internal.target.constraints.ReplicatedConstraints;
import org.pgtandem.internal.target.extension.ExtensionData;
import org.pgtandem.internal.target.follow.CatalogFollower;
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
 * One connected stretch of {@code run}, which lasts until something fails or the run is stopped. A replication session
 * starts these threads, whose names begin with {@code pgtandem-}:
 *
 * <pre>
 * read       ChangeFeed         decodes the stream into a queue
 * apply      Applier            routes changes, replays DDL, and runs the other threads' work in pauses
 * write      WriterThread       sends the applier's batches and commits
 * share      ParallelApply      one thread for each of --apply-jobs, if there are several
 * schedule   CopyScheduler      starts a "copy" thread (TableSync) per group of tables, which may add "helper" threads
 * finish     PostDataRunner     runs the schema steps that wait for rows, such as foreign keys
 * tables     TableSetManager    processes requests, and starts a thread for each one that adds or removes tables
 * audit      Auditor            compares the catalogs, and answers `wait`
 * sequences  SequenceFollower   advances the target's sequences
 * snapshots  SnapshotExporter   exports snapshots for `verify`
 * </pre>
 *
 * <p>The calling thread then listens for requests and stores the progress of the copies. The threads synchronize with
 * the applier through {@link ApplierControl}, and wake each other through {@link SessionSignals}. When any thread
 * fails, all of them end, and the next replication session starts from the state stored on the target. That is the only
 * recovery mechanism.
 */
final class ReplicationSession {
    private static final Logger LOG = LoggerFactory.getLogger(ReplicationSession.class);
    private static final int TICK_MILLIS = 250;

    private final CommandContext context;
    private final EffectiveSettings sourceSettings;
    private final RunOptions options;
    private final Scope scope;
    private final PgConnection control;
    private final Watchdog watchdog;
    private final Parker parker;
    private final DecodingFailures decodingFailures;

    /** @param control the connection that holds the leader lock, and listens for requests */
    ReplicationSession(
            CommandContext context,
            EffectiveSettings sourceSettings,
            RunOptions options,
            Scope scope,
            PgConnection control,
            Watchdog watchdog,
            Parker parker,
            DecodingFailures decodingFailures) {
        this.context = context;
        this.sourceSettings = sourceSettings;
        this.options = options;
        this.scope = scope;
        this.control = control;
        this.watchdog = watchdog;
        this.parker = parker;
        this.decodingFailures = decodingFailures;
    }

    /** Replicates until an exception is thrown, or returns when a request needs a new replication session. */
    void run(StoredSubscription unprepared, PgConnection source) {
        String id = unprepared.id();
        Lazy<PgConnection> target = new Lazy<>(() -> WriteConnections.prepare(open(context.target(), id, "apply"), id));
        new SessionPreparation(context, scope, source, control, watchdog, parker)
                .run(unprepared, target)
                .ifPresent(prepared -> replicate(prepared.subscription(), prepared.position(), source, target));
        // The notification makes the leader start the next replication session without its back-off.
        unprepared.state(control).requests().notifyRun();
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
                new ApplyThreads.Start(from, state.committedParts().after(from.lsn()), recovery.failedCommit());
        // The reader starts first, so that the source decodes while the target is being prepared.
        ChangeQueue queue = startReader(subscription, start, recovery, source.major());
        BothSides<PgConnection> sides = new BothSides<>(source, target.get());
        IndexBuilder.endOrphanedBuilds(control, subscription);
        createDefinitions(subscription, sides);

        SessionSignals signals = new SessionSignals(watchdog);
        SharedConnection shared = new SharedConnection(open(context.target(), id, "state"));
        CatalogFollower catalog = new CatalogFollower(
                context, subscription, () -> open(context.source(), id, "catalog"), signals::cancelCopies);
        if (catalog.isOn()) {
            // The change that ended the last replication session may have needed a new label, or a key to be dropped.
            catalog.relax(sides.target());
        }
        ProblemReporter reporter = new ProblemReporter(shared, id, () -> isSchemaBehind(catalog, id));
        RequestListener listener = new RequestListener(context, control, subscription, reporter, signals);
        listener.reportPendingRequests();
        // Requests are processed before anything is applied, because a request may resolve what blocks the stream.
        new RequestProcessor(context, subscription, source, state, state.lifecycle(), reporter).processAll();
        new EndpointCheck(context, subscription, source, control).registerTarget();

        SequenceMirror sequences = new SequenceMirror(id, () -> open(context.source(), id, "sequences"));
        sequences.reload(control);
        CopyProgress progress = new CopyProgress(context.counters());
        ApplierControl applier = new ApplyThreads(scope, context, subscription, sequences, catalog, signals)
                .start(sides, queue, start, options.applyJobs());
        new SessionWorkers(
                        scope, context, subscription, applier, sequences, catalog, shared, reporter, watchdog, signals)
                .start(options, sourceSettings, progress);
        LOG.info("streaming from {} to {}, from {}", context.source(), context.target(), from.lsn());
        // The marker advances the position even on an idle source, which lets the loop below clear an earlier error.
        applier.writeMarker();

        listener.forwardSnapshotRequests();
        while (listener.listen(TICK_MILLIS)) {
            scope.throwFailure();
            progress.storeAndLog(state);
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
        // A transaction to skip, or one that was partly applied in parallel, is recognized by its commit LSN. So until
        // those are passed, no transaction may be applied before its commit has been read.
        Lsn committedOnlyUntil = Collections.max(
                List.of(start.partsAhead().end(), start.position().lsnAfterSkip()));
        ChangeQueue queue = new ChangeQueue(start.position().lsn(), committedOnlyUntil);
        ParkStore.State parked = subscription.state(control).parked().state();
        ChangeFeed feed = new ChangeFeed(scope, context, subscription, parker, queue, decodingFailures);
        scope.spawn(
                "read",
                () -> feed.run(
                        parked,
                        reader -> reader.run(
                                queue,
                                recovery.mustAwaitSourceCommit(),
                                recovery.allowsSlices(),
                                () -> canUseBinaryFormat(subscription, sourceMajor))));
        return queue;
    }

    /** Asked only after a failure, so it opens a connection each time. Whatever keeps it from knowing counts as no. */
    private boolean isSchemaBehind(CatalogFollower catalog, String id) {
        if (!catalog.isOn()) {
            return false;
        }
        try (PgConnection target = open(context.target(), id, "lookup")) {
            return catalog.isBehind(target);
        } catch (DatabaseException failure) {
            LOG.debug("could not look at the source's catalog", failure);
            return false;
        }
    }

    /** Creates the objects that the target needs before any change is applied. */
    private void createDefinitions(StoredSubscription subscription, BothSides<PgConnection> sides) {
        new StepRunner(sides.target(), subscription.id()).createDefinitions(sides::source);
        subscription.state(control).relations().resolve();
        // The change that made the last replication session fail may need a row of an extension's table.
        new ExtensionData(sides.source(), sides.target(), subscription).copyEarly();
        new ReplicatedConstraints(control, subscription.id())
                .recordMatching(sides.source(), !subscription.settings().capturesDdl());
        context.reached(FaultPoint.DEFINITIONS_CREATED);
    }

    /**
     * Returns whether the stream can use the binary format. The format is chosen for the whole stream, so every table
     * must support it. A target that is older than the source would misread binary values that its version does not
     * know.
     */
    private boolean canUseBinaryFormat(StoredSubscription subscription, int sourceMajor) {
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
        return scope.open(endpoint, CommandContext.applicationNamePrefix(id) + purpose);
    }
}
