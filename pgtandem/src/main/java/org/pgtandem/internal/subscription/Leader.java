package org.pgtandem.internal.subscription;

import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.check.FilterChecks;
import org.pgtandem.internal.check.Preflight;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.LeaderLock;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.catalog.EffectiveSettings;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.runtime.Supervisor;
import org.pgtandem.internal.source.SourceCleanup;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.source.decode.DecodingFailures;
import org.pgtandem.internal.source.store.SourceFormat;
import org.pgtandem.internal.subscription.audit.ComputedAudit;
import org.pgtandem.internal.subscription.parking.Parker;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Does the work of {@code run} in one direction: takes the leader lock, creates the subscription if necessary, and
 * starts one replication session after another. While the subscription is paused or blocked, the {@link Parker}
 * continues to read the slot. Only the {@link Supervisor}'s thread uses this class.
 *
 * <p>The control connection to the target holds the leader lock. The replication sessions and the parker can open new
 * connections to the target only while that lock is held. The watchdog outlives the control connection, and ends with
 * {@link #close}.
 */
final class Leader implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Leader.class);

    private final CommandContext context;
    private final RunOptions options;
    private final Scope scope;
    private final Supervisor supervisor;
    private final Runnable onFound;
    private final DecodingFailures decodingFailures = new DecodingFailures();

    private boolean subscriptionExists;
    private boolean sourceAccepted;
    private boolean earlierSessionsEnded;
    private boolean paused;
    private @Nullable Watchdog watchdog;

    /** @param onFound called whenever the subscription is found to exist */
    Leader(CommandContext context, RunOptions options, Supervisor supervisor, Runnable onFound) {
        this.context = context;
        this.options = options;
        this.scope = supervisor.scope().child();
        this.supervisor = supervisor;
        this.onFound = onFound;
    }

    CommandContext context() {
        return context;
    }

    /** Waits for the leader lock, and then replicates until the subscription has been cut over. */
    void lead(PgConnection control) {
        SubscriptionStore store = new SubscriptionStore(control);
        Runnable acceptIfFound = () -> store.find(context.name()).ifPresent(this::accept);
        acceptIfFound.run();
        supervisor.awaitLeadership(leaderLock(control), acceptIfFound);
        if (store.find(context.name()).isEmpty()) {
            create(store);
        }
        StoredSubscription found = store.require(context.name());
        accept(found);
        // A session of the previous leader may still hold a lock on the row that is updated next.
        SourceCleanup.terminateSessions(control, found.id());
        earlierSessionsEnded = false;
        store.saveChangeableSettings(found.id(), found.settings().updatedBy(options));
        RequestStore requests = found.state(control).requests();
        requests.listen();
        try (Parker parker = new Parker(whileLeader(control), options.maxParked(), decodingFailures)) {
            supervisor.repeatUntilSuccess(
                    () -> {
                        StoredSubscription current = store.require(context.name());
                        if (!current.isDormant()) {
                            attemptSession(control, current, requests, parker);
                        }
                        return current.isDormant() || isDormant(control);
                    },
                    millis -> requests.awaitNotification((int) millis));
        }
    }

    @Override
    public void close() {
        scope.close();
    }

    private void accept(StoredSubscription subscription) {
        subscription.requireNotDropping();
        subscription.settings().requireAgreement(options);
        subscriptionExists = true;
        onFound.run();
    }

    private LeaderLock leaderLock(PgConnection target) {
        return new LeaderLock(target, context.name());
    }

    private Scope whileLeader(PgConnection control) {
        return Supervisor.leaderOnlyScope(scope, control, this::leaderLock);
    }

    private void create(SubscriptionStore store) {
        if (subscriptionExists) {
            throw Failures.transientFailure("the subscription was dropped");
        }
        CheckReport report = new Preflight(context, options).run(scope);
        Preflight.refuseIfAny(report.obstacles());
        report.warnings().forEach(warning -> LOG.warn("{}", warning.message()));
        PgConnection source = scope.open(context.source(), "pgtandem run");
        try {
            SubscriptionSettings settings = SubscriptionSettings.of(options);
            store.create(
                    context.name(),
                    DatabaseIdentity.of(source),
                    settings.capturesDdl() && !DdlCapture.isAllowed(source) ? settings.withoutTriggers() : settings,
                    options.filters().isEmpty()
                            ? Map.of()
                            : FilterChecks.resolve(new Relations(source), options.filters()));
        } finally {
            scope.handOver(source);
        }
        context.reached(FaultPoint.INTENT_STORED);
    }

    private void attemptSession(
            PgConnection control, StoredSubscription subscription, RequestStore requests, Parker parker) {
        supervisor.recordSessionStart();
        long lastRequest = requests.pending().stream()
                .mapToLong(RequestStore.Request::number)
                .max()
                .orElse(0);
        SubscriptionState state = subscription.state(control);
        try (Scope session = whileLeader(control)) {
            PgConnection source =
                    session.open(context.source(), CommandContext.applicationNamePrefix(subscription.id()) + "control");
            subscription.requireSource(source);
            if (!subscription.settings().onlySequences()) {
                SourceFormat.migrate(source);
            }
            if (!sourceAccepted) {
                FilterChecks.requireSameFilters(source, state.tables(), options.filters());
            }
            sourceAccepted = true;
            if (!earlierSessionsEnded) {
                // A replication session does this too, but none starts while the subscription is paused.
                ResumeCheck.endEarlierSessions(source, control, subscription, false);
                earlierSessionsEnded = true;
            }
            replicate(endDdlCaptureIfRequired(subscription, source, control), session, source, control, parker);
        } catch (RuntimeException | OutOfMemoryError failure) {
            if (Thread.currentThread().isInterrupted() || (!sourceAccepted && failure instanceof PgtandemException)) {
                throw failure;
            }
            if (isDormant(control) || isPaused(control)) {
                return;
            }

            ProblemStore.Entry entry = ProblemStore.Entry.of(ProblemStore.STREAM, "replicate", failure, lastRequest);
            if (!entry.blocking() && entry.origin().hasCommit()) {
                // A conflict was found, and the next replication session still has to apply the transactions before it.
                supervisor.retrySoon();
            }
            supervisor.logFailure(entry.problem(), entry.blocking(), failure);
            state.problems().record(entry);
        }
    }

    private static StoredSubscription endDdlCaptureIfRequired(
            StoredSubscription subscription, PgConnection source, PgConnection control) {
        DdlCapture capture = new DdlCapture(source, subscription);
        if (!capture.mustStopCapturing()) {
            return subscription;
        }
        capture.stopCapturing();
        SubscriptionStore store = new SubscriptionStore(control);
        store.saveChangeableSettings(subscription.id(), subscription.settings().withoutTriggers());
        return store.require(subscription.name());
    }

    private void replicate(
            StoredSubscription subscription, Scope session, PgConnection source, PgConnection control, Parker parker) {
        Watchdog activeWatchdog = watchdog(subscription);
        CommandContext pinned = context.pinnedTo(source);
        boolean pausedNow = isPaused(control);
        parker.stopIfCannotContinue(subscription, source, control);
        if (subscription.phase() == StoredSubscription.Phase.RUNNING
                && !subscription.settings().onlySequences()
                && (pausedNow || isStreamStuck(subscription, control))) {
            parker.startIfPossible(pinned, subscription, source, control);
        }
        if (pausedNow) {
            return;
        }
        if (subscription.settings().onlySequences()) {
            new SequenceSession(context, subscription, session, source, control).run();
        } else {
            EffectiveSettings settings = EffectiveSettings.read(source);
            try {
                new ReplicationSession(
                                pinned.withSourceSettings(settings),
                                settings,
                                options,
                                session,
                                control,
                                activeWatchdog,
                                parker,
                                decodingFailures)
                        .run(subscription, source);
            } catch (DatabaseException | PgtandemException failure) {
                throw !Failures.isTransient(failure) && haveSettingsChanged(settings)
                        ? Failures.transientFailure(ComputedAudit.SETTINGS_CHANGED)
                        : failure;
            }
        }
    }

    /**
     * Returns whether the source's settings have changed. A migration may change a setting and rely on it at once,
     * before the auditor has noticed. The resulting failure is transient.
     */
    private boolean haveSettingsChanged(EffectiveSettings settings) {
        try (PgConnection source = scope.open(context.source(), "pgtandem lookup")) {
            return !settings.refreshed(source).values().equals(settings.values());
        } catch (DatabaseException unreachable) {
            LOG.debug("could not read the source's settings", unreachable);
            return false;
        }
    }

    private boolean isStreamStuck(StoredSubscription subscription, PgConnection control) {
        return subscription.state(control).problems().recoveryState().isStuck(supervisor.keepsFailing());
    }

    private boolean isPaused(PgConnection control) {
        boolean now = new SubscriptionStore(control).require(context.name()).paused();
        if (now != paused) {
            LOG.info(now ? "paused until `pgtandem resume`" : "resumed");
        }
        paused = now;
        return now;
    }

    private Watchdog watchdog(StoredSubscription subscription) {
        if (watchdog == null) {
            watchdog = new Watchdog(subscription);
            watchdog.start(scope, context.source());
            new WatchdogReporter(watchdog, subscription.id()).start(scope, context.target());
        }
        return watchdog;
    }

    private boolean isDormant(PgConnection control) {
        return new SubscriptionStore(control).require(context.name()).isDormant();
    }
}
