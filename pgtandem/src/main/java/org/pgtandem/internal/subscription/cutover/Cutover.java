package org.pgtandem.internal.subscription.cutover;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.pgtandem.internal.check.CheckFindings;
import org.pgtandem.internal.check.Preflight;
import org.pgtandem.internal.fence.CutoverLocks;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.LeaderLock;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.subscription.Direction;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.CutoverResult;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The {@code cutover} command.
 *
 * <p>One commit on the source decides the cutover. Until then, a {@link CutoverPreparation} works on its own thread
 * while the calling thread only watches the time limit, so that a server that hangs cannot lengthen the pause in
 * writes. If the preparation fails, the time runs out or the caller is interrupted, the calling thread reopens the
 * source. If it finds there that the deciding commit went through after all, it runs the {@link CutoverCompletion} as
 * after a success.
 *
 * <p>A lock on the source, held by an idle connection, excludes other cutovers of the subscription. A killed command
 * leaves its claims in the fences, from which {@link CutoverHistory} tells the next command where to continue.
 * {@link Hooks} describes when the user's commands run.
 */
public final class Cutover {
    private static final Logger LOG = LoggerFactory.getLogger(Cutover.class);
    private static final long POLL_MILLIS = 10;
    private static final Duration RETRY_TIMEOUT = Duration.ofSeconds(5);

    private record Result(
            String primary, boolean wasFinished, Optional<Duration> pause, boolean hasWayBack, List<Problem> warnings)
            implements CutoverResult {}

    private final CutoverOptions options;
    private final Scope scope;
    private final CutoverSides control;
    private final CutoverHistory history;
    private final Hooks hooks;

    /**
     * The {@link System#nanoTime} at which this command began, if an earlier, interrupted command may have paused
     * writes already.
     */
    private final OptionalLong pausedSince;

    private final List<Problem> warnings = new ArrayList<>();

    public Cutover(CommandContext given, CutoverOptions options, Scope scope) {
        this.options = options;
        this.scope = scope;
        PgConnection source = scope.open(given.source(), CutoverSides.APPLICATION_NAME);
        PgConnection target = scope.open(given.target(), CutoverSides.APPLICATION_NAME);
        Direction direction = Direction.ofCutover(given, target, source);
        CommandContext context = direction.context();
        if (direction.reversed()) {
            source.close();
            target.close();
            source = scope.open(context.source(), CutoverSides.APPLICATION_NAME);
            target = scope.open(context.target(), CutoverSides.APPLICATION_NAME);
        }
        StoredSubscription subscription = lockSubscription(source, target, context.name());
        subscription.requireNotDropping();
        subscription.requireSource(source);
        this.control = new CutoverSides(context, subscription, scope, source, target);
        this.history = new CutoverHistory(control, options, direction.reversed());
        this.pausedSince = history.hasPauseBegun() ? OptionalLong.of(System.nanoTime()) : OptionalLong.empty();
        this.hooks = new Hooks(options, pausedSince.isPresent());
    }

    /**
     * Takes the lock that excludes other cutovers of the subscription. Returns the subscription as read under that
     * lock, since another cutover may have changed it until then.
     */
    private static StoredSubscription lockSubscription(PgConnection source, PgConnection target, String name) {
        SubscriptionStore store = new SubscriptionStore(target);
        String id = store.require(name).id();
        requireLock(CutoverLocks.ofSubscription(source, id));
        String setApplicationName = "SET application_name = " + Sql.literal(CutoverSides.applicationNameOf(id));
        source.configure(setApplicationName);
        target.configure(setApplicationName);
        StoredSubscription subscription = store.require(name);
        return subscription.id().equals(id) ? subscription : lockSubscription(source, target, name);
    }

    private static void requireLock(LeaderLock leaderLock) {
        if (!leaderLock.tryAcquireWithRetries()) {
            throw PgtandemException.refused(
                    "another cutover is at work on the source",
                    null,
                    "Let it finish, or end it with `pgtandem cutover --abort`.");
        }
    }

