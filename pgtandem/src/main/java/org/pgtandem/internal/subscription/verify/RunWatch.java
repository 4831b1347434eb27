package org.pgtandem.internal.subscription.verify;

import static java.util.stream.Collectors.toSet;

import java.time.Duration;
import java.util.Collection;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.internal.util.Waits;

/**
 * Detects that waiting for {@code run} is pointless, because it is absent, blocked or keeps failing. An instance is for
 * one wait.
 */
final class RunWatch {
    static final long POLL_MILLIS = 15;

    private static final Duration FAILURE_TIMEOUT = Duration.ofSeconds(20);

    private final VerifyContext verify;
    private Deadline failureDeadline = Deadline.after(FAILURE_TIMEOUT);

    RunWatch(VerifyContext verify) {
        this.verify = verify;
    }

    /**
     * Returns the reason if no {@code run} is even trying to apply changes: none is up, or the subscription is paused
     * or cut over.
     */
    Optional<NotApplyingReason> reasonIfInactive() {
        SubscriptionStore store = new SubscriptionStore(verify.control());
        StoredSubscription now = store.require(verify.context().name());
        now.requireNotDropping();
        if (now.isDormant() || now.paused()) {
            return reasonOf(now.isDormant() ? NotApplyingReason.Cause.CUT_OVER : NotApplyingReason.Cause.PAUSED);
        }
        return store.leaderPid(now.name()).isEmpty() ? reasonOf(NotApplyingReason.Cause.NO_RUN) : Optional.empty();
    }

    /** Waits up to the given time for a {@code run} that is starting or restarting, and returns whether one is up. */
    boolean awaitRun(Duration timeout) {
        Deadline deadline = Deadline.after(timeout);
        while (reasonIfInactive().isPresent()) {
            if (deadline.hasPassed()) {
                return false;
            }
            Waits.sleep(POLL_MILLIS);
        }
        return true;
    }

    /**
     * Returns why {@code run} is not making progress, or empty if it is worth waiting longer.
     *
     * @param request the number of a pending request. Errors of work that began before it are ignored, since their
     *     cause may be gone
     * @param tables the tables whose copies the caller waits for, in addition to the stream
     */
    Optional<NotApplyingReason> reasonIfNotApplying(long request, Collection<Long> tables) {
        return reasonIfInactive().or(() -> reasonIfFailing(request, tables));
    }

    private Optional<NotApplyingReason> reasonIfFailing(long request, Collection<Long> tables) {
        Set<String> subjects = Stream.concat(
                        Stream.of(ProblemStore.STREAM, ProblemStore.WAL_LIMIT),
                        tables.stream().map(ProblemStore::tableSubject))
                .collect(toSet());
        Optional<ProblemStore.Entry> worst = verify.state().problems().all().stream()
                .filter(entry -> subjects.contains(entry.subject()) && entry.afterRequest() >= request)
                // A copy's transient error is ignored. A copy that was ended to let DDL pass keeps that error for as
                // long as its next attempt takes.
                .filter(entry -> entry.blocking() || entry.subject().equals(ProblemStore.STREAM))
                .findFirst();
        if (worst.isEmpty()) {
            failureDeadline = Deadline.after(FAILURE_TIMEOUT);
        }
        return worst.filter(entry -> entry.blocking() || failureDeadline.hasPassed())
                .map(entry -> new NotApplyingReason(
                        entry.blocking() ? NotApplyingReason.Cause.BLOCKED : NotApplyingReason.Cause.FAILING,
                        Optional.of(entry.problem())));
    }

    private static Optional<NotApplyingReason> reasonOf(NotApplyingReason.Cause cause) {
        return Optional.of(new NotApplyingReason(cause, Optional.empty()));
    }
}
