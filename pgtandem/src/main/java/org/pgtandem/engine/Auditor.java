package org.pgtandem.engine;

import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Signal;
import org.pgtandem.copy.UnstreamedData;
import org.pgtandem.copy.Workplace;
import org.pgtandem.extension.ExtensionData;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.sequence.SequenceFollower;
import org.pgtandem.sequence.Trouble;
import org.pgtandem.source.Capture;
import org.pgtandem.source.Continuity;
import org.pgtandem.state.ParkStore;
import org.pgtandem.state.ProblemStore;
import org.pgtandem.state.RequestStore;
import org.pgtandem.state.StepStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.SubscriptionStore;
import org.pgtandem.state.TableStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Looks, now and then, for what the stream does not tell; and answers {@code wait}, which must not succeed over any of
 * it.
 *
 * <p>It has a thread of its own. A {@code wait} is answered only by a round that began after it was heard: the applier
 * passes a fresh marker, the catalogs are compared, large objects and unlogged tables are refreshed,
 * nothing is left to copy, the sequences are set, and generated columns are compared.
 */
final class Auditor {
    private static final Logger LOG = LoggerFactory.getLogger(Auditor.class);
    private static final String SUBJECT = ProblemStore.AUDIT;
    private static final long SHORTEST_PAUSE_MILLIS = 2000;
    private static final long RETRY_MILLIS = 200;

    /** Keeps the audit of a large catalog to a small share of the servers' time. */
    private static final long PAUSE_TO_WORK = 200;

    /** What reading a catalog can fail with while DDL changes it. */
    private static final String[] OVERTAKEN = {
        DatabaseException.UNDEFINED_TABLE, DatabaseException.UNDEFINED_SCHEMA, "XX000"
    };

    private final Workplace workplace;
    private final StoredSubscription subscription;
    private final Database source;
    private final Database target;
    private final SequenceFollower sequences;
    private final Audit audit;
    private final ExtensionData extensions;
    private final UnstreamedData unstreamed;
    private final ComputedAudit computed;
    private final RequestStore requests;
    private long nextAuditAt = System.nanoTime() + SHORTEST_PAUSE_MILLIS * 1_000_000;
    private List<String> warned = List.of();

    Auditor(
            Workplace workplace,
            Scope scope,
            Database source,
            Database target,
            SequenceFollower sequences,
            Watchdog watchdog,
            Consumer<List<Long>> onChange) {
        this.workplace = workplace;
        this.subscription = workplace.subscription();
        this.source = source;
        this.target = target;
        this.sequences = sequences;
        this.audit = new Audit(workplace, source, target, onChange);
        this.unstreamed = new UnstreamedData(workplace, new Both<>(source, target), watchdog::whileAlert, onChange);
        this.extensions = new ExtensionData(source, target, subscription);
        this.computed = new ComputedAudit(workplace, scope, new Both<>(source, target), watchdog::whileAlert, onChange);
        this.requests = new RequestStore(target, subscription.id());
    }

    void run(Signal wake) {
        long pause = SHORTEST_PAUSE_MILLIS;
        while (!Thread.currentThread().isInterrupted()) {
            wake.await(pause);
            pause = SHORTEST_PAUSE_MILLIS;
            long lastRequest = workplace.reporter().lastRequest();
            requireContinuity();
            computed.watch();
            requests.serve(RequestStore.Kind.SEQUENCES, () -> sequences.settle(target));
            if (requests.numbersOf(RequestStore.Kind.WAIT).stream().anyMatch(number -> number <= lastRequest)
                    && isSettled(lastRequest)) {
                pause = answerWaits(lastRequest) ? pause : RETRY_MILLIS;
            } else if (System.nanoTime() - nextAuditAt >= 0) {
                long began = System.nanoTime();
                attempt(lastRequest, () -> extensions.synchronize(false, workplace::catchUp) && audit());
                nextAuditAt =
                        System.nanoTime() + Math.min(60_000_000_000L, (System.nanoTime() - began) * PAUSE_TO_WORK);
            }
        }
    }

    private boolean answerWaits(long lastRequest) {
        workplace.catchUp();
        requireContinuity();
        if (!isSettled(lastRequest)) {
            return false;
        }
        boolean allWell = attempt(lastRequest, () -> {
            boolean complete = extensions.synchronize(true, workplace::catchUp) && audit();
            if (complete) {
                unstreamed.refresh(lastRequest);
                Trouble.requireNone(sequences.settle(target));
            }
            return complete && computed.settle();
        });
        if (!allWell || !isSettled(lastRequest)) {
            return false;
        }
        workplace.reporter().clear(ProblemStore.STREAM);
        requests.finishWaitsUpTo(unstreamed.refreshedUpTo());
        return unstreamed.refreshedUpTo() == lastRequest;
    }

    private void requireContinuity() {
        if (new Capture(source, subscription).mustEnd()) {
            // The next session goes on without event triggers.
            throw Failures.passing(Capture.NO_LOG_TABLE.message());
        }
        Continuity.problem(source, subscription, new ParkStore(target, subscription.id())::received)
                .ifPresent(problem -> {
                    throw PgtandemException.blocked(problem);
                });
    }

    /** Requests are looked at first: one that is taken meanwhile has left its mark on the tables. */
    private boolean isSettled(long lastRequest) {
        return requests.pending().stream()
                        .noneMatch(request -> request.number() <= lastRequest
                                && request.kind().isWork())
                && new TableStore(target, subscription.id()).notReadyOids().isEmpty()
                && new StepStore(target, subscription.id()).count() == 0;
    }

    /** Returns whether all is well. */
    private boolean attempt(long lastRequest, BooleanSupplier work) {
        try {
            boolean allWell = work.getAsBoolean();
            workplace.reporter().clear(SUBJECT);
            return allWell;
        } catch (DatabaseException | PgtandemException failure) {
            if (failure instanceof DatabaseException database && database.hasState("08", "57")) {
                throw failure;
            }
            boolean overtaken = failure instanceof DatabaseException database
                    && database.side() == Side.SOURCE
                    && database.hasState(OVERTAKEN);
            workplace
                    .reporter()
                    .record(new ProblemStore.Entry(
                            SUBJECT,
                            Failures.describe("compare the catalogs", failure),
                            !overtaken && !Failures.isPassing(failure),
                            lastRequest));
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
