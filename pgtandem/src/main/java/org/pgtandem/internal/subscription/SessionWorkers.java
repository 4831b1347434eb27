package org.pgtandem.internal.subscription;

import java.util.List;
import java.util.function.Function;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.EffectiveSettings;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.runtime.SharedConnection;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.subscription.audit.Audit;
import org.pgtandem.internal.subscription.audit.Auditor;
import org.pgtandem.internal.subscription.audit.CatalogAudit;
import org.pgtandem.internal.subscription.audit.ComputedAudit;
import org.pgtandem.internal.subscription.sync.CopyProgress;
import org.pgtandem.internal.subscription.sync.CopyScheduler;
import org.pgtandem.internal.subscription.sync.IndexBuilder;
import org.pgtandem.internal.subscription.sync.PostDataRunner;
import org.pgtandem.internal.subscription.sync.TableSync;
import org.pgtandem.internal.subscription.sync.UnstreamedData;
import org.pgtandem.internal.subscription.sync.WorkerPool;
import org.pgtandem.internal.subscription.tables.RequestProcessor;
import org.pgtandem.internal.subscription.tables.TablePublisher;
import org.pgtandem.internal.subscription.tables.TableSetManager;
import org.pgtandem.internal.target.follow.CatalogFollower;
import org.pgtandem.internal.target.sequence.SequenceFollower;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableLifecycle;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.model.RunOptions;

/**
 * Creates and starts the threads that run alongside the applier. Those that only look for work read the stored state
 * through one shared connection. For the work itself, each thread has connections of its own.
 */
final class SessionWorkers {
    private final Scope scope;
    private final CommandContext context;
    private final StoredSubscription subscription;
    private final ApplierControl applier;
    private final SequenceMirror sequences;
    private final CatalogFollower catalog;
    private final SharedConnection shared;
    private final ProblemReporter reporter;
    private final Watchdog watchdog;
    private final SessionSignals signals;

    SessionWorkers(
            Scope scope,
            CommandContext context,
            StoredSubscription subscription,
            ApplierControl applier,
            SequenceMirror sequences,
            CatalogFollower catalog,
            SharedConnection shared,
            ProblemReporter reporter,
            Watchdog watchdog,
            SessionSignals signals) {
        this.scope = scope;
        this.context = context;
        this.subscription = subscription;
        this.applier = applier;
        this.sequences = sequences;
        this.catalog = catalog;
        this.shared = shared;
        this.reporter = reporter;
        this.watchdog = watchdog;
        this.signals = signals;
    }

    void start(RunOptions options, EffectiveSettings settings, CopyProgress progress) {
        WorkerPool workers = new WorkerPool(scope, context, subscription, options.jobs(), options.maxCopyRate());
        SequenceFollower follower =
                new SequenceFollower(sequences, subscription.id(), applier::position, applier::catchUp);
        scope.spawn(
                "snapshots", () -> new SnapshotExporter(context, subscription, applier, scope).run(signals.snapshots));
        scope.spawn("schedule", () -> scheduleCopies(workers, progress));
        scope.spawn("finish", () -> runPostData(workers));
        scope.spawn("index", this::buildIndexes);
        scope.spawn("sequences", () -> follower.run(new Lazy<>(() -> open(context.target(), "sequences"))));
        scope.spawn("tables", this::manageTableSet);
        scope.spawn("audit", () -> audit(workers, follower, settings));
    }

    private void scheduleCopies(WorkerPool workers, CopyProgress progress) {
        TableSync sync = new TableSync(context, applier, sequences, progress, catalog);
        new CopyScheduler(subscription, applier, workers, sync, reporter, signals)
                .run(scope, () -> read(state -> state.tables().notReady()));
    }

    private void runPostData(WorkerPool workers) {
        new PostDataRunner(context, subscription, applier, workers, reporter, signals).run(shared, signals.postData);
    }

    private void buildIndexes() {
        new IndexBuilder(context, subscription, applier, shared, reporter, signals).run(scope, signals.indexes);
    }

    private void manageTableSet() {
        Function<Scope, TablePublisher> publishers =
                job -> new TablePublisher(context, subscription, applier, sequences, job, watchdog);
        new TableSetManager(applier, reporter, signals, watchdog, signals.tableSet, publishers)
                .run(
                        scope,
                        this::processTableRequests,
                        () -> read(state -> state.tables().joiningOrLeaving()));
    }

    /** Processes the requests that name tables. They are rare, so their connections are not kept open. */
    private List<Long> processTableRequests() {
        if (read(state -> state.requests().pending()).stream()
                .allMatch(request -> request.tables().isEmpty())) {
            return List.of();
        }
        try (PgConnection source = open(context.source(), "tables");
                PgConnection target = open(context.target(), "tables")) {
            return requestProcessor(new BothSides<>(source, target)).processAll();
        }
    }

    private <T> T read(Function<SubscriptionState, T> query) {
        return shared.call(target -> query.apply(subscription.state(target)));
    }

    private void audit(WorkerPool workers, SequenceFollower follower, EffectiveSettings settings) {
        BothSides<PgConnection> sides =
                new BothSides<>(open(context.source(), "audit"), open(context.target(), "audit"));
        TableLifecycle lifecycle = subscription.state(sides.target()).lifecycle(applier);
        Audit audit = new Audit(
                context,
                subscription,
                applier,
                sequences,
                sides,
                requestProcessor(sides),
                new CatalogAudit(catalog, subscription, applier, sequences, sides, signals, context.counters()),
                signals);
        UnstreamedData unstreamed =
                new UnstreamedData(subscription, workers, lifecycle, sides, watchdog::withFastPolling);
        ComputedAudit computed =
                new ComputedAudit(context, settings, subscription, applier, scope, sides, watchdog::withFastPolling);
        new Auditor(subscription, applier, reporter, sides, follower, audit, unstreamed, computed).run(signals.audit);
    }

    private RequestProcessor requestProcessor(BothSides<PgConnection> sides) {
        SubscriptionState state = subscription.state(sides.target());
        return new RequestProcessor(context, subscription, sides.source(), state, state.lifecycle(applier), reporter);
    }

    private PgConnection open(Endpoint endpoint, String purpose) {
        return scope.open(endpoint, CommandContext.applicationNamePrefix(subscription.id()) + purpose);
    }
}
