package org.pgtandem.internal.subscription.audit;

import java.util.List;
import java.util.function.BooleanSupplier;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.subscription.sync.UnstreamedData;
import org.pgtandem.internal.target.extension.ExtensionData;
import org.pgtandem.internal.target.sequence.SequenceFollower;
import org.pgtandem.internal.target.sequence.SequenceProblem;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Signal;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Periodically looks for changes that the stream does not report. It also answers {@code wait} requests, which must not
 * succeed while such a change is unhandled.
 *
 * <p>The auditor runs on its own thread. A {@code wait} is answered only by a round that began after the request was
 * seen. In that round the applier passes a new marker, the catalogs are compared, large objects and unlogged tables are
 * refreshed, the sequences are set, and generated columns are compared. Nothing may be left to copy at its end.
 */
public final class Auditor {
    private static final Logger LOG = LoggerFactory.getLogger(Auditor.class);
    private static final String SUBJECT = ProblemStore.AUDIT;
    private static final long MIN_DELAY_MILLIS = 2000;
    private static final long RETRY_MILLIS = 200;

    /**
     * The delay after an audit, as a multiple of the audit's duration. It limits the audit of a large catalog to a
     * small part of the servers' time.
     */
    private static final long DELAY_TO_WORK_RATIO = 200;

    private final ApplierControl applier;
    private final ProblemReporter reporter;
    private final StoredSubscription subscription;
    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionState state;
    private final SequenceFollower sequences;
    private final Audit audit;
    private final ExtensionData extensions;
    private final UnstreamedData unstreamed;
    private final ComputedAudit computed;
    private final RequestStore requests;
    private long nextAuditAt = System.nanoTime() + MIN_DELAY_MILLIS * 1_000_000;
    private List<String> warned = List.of();

    public Auditor(
            StoredSubscription subscription,
            ApplierControl applier,
            ProblemReporter reporter,
            BothSides<PgConnection> sides,
            SequenceFollower sequences,
            Audit audit,
            UnstreamedData unstreamed,
            ComputedAudit computed) {
        this.subscription = subscription;
        this.applier = applier;
        this.reporter = reporter;
        this.source = sides.source();
        this.target = sides.target();
        this.state = subscription.state(target);
        this.sequences = sequences;
        this.audit = audit;
        this.unstreamed = unstreamed;
        this.extensions = new ExtensionData(source, target, subscription);
        this.computed = computed;
        this.requests = state.requests();
    }

    public void run(Signal wake) {
        long delayMillis = MIN_DELAY_MILLIS;
        while (!Thread.currentThread().isInterrupted()) {
            wake.await(delayMillis);
            delayMillis = MIN_DELAY_MILLIS;
            long lastRequest = reporter.lastRequest();
            requireContinuity();
            computed.compareIfDue();
            requests.runIfRequested(RequestStore.Kind.SEQUENCES, () -> sequences.synchronize(target));
            List<Long> repairs = requests.numbersOf(RequestStore.Kind.SCHEMA);
            if (!repairs.isEmpty() && attempt(lastRequest, audit.catalog()::repair)) {
                repairs.forEach(requests::remove);
            }
            if (requests.numbersOf(RequestStore.Kind.WAIT).stream().anyMatch(number -> number <= lastRequest)
                    && hasNoPendingWork(lastRequest)) {
                delayMillis = answerWaits(lastRequest) ? delayMillis : RETRY_MILLIS;
            } else if (System.nanoTime() - nextAuditAt >= 0 || audit.catalog().needsAudit()) {
                long began = System.nanoTime();
                attempt(lastRequest, () -> extensions.synchronize(false, applier::catchUp) && audit());
                long took = System.nanoTime() - began;
                // A change that fails after a long index build has paused the applier all that time.
                nextAuditAt =
                        System.nanoTime() + Math.min(Math.max(60_000_000_000L, took * 10), took * DELAY_TO_WORK_RATIO);
            }
        }
    }

    private boolean answerWaits(long lastRequest) {
        applier.catchUp();
        requireContinuity();
        if (!hasNoPendingWork(lastRequest)) {
            return false;
        }
        boolean succeeded = attempt(lastRequest, () -> {
            boolean complete = extensions.synchronize(true, applier::catchUp) && audit();
            if (complete) {
                unstreamed.refresh(lastRequest);
                SequenceProblem.requireNone(sequences.synchronize(target));
            }
            return complete && computed.compareAll();
        });
        if (!succeeded || !hasNoPendingWork(lastRequest)) {
            return false;
        }
        reporter.clear(ProblemStore.STREAM);
        requests.finishWaitsUpTo(unstreamed.refreshedUpTo());
        return unstreamed.refreshedUpTo() == lastRequest;
    }

    private void requireContinuity() {
        if (new DdlCapture(source, subscription).mustStopCapturing()) {
            // The next replication session continues without event triggers.
            throw Failures.transientFailure(DdlCapture.NO_LOG_TABLE.message());
        }
        SlotContinuity.problem(source, subscription, state.parked()::receivedPosition)
                .ifPresent(problem -> {
                    throw PgtandemException.blocked(problem);
                });
    }

    /**
     * Returns whether no request up to this number, no table copy and no schema step is pending. Requests are read
     * first, because a request that is handled in between shows up in the tables' states.
     */
    private boolean hasNoPendingWork(long lastRequest) {
        return requests.pending().stream()
                        .noneMatch(request -> request.number() <= lastRequest
                                && request.kind().changesTarget())
                && state.tables().notReadyOids().isEmpty()
                && state.steps().count() == 0;
    }

    /** Runs the work, and records or clears the audit's error. Returns the work's result, or false if it failed. */
    private boolean attempt(long lastRequest, BooleanSupplier work) {
        try {
            boolean succeeded = work.getAsBoolean();
            reporter.clear(SUBJECT);
            return succeeded;
        } catch (DatabaseException | PgtandemException failure) {
            if (failure instanceof DatabaseException database && database.isConnectionLostOrCancelled()) {
                throw failure;
            }
            boolean concurrentDdl = failure instanceof DatabaseException database
                    && database.side() == Side.SOURCE
                    && database.mayBeConcurrentDdl();
            ProblemStore.Entry entry = ProblemStore.Entry.of(SUBJECT, "compare the catalogs", failure, lastRequest);
            reporter.record(concurrentDdl ? entry.asTransient() : entry);
            return false;
        }
    }

    private boolean audit() {
        boolean complete;
        try {
            complete = audit.run();
        } catch (PgtandemException blocked) {
            warn(audit.warnings());
            throw blocked;
        }
        warn(audit.warnings());
        return complete;
    }

    private void warn(List<String> warnings) {
        warnings.stream().filter(warning -> !warned.contains(warning)).forEach(LOG::warn);
        warned = warnings;
        new SubscriptionStore(target).saveWarnings(subscription.id(), warnings);
    }
}
