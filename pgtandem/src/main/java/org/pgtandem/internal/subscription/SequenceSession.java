package org.pgtandem.internal.subscription;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.runtime.SharedConnection;
import org.pgtandem.internal.target.sequence.SequenceFollower;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.sequence.SequenceProblem;
import org.pgtandem.internal.target.sequence.SequenceSetManager;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.target.store.Upstream;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The counterpart of {@link ReplicationSession} for a subscription that replicates only sequences. The follower runs on
 * its own thread. The calling thread maintains the list of sequences and answers requests.
 */
final class SequenceSession {
    private static final Logger LOG = LoggerFactory.getLogger(SequenceSession.class);
    private static final String SUBJECT = "sequences";
    private static final long MIN_DELAY_MILLIS = 500;
    private static final long DELAY_TO_WORK_RATIO = 20;

    /**
     * The applied position that the follower is given. There are no rows to wait for, so a sequence that was set back
     * on the source is set back on the target at once.
     */
    private static final Lsn MAX_POSITION = new Lsn(-1);

    private final CommandContext context;
    private final StoredSubscription subscription;
    private final Scope scope;
    private final PgConnection source;
    private final PgConnection control;
    private final SubscriptionState state;
    private final SequenceMirror mirror;
    private final SequenceFollower follower;

    SequenceSession(
            CommandContext context,
            StoredSubscription subscription,
            Scope scope,
            PgConnection source,
            PgConnection control) {
        this.context = context;
        this.subscription = subscription;
        this.scope = scope;
        this.source = source;
        this.control = control;
        this.state = subscription.state(control);
        this.mirror = new SequenceMirror(subscription.id(), () -> open(context.source()));
        this.follower = new SequenceFollower(mirror, subscription.id(), () -> MAX_POSITION, () -> {});
    }

    /** Runs until an exception is thrown. */
    void run() {
        SubscriptionStore store = new SubscriptionStore(control);
        store.markRunning(subscription.id(), "", List.of());
        ProblemReporter reporter = new ProblemReporter(new SharedConnection(control), subscription.id(), () -> false);
        RequestStore requests = state.requests();
        mirror.reload(control);
        scope.spawn("sequences", () -> follower.run(new Lazy<>(() -> open(context.target()))));
        LOG.info("following the sequences of {} on {}", context.source(), context.target());
        while (!Thread.currentThread().isInterrupted()
                && !store.require(context.name()).paused()) {
            List<RequestStore.Request> pending = requests.pending();
            long began = System.nanoTime();
            List<String> warnings = updateSequenceList();
            long delayMillis =
                    Math.max(MIN_DELAY_MILLIS, (System.nanoTime() - began) / 1_000_000 * DELAY_TO_WORK_RATIO);
            store.saveWarnings(subscription.id(), warnings);
            reporter.clear(ProblemStore.STREAM);
            if (!pending.isEmpty()) {
                answerRequests(pending, warnings, requests, reporter);
            } else if (warnings.isEmpty() && mirror.problems().isEmpty()) {
                reporter.clear(SUBJECT);
            }
            requests.awaitNotification((int) delayMillis);
            scope.throwFailure();
        }
        throw new CancellationException("stopping");
    }

    /**
     * Updates the list of sequences. Returns warnings about those that the target lacks or defines differently, or that
     * another subscription sets.
     */
    private List<String> updateSequenceList() {
        Upstream.save(source, control, subscription.id());
        SequenceSetManager sequenceSet =
                new SequenceSetManager(source, control, subscription, Mapping.of(context), new Relations(source));
        if (sequenceSet.hasWork() && sequenceSet.update()) {
            mirror.reload(control);
        }
        return Stream.of(
                        Map.entry("the target lacks these sequences of the source: ", sequenceSet.missingOnTarget()),
                        Map.entry(
                                "another subscription sets these sequences, from another source: ",
                                sequenceSet.setByOtherSources().stream()
                                        .map(OtherSubscriptions.Usage::relation)
                                        .toList()),
                        Map.entry(
                                "these sequences have another INCREMENT or CYCLE on the target: ",
                                sequenceSet.mismatched()))
                .filter(finding -> !finding.getValue().isEmpty())
                .map(finding -> finding.getKey() + Lists.abbreviate(finding.getValue()))
                .toList();
    }

    private void answerRequests(
            List<RequestStore.Request> pending,
            List<String> warnings,
            RequestStore requests,
            ProblemReporter reporter) {
        long last = pending.get(pending.size() - 1).number();
        List<SequenceProblem> problems = new ArrayList<>(follower.synchronize(control));
        warnings.forEach(description -> problems.add(new SequenceProblem(description, false)));
        pending.stream()
                .filter(request -> request.kind() != RequestStore.Kind.WAIT)
                .forEach(request -> requests.remove(request.number()));
        try {
            SequenceProblem.requireNone(problems);
            reporter.clear(SUBJECT);
            requests.finishWaitsUpTo(last);
        } catch (PgtandemException failure) {
            reporter.record(ProblemStore.Entry.of(SUBJECT, "set the sequences", failure, last));
        }
    }

    private PgConnection open(Endpoint endpoint) {
        return scope.open(endpoint, CommandContext.applicationNamePrefix(subscription.id()) + "sequences");
    }
}
