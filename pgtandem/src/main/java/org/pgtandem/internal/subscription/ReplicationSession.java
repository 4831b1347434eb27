package org.pgtandem.internal.subscription;

import static java.util.Objects.requireNonNull;

import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.BinaryType;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Marker;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.source.SourceCleanup;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.source.decode.ChangeQueue;
import org.pgtandem.internal.subscription.apply.Applier;
import org.pgtandem.internal.subscription.apply.Carriers;
import org.pgtandem.internal.subscription.apply.ConflictHandler;
import org.pgtandem.internal.subscription.apply.ParallelApply;
import org.pgtandem.internal.subscription.parking.Parker;
import org.pgtandem.internal.subscription.sync.CopyProgress;
import org.pgtandem.internal.subscription.sync.SessionContext;
import org.pgtandem.internal.subscription.sync.WorkerPool;
import org.pgtandem.internal.subscription.tables.RequestProcessor;
import org.pgtandem.internal.target.constraints.ReplicatedConstraints;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.ddl.DdlReplay;
import org.pgtandem.internal.target.extension.ExtensionData;
import org.pgtandem.internal.target.schema.StepRunner;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.store.CommittedPartStore;
import org.pgtandem.internal.target.store.ParkStore;
import org.pgtandem.internal.target.store.PositionStore;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RecoveryState;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.target.write.WriteConnections;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One stretch of replication, from connecting until something fails or the run is stopped.
 *
 * <p>It starts the reader, the applier, the copy scheduler, the finisher, the roster, the auditor and the sequences'
 * follower, each on a thread. The calling thread then hears requests and stores progress. When any of them fails, all end, and the next session starts from
 * what the target has stored: there is no other way to recover, so this one is used by every test.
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

    /** Set before any thread that reads it starts. */
    private @Nullable SessionWorkers workers;

    /** @param control the connection that holds the right to run, and listens for requests */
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

    /** Ends by an exception, or when a request needs a new session. */
    void run(StoredSubscription intended, PgConnection source) {
        String id = intended.id();
        SlotContinuity.requirePrimary(source);
        SourceCleanup.endSessions(control, id, parker.isRunning());
        ResumeCheck.endEarlierSessions(source, control, intended, parker.isRunning());
        new SuspendedConstraints(control, id).beginIfNeeded();
        Lazy<PgConnection> target = new Lazy<>(() -> WriteConnections.prepare(open(context.target(), id, "apply"), id));
        watchdog.setAlert(true);
        SubscriptionState state = new SubscriptionState(control, id);
        PositionStore positions = state.position();
        if (intended.phase() == StoredSubscription.Phase.CREATING) {
            watchdog.forgetGivenUp();
            if (positions.read().lsn().equals(Lsn.ZERO)) {
                new SubscriptionSetup(context, intended, scope, source, target.get()).run();
            } else {
                new SlotRecreation(context, intended, source, target.get()).run(scope);
            }
        }
        new SuspendedConstraints(control, id).takeNew();
        PositionStore.Position begun = positions.beginEpoch();
        // A pause that comes after this look ends the epoch.
        StoredSubscription subscription = requireNotPaused();
        // The leader has just checked a parker that runs.
        Optional<Problem> gap = parker.isRunning()
                ? Optional.empty()
                : new ResumeCheck(scope, context, subscription, source, control).prepare(begun);
        if (state.requests().has(RequestStore.Kind.ALL)) {
            gap = gap.or(() -> state.parked().damage(subscription));
            FullResync.take(source, control, subscription, gap.isPresent());
            context.reached(FaultPoint.REQUEST_TAKEN);
            if (gap.isPresent()) {
                askForNextSession(id);
                return;
            }
        }
        gap.or(() -> SlotContinuity.synchronousStandby(source)).ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
        state.tables().requeueUnloggedAfterCrash();
        state.problems().clearThoseOfFinishedWork();
        replicate(subscription, positions.readIn(begun.epoch()), source, target);
    }

    /** The news keeps the leader from pausing first. */
    private void askForNextSession(String id) {
        new SubscriptionState(control, id).requests().announce();
    }

    private void replicate(
            StoredSubscription subscription,
            PositionStore.Position start,
            PgConnection source,
            Supplier<PgConnection> target) {
        String id = subscription.id();
        RecoveryState recovery = subscription.state(control).problems().recoveryState();
        CommittedPartStore.Ahead ahead =
                subscription.state(control).committedParts().after(start.lsn());
        // A transaction is known by its commit, so one that is to be dropped must not be applied before that.
        ChangeQueue queue = new ChangeQueue(start.lsn(), Collections.max(List.of(ahead.end(), start.pastSkip())));

        SubscriptionState state = new SubscriptionState(control, id);
        ParkStore.State parked = state.parked().state();
        ChangeFeed feed = new ChangeFeed(scope, context, subscription, parker, queue);

        scope.spawn(
                "read",
                () -> feed.run(
                        parked,
                        reader -> reader.run(
                                queue,
                                recovery.isCautious(),
                                recovery.allowsSlices(),
                                () -> takesBinary(subscription, source.major()))));
        new StepRunner(target.get(), id).createDefinitions(() -> source);
        state.relations().resolve();
        // The change that ended the last session may need one of these rows.
        new ExtensionData(source, target.get(), subscription).copyEarly();
        new ReplicatedConstraints(control, id)
                .matchWith(source, !subscription.settings().capturesDdl());
        context.reached(FaultPoint.DEFINITIONS_CREATED);
        ProblemReporter reporter = new ProblemReporter(open(context.target(), id, "report"), id);
        hearRequests(id, reporter);
        // Requests are taken before anything is applied, since one may be the way past what blocks.
        new RequestProcessor(context, subscription, source, control, reporter).takeAll((changed, work) -> work.run());
        new EndpointCheck(context, subscription, source, control).claim();
        SequenceMirror sequences = new SequenceMirror(id, () -> open(context.source(), id, "sequences"));
        sequences.reload(control);
        DdlReplay replay = new DdlReplay(
                subscription,
                Mapping.of(context),
                new Lazy<>(() -> open(context.source(), id, "roles")),
                source.major(),
                oids -> requireNonNull(workers).cancel(oids));
        Applier applier = new Applier(
                context,
                target.get(),
                id,
                start,
                queue,
                new ConflictHandler(target.get(), subscription, start, recovery.suspect()),
                new Carriers(
                        replay,
                        sequences,
                        new ParallelApply(
                                context, id, options.applyJobs(), ahead, () -> open(context.target(), id, "share"))),
                oids -> requireNonNull(workers).restart(oids));
        SessionContext sessionContext = new SessionContext(
                context,
                subscription,
                applier,
                sequences,
                new WorkerPool(scope, context, id, options.jobs(), options.maxCopyRate()),
                reporter,
                new CopyProgress(context.counters()),
                () -> writeMarker(source));
        SessionWorkers started = new SessionWorkers(sessionContext, watchdog);
        workers = started;
        started.start(scope);

        LOG.info("streaming from {} to {}, from {}", context.source(), context.target(), start.lsn());
        // Even an idle source then has something for the applier to get past.
        writeMarker(source);
        supervise(sessionContext, started, recovery.resolvedAfter(start.lsn()));
    }

    /** @param recoveredPast once the applier is past this, the last session's error no longer stands */
    private void supervise(SessionContext sessionContext, SessionWorkers started, Lsn recoveredPast) {
        String id = sessionContext.subscription().id();
        SubscriptionState state = new SubscriptionState(control, id);
        RequestStore requests = state.requests();

        passOnSnapshotRequests(requests, started);
        while (!Thread.currentThread().isInterrupted()) {
            if (requests.awaitNews(TICK_MILLIS)) {
                requireNotPaused();
                if (requests.has(RequestStore.Kind.ALL)) {
                    askForNextSession(id);
                    return;
                }
                hearRequests(id, sessionContext.reporter());
                started.hearOfRequest();
                passOnSnapshotRequests(requests, started);
            }
            scope.throwFailure();
            sessionContext.progress().publish(state.tables());
            if (sessionContext.applier().position().isAfter(recoveredPast)) {
                sessionContext.reporter().clear(ProblemStore.STREAM);
            }
        }
        throw new CancellationException("stopping");
    }

    private static void passOnSnapshotRequests(RequestStore requests, SessionWorkers started) {
        if (!requests.numbersOf(RequestStore.Kind.SNAPSHOTS).isEmpty()) {
            started.exportSnapshots();
        }
    }

    private void hearRequests(String id, ProblemReporter reporter) {
        new SubscriptionState(control, id)
                .requests()
                .pending()
                .forEach(request -> reporter.sawRequest(request.number()));
    }

    private StoredSubscription requireNotPaused() {
        StoredSubscription subscription = new SubscriptionStore(control).require(context.name());
        if (subscription.paused() || subscription.isDormant()) {
            throw new CancellationException("paused");
        }
        return subscription;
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

    private static Lsn writeMarker(PgConnection source) {
        synchronized (source) {
            return Marker.write(source);
        }
    }

    private PgConnection open(Endpoint endpoint, String id, String purpose) {
        return scope.open(endpoint, CommandContext.sessionPrefix(id) + purpose);
    }
}