    /** Returns the checks and steps of a cutover, without performing it. */
    public CheckReport plan() {
        CheckFindings findings = new CheckFindings();
        Optional<CutoverHistory.Finished> finished = history.finished();
        if (finished.isPresent()) {
            findings.plan("nothing, since " + finished.get().primary() + " is the primary already");
        } else if (history.decision().isPresent()) {
            findings.plan("finish the cutover to " + control.context().target() + ", which is decided");
        } else {
            return new CutoverChecks(control, options).runWithPlan();
        }
        return findings;
    }

    public CutoverResult perform() {
        Optional<CutoverHistory.Finished> finished = history.finished();
        if (finished.isPresent()) {
            CutoverHistory.Finished earlier = finished.get();
            return new Result(
                    earlier.primary().toString(),
                    true,
                    Optional.empty(),
                    earlier.hasReverseSubscription(),
                    earlier.warnings());
        }
        Optional<CutoverHistory.Decision> decision = history.decision();
        if (decision.isPresent()) {
            LOG.info(
                    "finishing the cutover to {}, which an earlier command has decided",
                    control.context().target());
            return finish(decision.get().reverseId(), OptionalLong.empty());
        }
        RefreshedViews views = pausedSince.isEmpty() ? RefreshedViews.sinceNow(control) : RefreshedViews.all(control);
        if (pausedSince.isEmpty()) {
            check(control);
        }
        FenceClaims claims = FenceClaims.of(control, options);
        if (claims.onSource().isForDatabase()) {
            requireLock(CutoverLocks.ofDatabase(control.source()));
        }
        return finish(claims.onSource().reverseId(), decide(claims, views));
    }

    private void check(CutoverSides sides) {
        CheckReport report = new CutoverChecks(sides, options).run(pausedSince.isPresent());
        Preflight.refuseIfAny(report.obstacles());
        warnings.addAll(report.warnings());
    }

    /**
     * Runs the preparation up to the deciding commit, or rolls it back and throws. Returns the {@link System#nanoTime}
     * at which writes paused.
     */
    private OptionalLong decide(FenceClaims claims, RefreshedViews views) {
        try (Scope workScope = scope.child()) {
            CutoverSides sides = control.withNewConnections(workScope);
            CutoverPreparation preparation = new CutoverPreparation(sides, claims, views, hooks::beforeFence);
            Thread worker = workScope.spawn("cutover", () -> {
                // Writes are paused already, so the checks count against the time limit, and an obstacle must end the
                // pause.
                if (pausedSince.isPresent()) {
                    check(sides);
                }
                preparation.run();
            });
            Optional<PgtandemException> failure = supervise(worker, preparation, workScope);
            if (failure.isPresent()) {
                hooks.stopBeforeFence();
                sides.source().close();
                rollBack(failure.get(), preparation, workScope);
                requireOwnDecision(claims);
            }
            warnings.addAll(preparation.warnings());
            return preparation.fencedAt();
        }
    }

    /**
     * Throws unless this attempt made the decision. A command that was frozen may find that another command has decided
     * the cutover. That decision has its own reverse subscription, and the other command must finish it.
     */
    private void requireOwnDecision(FenceClaims claims) {
        AtomicBoolean own = new AtomicBoolean();
        runUninterruptibly(() -> runAfterDecision(
                "open the target, so neither side takes writes",
                () -> runWithRetries(fresh ->
                        own.set(new Fence(fresh.open(control.context().source(), CutoverSides.APPLICATION_NAME))
                                .claimOf(control.id())
                                .filter(claim ->
                                        claim.attempt().equals(claims.onSource().attempt()))
                                .isPresent()))));
        if (own.get()) {
            return;
        }
        // Our --before-fence may have run after the other command's --on-ready, and paused the application again.
        if (hooks.hasPauseBegun() && options.onReady().isPresent()) {
            AtomicBoolean open = new AtomicBoolean();
            runUninterruptibly(() -> runWithRetries(
                    fresh -> open.set(new Fence(fresh.open(control.context().target(), CutoverSides.APPLICATION_NAME))
                            .claimOf(control.id())
                            .isEmpty())));
            if (open.get()) {
                hooks.onReady();
            }
        }
        throw new PgtandemException(
                PgtandemException.Kind.FAILED,
                Problem.of("another command has decided the cutover meanwhile", null, "See `pgtandem status`."),
                null);
    }

