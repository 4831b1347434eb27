package org.pgtandem.internal.subscription;

import java.sql.SQLException;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.check.FilterChecks;
import org.pgtandem.internal.check.Preflight;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.catalog.EffectiveSettings;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Retries;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.SourceCleanup;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.source.store.SourceFormat;
import org.pgtandem.internal.subscription.audit.ComputedAudit;
import org.pgtandem.internal.subscription.parking.Parker;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A run's work in one direction: takes the right to run, creates the subscription if need be, and starts one session
 * after another. While they are paused or blocked, it has the {@link org.pgtandem.internal.subscription.parking.Parker} keep the slot moving. Only the run's thread uses it.
 *
 * <p>The right to run is an advisory lock on the target, held by the control connection, so it passes to a standby when this process or that connection dies or falls silent. The watchdog outlasts that connection, and ends with {@link
 * #close}.
 *
 * <p>A run that was frozen does not know at once that it has been replaced. Its successor ends the connections that it
 * had, and a new one to the target is refused unless the lock is still ours once it is open.
 */
final class Leader implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Leader.class);
    private static final long STANDBY_POLL_MILLIS = 200;

    private final CommandContext context;
    private final RunOptions options;
    private final Scope scope;
    private final Retries retries;
    private final Runnable onFound;

    private boolean subscriptionExists;
    private boolean sourceAccepted;
    private boolean sourceCleared;
    private boolean paused;
    private @Nullable Watchdog watchdog;

    /** @param onFound told whenever the subscription is seen to exist */
    Leader(CommandContext context, RunOptions options, Scope scope, Retries retries, Runnable onFound) {
        this.context = context;
        this.options = options;
        this.scope = scope;
        this.retries = retries;
        this.onFound = onFound;
    }

    CommandContext context() {
        return context;
    }

    /** Returns when the subscription has been cut over. */
    void lead(PgConnection control) {
        SubscriptionStore store = new SubscriptionStore(control);
        store.find(context.name()).ifPresent(this::accept);
        awaitLeadership(store);
        if (store.find(context.name()).isEmpty()) {
            create(store);
        }
        StoredSubscription found = store.require(context.name());
        accept(found);
        // A predecessor's session may hold the very row that is written next.
        SourceCleanup.endSessions(control, found.id());
        sourceCleared = false;
        store.saveChangeableSettings(found.id(), found.settings().updatedBy(options));
        RequestStore requests = new RequestStore(control, found.id());
        requests.listen();
        try (Parker parker =
                new Parker(scope.child(opened -> requireLeadership(opened, control)), options.maxParked())) {
            while (!Thread.currentThread().isInterrupted() && !isDormant(control)) {
                attempt(control, store.require(context.name()), requests, parker);
                if (!isDormant(control)) {
                    requests.awaitNews((int) retries.nextPause());
                }
            }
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

    private void awaitLeadership(SubscriptionStore store) {
        // A run that was just killed can keep its lock for a moment, which is not worth a word.
        for (int round = 0; !store.tryLead(context.name()); round++) {
            if (round == 5) {
                context.counters().setStandby(true);
                LOG.info(
                        "another run has this subscription (pid {} on the target); waiting as its standby",
                        store.leader(context.name()).orElse(0L));
            }
            store.find(context.name()).ifPresent(this::accept);
            Waits.sleep(STANDBY_POLL_MILLIS);
        }
        context.counters().setStandby(false);
    }

    private void create(SubscriptionStore store) {
        if (subscriptionExists) {
            throw Failures.transientFailure("the subscription was dropped");
        }
        try (Scope checking = scope.child()) {
            CheckReport report = new Preflight(context, options).run(checking);
            Preflight.refuse(report.obstacles());
            report.warnings().forEach(warning -> LOG.warn("{}", warning.message()));
            PgConnection source = checking.open(context.source(), "pgtandem run");
            SubscriptionSettings settings = SubscriptionSettings.of(options);
            store.create(
                    context.name(),
                    DatabaseIdentity.of(source),
                    settings.capturesDdl() && !DdlCapture.isAllowed(source) ? settings.withoutTriggers() : settings,
                    FilterChecks.resolve(new Relations(source), options.filters()));
        }
        context.reached(FaultPoint.INTENT_STORED);
    }

    private void attempt(PgConnection control, StoredSubscription subscription, RequestStore requests, Parker parker) {
        long began = System.nanoTime();
        long lastRequest = requests.pending().stream()
                .mapToLong(RequestStore.Request::number)
                .max()
                .orElse(0);
        try (Scope session = scope.child(opened -> requireLeadership(opened, control))) {
            PgConnection source =
                    session.open(context.source(), CommandContext.sessionPrefix(subscription.id()) + "control");
            subscription.requireSource(source);
            if (!subscription.settings().onlySequences()) {
                SourceFormat.migrate(source);
            }
            if (!sourceAccepted) {
                FilterChecks.requireAgreement(source, new TableStore(control, subscription.id()), options.filters());
            }
            sourceAccepted = true;
            if (!sourceCleared) {
                // While paused, no session would do it.
                ResumeCheck.endEarlierSessions(source, control, subscription, false);
                sourceCleared = true;
            }
            replicate(endCaptureIfItMust(subscription, source, control), session, source, control, parker);
        } catch (RuntimeException | OutOfMemoryError failure) {
            if (Thread.currentThread().isInterrupted() || (!sourceAccepted && failure instanceof PgtandemException)) {
                throw failure;
            }
            if (isDormant(control) || isPaused(control)) {
                return;
            }
            retries.noteAttemptSince(began);
            ProblemStore.Entry entry = ProblemStore.Entry.of(ProblemStore.STREAM, "replicate", failure, lastRequest);
            if (!entry.blocking() && entry.problem().position().isPresent()) {
                // A conflict has been found, and the next session has the transactions before it to apply.
                retries.hurry();
            }
            retries.log(entry.problem(), entry.blocking(), failure);
            new ProblemStore(control, subscription.id()).record(entry);
        }
    }

    private static StoredSubscription endCaptureIfItMust(
            StoredSubscription subscription, PgConnection source, PgConnection control) {
        SubscriptionSettings settings = new DdlCapture(source, subscription).settingsToGoOn();
        if (settings.equals(subscription.settings())) {
            return subscription;
        }
        SubscriptionStore store = new SubscriptionStore(control);
        store.saveChangeableSettings(subscription.id(), settings);
        return store.require(subscription.name());
    }

    private void requireLeadership(PgConnection opened, PgConnection control) {
        if (opened.side() == control.side()
                && !new SubscriptionStore(opened).leader(context.name()).equals(Optional.of(control.pid()))) {
            throw new DatabaseException(
                    opened.side(), new SQLException("the connection that held the right to run was lost", "08006"));
        }
    }

    private void replicate(
            StoredSubscription subscription, Scope session, PgConnection source, PgConnection control, Parker parker) {
        Watchdog watching = watchdog(subscription);
        CommandContext pinned = context.pinnedTo(source);
        boolean pausedNow = isPaused(control);
        parker.stopIfUnfit(subscription, source, control);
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
                new ReplicationSession(pinned.computingUnder(settings), options, session, control, watching, parker)
                        .run(subscription, source);
            } catch (DatabaseException | PgtandemException failure) {
                throw !Failures.isTransient(failure) && haveChanged(settings)
                        ? Failures.transientFailure(ComputedAudit.SETTINGS_CHANGED)
                        : failure;
            }
        }
    }

    /** A migration may set a setting and rely on it at once, before the auditor has noticed. That failure needs no person. */
    private boolean haveChanged(EffectiveSettings settings) {
        try (PgConnection source = scope.open(context.source(), "pgtandem lookup")) {
            return !settings.refreshed(source).values().equals(settings.values());
        } catch (DatabaseException unreachable) {
            LOG.debug("could not read the source's settings", unreachable);
            return false;
        }
    }

    /** Whether the last session was blocked, or failed like the several before it. */
    private boolean isStreamStuck(StoredSubscription subscription, PgConnection control) {
        return new ProblemStore(control, subscription.id())
                .all().stream()
                        .anyMatch(entry -> entry.subject().equals(ProblemStore.STREAM)
                                && (entry.blocking() || retries.isPersistent()));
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
            watchdog.start(scope, context);
        }
        return watchdog;
    }

    private boolean isDormant(PgConnection control) {
        return new SubscriptionStore(control).require(context.name()).isDormant();
    }
}
