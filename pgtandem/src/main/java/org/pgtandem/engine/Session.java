package org.pgtandem.engine;

import static java.util.Objects.requireNonNull;

import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.apply.Applier;
import org.pgtandem.apply.Carriers;
import org.pgtandem.apply.Conflicts;
import org.pgtandem.apply.Spread;
import org.pgtandem.batch.Batch;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.BinaryType;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Endpoint;
import org.pgtandem.connect.Lazy;
import org.pgtandem.connect.Scope;
import org.pgtandem.copy.CopyProgress;
import org.pgtandem.copy.Workers;
import org.pgtandem.copy.Workplace;
import org.pgtandem.ddl.Replay;
import org.pgtandem.decode.Handoff;
import org.pgtandem.extension.ExtensionData;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.schema.StepRunner;
import org.pgtandem.sequence.SequenceMirror;
import org.pgtandem.source.Continuity;
import org.pgtandem.source.Leftovers;
import org.pgtandem.source.Marker;
import org.pgtandem.state.Carried;
import org.pgtandem.state.Context;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.HeldBack;
import org.pgtandem.state.ParkStore;
import org.pgtandem.state.PositionStore;
import org.pgtandem.state.ProblemStore;
import org.pgtandem.state.RelationStore;
import org.pgtandem.state.Reporter;
import org.pgtandem.state.RequestStore;
import org.pgtandem.state.ShareStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.SubscriptionStore;
import org.pgtandem.state.TableStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One stretch of replication, from connecting until something fails or the run is stopped.
 *
 * <p>It starts the reader, the applier, the copy scheduler, the finisher, the roster, the auditor and the sequences'
 * follower, each on a thread. The calling thread then hears requests and stores progress. When any of them fails, all end, and the next session starts from
 * what the target has stored: there is no other way to recover, so this one is used by every test.
 */
final class Session {
    private static final Logger LOG = LoggerFactory.getLogger(Session.class);
    private static final int TICK_MILLIS = 250;

    private final Context context;
    private final RunOptions options;
    private final Scope scope;
    private final Database control;
    private final Watchdog watchdog;
    private final Parker parker;

    /** Set before any thread that reads it starts. */
    private @Nullable Staff staff;

    /** @param control the connection that holds the right to run, and listens for requests */
    Session(Context context, RunOptions options, Scope scope, Database control, Watchdog watchdog, Parker parker) {
        this.context = context;
        this.options = options;
        this.scope = scope;
        this.control = control;
        this.watchdog = watchdog;
        this.parker = parker;
    }

    /** Ends by an exception, or when a request needs a new session. */
    void run(StoredSubscription intended, Database source) {
        String id = intended.id();
        Continuity.requirePrimary(source);
        Leftovers.endSessions(control, id, parker.isRunning());
        Resumption.endEarlierSessions(source, control, intended, parker.isRunning());
        new HeldBack(control, id).beginIfNeeded();
        Lazy<Database> target = new Lazy<>(() -> Batch.prepare(open(context.target(), id, "apply"), id));
        watchdog.setAlert(true);
        PositionStore positions = new PositionStore(control, id);
        if (intended.phase() == StoredSubscription.Phase.CREATING) {
            watchdog.forgetGivenUp();
            if (positions.read().lsn().equals(Lsn.ZERO)) {
                new Setup(context, intended, scope, source, target.get()).run();
            } else {
                new Renewal(context, intended, source, target.get()).run(scope);
            }
        }
        new HeldBack(control, id).takeNew();
        PositionStore.Position begun = positions.beginEpoch();
        // A pause that comes after this look ends the epoch.
        StoredSubscription subscription = requireNotPaused();
        // The leader has just checked a parker that runs.
        Optional<Problem> gap = parker.isRunning()
                ? Optional.empty()
                : new Resumption(scope, context, subscription, source, control).prepare(begun);
        if (new RequestStore(control, id).has(RequestStore.Kind.ALL)) {
            gap = gap.or(() -> new ParkStore(control, id).damage(subscription));
            FullResync.take(source, control, subscription, gap.isPresent());
            context.reached(FaultPoint.REQUEST_TAKEN);
            if (gap.isPresent()) {
                askForNextSession(id);
                return;
            }
        }
        gap.or(() -> Continuity.synchronousStandby(source)).ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
        new TableStore(control, id).requeueUnloggedAfterCrash();
        new ProblemStore(control, id).clearThoseOfFinishedWork();
        replicate(subscription, positions.readIn(begun.epoch()), source, target);
    }

    /** The news keeps the leader from pausing first. */
    private void askForNextSession(String id) {
        new RequestStore(control, id).announce();
    }

