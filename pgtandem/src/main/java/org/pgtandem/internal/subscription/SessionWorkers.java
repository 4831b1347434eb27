package org.pgtandem.internal.subscription;

import java.util.function.Function;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.subscription.audit.Audit;
import org.pgtandem.internal.subscription.audit.Auditor;
import org.pgtandem.internal.subscription.audit.ComputedAudit;
import org.pgtandem.internal.subscription.sync.CopyProgress;
import org.pgtandem.internal.subscription.sync.CopyScheduler;
import org.pgtandem.internal.subscription.sync.PostDataRunner;
import org.pgtandem.internal.subscription.sync.TableSync;
import org.pgtandem.internal.subscription.sync.UnstreamedData;
import org.pgtandem.internal.subscription.sync.WorkerPool;
import org.pgtandem.internal.subscription.tables.RequestProcessor;
import org.pgtandem.internal.subscription.tables.TablePublisher;
import org.pgtandem.internal.subscription.tables.TableSetManager;
import org.pgtandem.internal.target.sequence.SequenceFollower;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableLifecycle;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.model.RunOptions;

/** Creates and starts the threads that run alongside the applier. Each thread opens its own connections. */
final class SessionWorkers {
    private final Scope scope;
    private final CommandContext context;
    private final StoredSubscription subscription;
    private final ApplierControl applier;
    private final SequenceMirror sequences;
    private final ProblemReporter reporter;
    private final Watchdog watchdog;
    private final SessionSignals signals;

    SessionWorkers(
            Scope scope,
            CommandContext context,
            StoredSubscription subscription,
            ApplierControl applier,
            SequenceMirror sequences,
            ProblemReporter reporter,
            Watchdog watchdog,
            SessionSignals signals) {
        this.scope = scope;
        this.context = context;
        this.subscription = subscription;
        this.applier = applier;
        this.sequences = sequences;
        this.reporter = reporter;
        this.watchdog = watchdog;
        this.signals = signals;
    }

    void start(RunOptions options, CopyProgress progress) {
        WorkerPool workers = new WorkerPool(scope, context, subscription, options.jobs(), options.maxCopyRate());
        SequenceFollower follower =
                new SequenceFollower(sequences, subscription.id(), applier::position, applier::catchUp);
        scope.spawn(
                "snapshots", () -> new SnapshotExporter(context, subscription, applier, scope).run(signals.snapshots));
        scope.spawn("schedule", () -> scheduleCopies(workers, progress));
        scope.spawn("finish", () -> runPostData(workers));
        scope.spawn("sequences", () -> follower.run(new Lazy<>(() -> open(context.target(), "sequences"))));
        scope.spawn("tables", this::manageTableSet);
        scope.spawn("audit", () -> audit(workers, follower));
    }

    private void scheduleCopies(WorkerPool workers, CopyProgress progress) {
        TableSync sync = new TableSync(context, applier, sequences, progress);
        new CopyScheduler(subscription, applier, workers, sync, reporter, signals)
                .run(
                        scope,
                        subscription.state(open(context.target(), "schedule")).tables());
    }

    private void runPostData(WorkerPool workers) {
        new PostDataRunner(context, subscription, applier, workers, reporter, signals)
                .run(open(context.target(), "finish"), signals.postData);
    }

    private void manageTableSet() {
        BothSides<PgConnection> sides = openBoth("tables");
        Function<Scope, TablePublisher> publishers =
                job -> new TablePublisher(context, subscription, applier, sequences, job, watchdog);
        new TableSetManager(applier, reporter, signals, watchdog, signals.tableSet, publishers)
                .run(
                        scope,
                        requestProcessor(sides),
                        subscription.state(sides.target()).tables());
    }

    private void audit(WorkerPool workers, SequenceFollower follower) {
        BothSides<PgConnection> sides = openBoth("audit");
        TableLifecycle lifecycle = subscription.state(sides.target()).lifecycle(applier);
        Audit audit = new Audit(context, subscription, applier, sequences, sides, requestProcessor(sides), signals);
        UnstreamedData unstreamed =
                new UnstreamedData(subscription, workers, lifecycle, sides, watchdog::withFastPolling);
        ComputedAudit computed =
                new ComputedAudit(context, subscription, applier, scope, sides, watchdog::withFastPolling);
        new Auditor(subscription, applier, reporter, sides, follower, audit, unstreamed, computed).run(signals.audit);
    }

    private RequestProcessor requestProcessor(BothSides<PgConnection> sides) {
        SubscriptionState state = subscription.state(sides.target());
        return new RequestProcessor(context, subscription, sides.source(), state, state.lifecycle(applier), reporter);
    }

    private BothSides<PgConnection> openBoth(String purpose) {
        return new BothSides<>(open(context.source(), purpose), open(context.target(), purpose));
    }

    private PgConnection open(Endpoint endpoint, String purpose) {
        return scope.open(endpoint, CommandContext.applicationNamePrefix(subscription.id()) + purpose);
    }
}