    private Optional<PgtandemException> supervise(Thread worker, CutoverPreparation preparation, Scope workScope) {
        try {
            while (worker.isAlive()) {
                OptionalLong paused = pausedSince.isPresent() ? pausedSince : preparation.fencedAt();
                if (paused.stream().anyMatch(time -> since(time).compareTo(options.maxDowntime()) > 0)) {
                    return Optional.of(new PgtandemException(
                            PgtandemException.Kind.TIMED_OUT,
                            Problem.of(
                                    "the cutover took longer than --max-downtime, "
                                            + CutoverChecks.formatSeconds(options.maxDowntime()),
                                    "It was " + preparation.activity() + ".",
                                    "Remove the cause or raise the limit, and try again."),
                            null));
                }
                worker.join(POLL_MILLIS);
            }
            workScope.throwFailure();
            return Optional.empty();
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
            return Optional.of(Failures.transientFailure("the cutover was stopped"));
        } catch (RuntimeException | Error failure) {
            return Optional.of(
                    Failures.causedBy(PgtandemException.Kind.FAILED, Failures.describe("cut over", failure), failure));
        }
    }

    /**
     * Reopens the source, undoes the preparation, and throws the failure with the resulting state added. Returns
     * normally only if the cutover turns out to be decided.
     */
    private void rollBack(PgtandemException failure, CutoverPreparation preparation, Scope workScope) {
        AtomicBoolean opened = new AtomicBoolean();
        try {
            runUninterruptibly(() -> runWithRetries(fresh ->
                    opened.set(rollbackFor(fresh.open(control.context().source(), CutoverSides.APPLICATION_NAME))
                            .openSource())));
        } catch (RuntimeException unknown) {
            // Once the deciding commit has been sent, only the source knows whether --on-abort or --on-ready is due.
            String hookFailure =
                    preparation.hasBegunToDecide() ? "" : runOnAbort().orElse("");
            throw withOutcome(
                    failure,
                    "the source may still be fenced",
                    Failures.describe("lift the fence", unknown).detail().orElse("") + " " + hookFailure,
                    "Run the same command with --abort as soon as the source answers.");
        }
        if (!opened.get()) {
            return;
        }
        Optional<String> hookFailure = runOnAbort();
        LOG.info("the fence is down; removing what the cutover has made");
        String unfinished = hookFailure.orElse("");
        try {
            runUninterruptibly(() -> cleanUp(workScope, hookFailure.isEmpty()));
        } catch (RuntimeException cause) {
            Problem problem = Failures.describe("clean up", cause);
            unfinished += " " + problem.detail().orElse(problem.message());
        }
        throw withOutcome(
                failure,
                "the source takes writes as before" + (hookFailure.isPresent() ? ", but --on-abort has failed" : ""),
                unfinished.strip(),
                unfinished.isEmpty() ? "" : "Run the same command with --abort to finish undoing the cutover.");
    }

    /** Runs --on-abort, and returns the reason if it failed. */
    private Optional<String> runOnAbort() {
        try {
            hooks.onAbort();
            return Optional.empty();
        } catch (RuntimeException failure) {
            return Optional.of("--on-abort: "
                    + Failures.describe("run it", failure).detail().orElse(""));
        }
    }

