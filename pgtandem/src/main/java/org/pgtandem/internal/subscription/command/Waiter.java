package org.pgtandem.internal.subscription.command;

import static java.util.stream.Collectors.joining;

import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.target.store.CutoverStore;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.Status;
import org.pgtandem.model.TableStatus;

/**
 * The {@code wait} command. It stores a request on the target, and polls until the {@code run} process has answered by
 * deleting the request.
 */
public final class Waiter {
    private static final long FIRST_POLL_MILLIS = 10;
    private static final long LONGEST_POLL_MILLIS = 100;

    private final Endpoint endpoint;
    private final String name;
    private @Nullable String id;
    private long request;

    /**
     * Set after a lost connection. If the target has failed over, the new server may never have received the request,
     * and its absence would look like an answer.
     */
    private boolean mustRepeatRequest;

    private String lastStatus = "The target has no such subscription.";

    public Waiter(Endpoint endpoint, String name) {
        this.endpoint = endpoint;
        this.name = name;
    }

    /**
     * Waits until the target has caught up, and reconnects after transient failures. Also throws if the target is then
     * known to differ from the source.
     */
    public void await(Scope scope, Optional<Duration> timeout) {
        Lazy<PgConnection> target = new Lazy<>(() -> scope.open(endpoint, "pgtandem wait"));
        await(target, timeout, () -> isAnswered(target));
    }

    /**
     * Waits on the caller's connection, and fails if that connection is lost. The caller must check for known
     * differences itself.
     */
    public void await(PgConnection target, Optional<Duration> timeout) {
        await(() -> target, timeout, () -> isAnswered(target));
    }

    private void await(Supplier<PgConnection> target, Optional<Duration> timeout, BooleanSupplier answered) {
        Optional<Deadline> deadline = timeout.map(Deadline::after);
        for (long poll = FIRST_POLL_MILLIS; !answered.getAsBoolean(); poll = Math.min(LONGEST_POLL_MILLIS, poll + 1)) {
            if (deadline.filter(Deadline::hasPassed).isPresent()) {
                throw timedOut(target, timeout.orElseThrow());
            }
            Waits.sleep(poll);
        }
    }

    private boolean isAnswered(Lazy<PgConnection> target) {
        try {
            boolean answered = isAnswered(target.get());
            String known = id;
            if (answered && known != null) {
                new SubscriptionState(target.get(), known)
                        .differences()
                        .problem()
                        .ifPresent(problem -> {
                            throw PgtandemException.blocked(problem);
                        });
            }
            return answered;
        } catch (DatabaseException failure) {
            if (!failure.isTransientOrDiskFull()) {
                throw failure;
            }
            mustRepeatRequest = id != null;
            lastStatus = failure.explanation();
            target.reset().ifPresent(PgConnection::close);
            return false;
        }
    }

    private boolean isAnswered(PgConnection target) {
        // Nearly every poll ends with this one query.
        if (id != null
                && !mustRepeatRequest
                && new SubscriptionState(target, id).requests().isUnanswered(request)) {
            return false;
        }
        Optional<StoredSubscription> found = new SubscriptionStore(target).find(name);
        if (found.isPresent() && found.get().phase() == StoredSubscription.Phase.CUT_OVER) {
            return isComplete(found.get(), target);
        }
        String known = id;
        if (known == null) {
            found.filter(subscription -> !subscription.isDormant()).ifPresent(subscription -> {
                subscription.requireNotDropping();
                request = subscription.state(target).requests().add(RequestStore.Kind.WAIT, Map.of());
                id = subscription.id();
            });
            return false;
        }
        SubscriptionState state = new SubscriptionState(target, known);
        RequestStore requests = state.requests();
        if (mustRepeatRequest) {
            request = requests.add(RequestStore.Kind.WAIT, Map.of());
            mustRepeatRequest = false;
        }
        if (!requests.isPending(request)) {
            return true;
        }
        for (ProblemStore.Entry entry : state.problems().all()) {
            if (entry.blocking() && entry.afterRequest() >= request) {
                requests.remove(request);
                throw PgtandemException.blocked(entry.problem());
            }
        }
        return false;
    }

    /**
     * Answers a wait on a subscription that was cut over, whose target has everything that the source ever committed.
     * If a reverse subscription exists and the wait began after the cutover, this throws, because later writes are
     * replicated in the other direction.
     */
    private boolean isComplete(StoredSubscription subscription, PgConnection target) {
        if (id == null
                && new CutoverStore(target, name)
                        .find()
                        .flatMap(CutoverStore.Entry::reverseId)
                        .isPresent()) {
            subscription.requireActive();
        }
        return true;
    }

    private PgtandemException timedOut(Supplier<PgConnection> target, Duration timeout) {
        String known = id;
        if (known != null) {
            try {
                // After a failover, the number may belong to somebody else's request.
                if (!mustRepeatRequest) {
                    new SubscriptionState(target.get(), known).requests().remove(request);
                }
                lastStatus = describe(
                        new StatusReader(null, target.get()).read(name),
                        new SubscriptionStore(target.get()).leaderPid(name).isPresent());
            } catch (DatabaseException failure) {
                lastStatus = failure.explanation();
            }
        }
        return new PgtandemException(
                PgtandemException.Kind.TIMED_OUT,
                Problem.of(
                        "subscription " + Sql.literal(name) + " has not caught up after " + timeout.toMillis() / 1000.0
                                + " s",
                        lastStatus,
                        "See `pgtandem status`."),
                null);
    }

    private static String describe(Status status, boolean running) {
        long ready = status.tables().stream()
                .filter(table -> table.state() == TableStatus.State.READY)
                .count();
        return (running ? "" : "No `run` is up. ") + (status.state() == Status.State.PAUSED ? "It is paused. " : "")
                + ready + " of "
                + status.tables().size() + " tables are ready."
                + status.waitingFor().stream()
                        .map(wait -> " It waits for " + wait + ".")
                        .collect(joining())
                + status.error()
                        .map(error -> " The last error: " + error.message() + ".")
                        .orElse("");
    }
}