    private void replicate(
            StoredSubscription subscription, PositionStore.Position start, Database source, Supplier<Database> target) {
        String id = subscription.id();
        Optional<ProblemStore.Entry> lastFailure = lastFailure(id);
        Lsn suspect = lastFailure
                .flatMap(entry -> entry.problem().position())
                .map(Lsn::parse)
                .orElse(Lsn.ZERO);
        ShareStore.Ahead ahead = new ShareStore(id).after(control, start.lsn());
        // A transaction is known by its commit, so one that is to be dropped must not be applied before that.
        Handoff handoff = new Handoff(start.lsn(), Collections.max(List.of(ahead.end(), start.pastSkip())));
        // While something blocks, a slice would be decoded in vain on each retry, or be the cause.
        boolean inSlices = lastFailure.filter(ProblemStore.Entry::blocking).isEmpty();
        ParkStore.State parked = new ParkStore(control, id).state();
        ChangeFeed feed = new ChangeFeed(scope, context, subscription, parker, handoff);
        boolean cautious = lastFailure.isPresent();
        scope.spawn(
                "read",
                () -> feed.run(
                        parked,
                        reader -> reader.run(
                                handoff, cautious, inSlices, () -> takesBinary(subscription, source.major()))));
        new StepRunner(target.get(), id).createDefinitions(() -> source);
        new RelationStore(control, id).resolve();
        // The change that ended the last session may need one of these rows.
        new ExtensionData(source, target.get(), subscription).copyEarly();
        new Carried(control, id).matchWith(source, !subscription.settings().capturesDdl());
        context.reached(FaultPoint.DEFINITIONS_CREATED);
        Reporter reporter = new Reporter(open(context.target(), id, "report"), id);
        hearRequests(id, reporter);
        // Requests are taken before anything is applied, since one may be the way past what blocks.
        new Intake(context, subscription, source, control, reporter).takeAll((changed, work) -> work.run());
        new Ownership(context, subscription, source, control).claim();
        SequenceMirror sequences = new SequenceMirror(id, () -> open(context.source(), id, "sequences"));
        sequences.reload(control);
        Replay replay = new Replay(
                subscription,
                new Lazy<>(() -> open(context.source(), id, "roles")),
                source.major(),
                oids -> requireNonNull(staff).cancel(oids));
        Applier applier = new Applier(
                context,
                target.get(),
                id,
                start,
                handoff,
                new Conflicts(target.get(), subscription, start, suspect),
                new Carriers(
                        replay,
                        sequences,
                        new Spread(context, id, options.applyJobs(), ahead, () -> open(context.target(), id, "share"))),
                oids -> requireNonNull(staff).restart(oids));
        Workplace workplace = new Workplace(
                context,
                subscription,
                applier,
                sequences,
                new Workers(scope, context, id, options.jobs(), options.maxCopyRate()),
                reporter,
                new CopyProgress(context.odometer()),
                () -> writeMarker(source));
        Staff started = new Staff(workplace, watchdog);
        staff = started;
        started.start(scope);

        LOG.info("streaming from {} to {}, from {}", context.source(), context.target(), start.lsn());
        // Even an idle source then has something for the applier to get past.
        writeMarker(source);
        supervise(workplace, started, suspect.isAfter(start.lsn()) ? suspect : start.lsn());
    }

    /** @param recoveredPast once the applier is past this, the last session's error no longer stands */
    private void supervise(Workplace workplace, Staff started, Lsn recoveredPast) {
        String id = workplace.subscription().id();
        RequestStore requests = new RequestStore(control, id);

        passOnSnapshotRequests(requests, started);
        while (!Thread.currentThread().isInterrupted()) {
            if (requests.awaitNews(TICK_MILLIS)) {
                requireNotPaused();
                if (requests.has(RequestStore.Kind.ALL)) {
                    askForNextSession(id);
                    return;
                }
                hearRequests(id, workplace.reporter());
                started.hearOfRequest();
                passOnSnapshotRequests(requests, started);
            }
            scope.throwFailure();
            workplace.progress().publish(new TableStore(control, id));
            if (workplace.applier().position().isAfter(recoveredPast)) {
                workplace.reporter().clear(ProblemStore.STREAM);
            }
        }
        throw new CancellationException("stopping");
    }

    private static void passOnSnapshotRequests(RequestStore requests, Staff started) {
        if (!requests.numbersOf(RequestStore.Kind.SNAPSHOTS).isEmpty()) {
            started.exportSnapshots();
        }
    }

    private void hearRequests(String id, Reporter reporter) {
        new RequestStore(control, id).pending().forEach(request -> reporter.sawRequest(request.number()));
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
        try (Database target = open(context.target(), subscription.id(), "lookup")) {
            return !subscription.settings().noSchema()
                    && target.major() >= sourceMajor
                    && new TableStore(target, subscription.id())
                            .typesIfAllReady()
                            .filter(types -> types.stream()
                                    .allMatch(type -> BinaryType.named(type).isPresent()))
                            .isPresent();
        }
    }

    private Optional<ProblemStore.Entry> lastFailure(String id) {
        return new ProblemStore(control, id)
                .all().stream()
                        .filter(entry -> entry.subject().equals(ProblemStore.STREAM))
                        .findFirst();
    }

    private static Lsn writeMarker(Database source) {
        synchronized (source) {
            return Marker.write(source);
        }
    }

    private Database open(Endpoint endpoint, String id, String purpose) {
        return scope.open(endpoint, Context.sessionPrefix(id) + purpose);
    }
}