    /**
     * Removes what the preparation has created.
     *
     * @param completely if false, only the reverse subscription is removed, because its slot would retain WAL. The
     *     target's claim then stays as the record that --on-abort is still due
     */
    private void cleanUp(Scope workScope, boolean completely) {
        workScope.close();
        try (Scope fresh = scope.child()) {
            CutoverSides sides = control.withNewConnections(fresh);
            if (completely) {
                rollbackFor(sides.source()).cleanUp(sides.target());
            } else {
                ReverseSubscription.discard(sides.context().name(), sides.source(), sides.target());
            }
        }
    }

    private CutoverRollback rollbackFor(PgConnection source) {
        return new CutoverRollback(control.context().name(), control.id(), source);
    }

    private CutoverResult finish(Optional<String> reverseId, OptionalLong fencedAt) {
        runUninterruptibly(
                () -> runAfterDecision("open the target, so neither side takes writes", () -> openTarget(reverseId)));
        Optional<Duration> pause = fencedAt.stream().mapToObj(Cutover::since).findFirst();
        LOG.info("{} takes the writes now", control.context().target());
        try {
            runAfterDecision("run --on-ready, though the target takes writes", hooks::onReady);
        } finally {
            // Clean up even if the hook has failed, so that the old slot does not keep retaining WAL.
            runAfterDecision(
                    "clean up, though the target takes writes",
                    () -> runWithRetries(
                            fresh -> new CutoverCompletion(control.withNewConnections(fresh), reverseId, warnings::add)
                                    .cleanUp()));
        }
        runAfterDecision(
                "record its end",
                () -> runWithRetries(fresh ->
                        control.withNewConnections(fresh).cutoverStore().markFinished()));
        return new Result(
                control.context().target().toString(), false, pause, reverseId.isPresent(), List.copyOf(warnings));
    }

    private void openTarget(Optional<String> reverseId) {
        try {
            new CutoverCompletion(control, reverseId, warnings::add).openTarget();
        } catch (DatabaseException failure) {
            LOG.debug("opening the target starts over", failure);
            runWithRetries(fresh ->
                    new CutoverCompletion(control.withNewConnections(fresh), reverseId, warnings::add).openTarget());
        }
    }

    private static void runAfterDecision(String action, Runnable work) {
        try {
            work.run();
        } catch (RuntimeException failure) {
            Problem cause = Failures.describe("continue", failure);
            throw Failures.causedBy(
                    PgtandemException.Kind.FAILED,
                    Problem.of(
                            "the cutover is decided, but could not " + action,
                            cause.detail().orElse(cause.message()),
                            "Run the same command again to finish it."),
                    failure);
        }
    }

    /**
     * Runs the work in a new scope, and retries it for a few seconds after a transient failure such as a lost
     * connection.
     */
    private void runWithRetries(Consumer<Scope> work) {
        Deadline deadline = Deadline.after(RETRY_TIMEOUT);
        while (true) {
            try (Scope fresh = scope.child()) {
                work.accept(fresh);
                return;
            } catch (DatabaseException failure) {
                if (!failure.isTransientOrDiskFull() || deadline.hasPassed()) {
                    throw failure;
                }
                Waits.sleep(100);
            }
        }
    }

    /**
     * Runs the work on another thread and waits for it, ignoring interruption. A signal must not cut short the work
     * that ends a pause in writes.
     */
    private static void runUninterruptibly(Runnable work) {
        try (Scope ownScope = new Scope()) {
            Waits.joinUninterruptibly(ownScope.spawn("cutover-end", work));
            ownScope.throwFailure();
        }
    }

    private static PgtandemException withOutcome(
            PgtandemException failure, String outcome, String detail, String hint) {
        Problem problem = failure.problem();
        String details = (problem.detail().orElse("") + " " + detail).strip();
        return Failures.causedBy(
                failure.kind(),
                Problem.of(
                        problem.message() + "; " + outcome,
                        details.isEmpty() ? null : details,
                        hint.isEmpty() ? problem.hint().orElse(null) : hint),
                failure);
    }

    private static Duration since(long nanoTime) {
        return Duration.ofNanos(System.nanoTime() - nanoTime);
    }
}
