package org.pgtandem.internal.subscription.cutover;

import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.pg.storage.UserEventTriggers;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.target.extension.BackgroundWork;
import org.pgtandem.internal.target.schema.Baseline;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The steps of a cutover from the first claim to the decision. Until the deciding commit, {@link CutoverRollback} can
 * undo all of them.
 *
 * <p>One thread calls {@link #run}. Another thread, which enforces the time limit, may call the getters such as
 * {@link #fencedAt} and {@link #activity}, and stops the first thread by closing its connections.
 */
final class CutoverPreparation {
    private static final Logger LOG = LoggerFactory.getLogger(CutoverPreparation.class);

    private final CutoverSides sides;
    private final FenceClaims claims;
    private final RefreshedViews views;
    private final Runnable beforeFence;
    private final CatchUp catchUp;
    private final GlobalsTransfer globals;
    private final Fence sourceFence;
    private final Fence targetFence;
    private final WriteStop onSource;
    private final WriteStop onTarget;
    private volatile OptionalLong fencedAt = OptionalLong.empty();
    private volatile String activity = "preparing";
    private volatile boolean begunToDecide;
    private volatile List<Problem> warnings = List.of();

    CutoverPreparation(CutoverSides sides, FenceClaims claims, RefreshedViews views, Runnable beforeFence) {
        this.sides = sides;
        this.claims = claims;
        this.views = views;
        this.beforeFence = beforeFence;
        this.catchUp = new CatchUp(sides);
        this.globals = new GlobalsTransfer(sides);
        this.sourceFence = new Fence(sides.source());
        this.targetFence = new Fence(sides.target());
        this.onSource = new WriteStop(sides, claims.onSource(), now -> activity = now);
        this.onTarget = new WriteStop(sides, claims.onTarget(), now -> activity = now);
    }

    /** Returns the {@link System#nanoTime} at which the pause in writes began, if it has. */
    OptionalLong fencedAt() {
        return fencedAt;
    }

    /** Returns the current step, as a phrase that completes "It was ..." in the timeout message. */
    String activity() {
        return activity;
    }

    /** Returns whether the deciding commit may have been sent. */
    boolean hasBegunToDecide() {
        return begunToDecide;
    }

    List<Problem> warnings() {
        return warnings;
    }

    void run() {
        Optional<ReverseSubscription> reverse = prepare();
        fence();
        sides.context().reached(FaultPoint.CUTOVER_FENCED);
        do {
            drain();
        } while (onSource.fenceLateTables());
        activity = "completing the reverse subscription";
        Runnable startReverse = reverse.map(ReverseSubscription::complete).orElse(() -> {});
        sides.context().reached(FaultPoint.CUTOVER_DRAINED);
        activity = "deciding";
        requireNone(catchUp.notReadyProblem().stream().toList());
        begunToDecide = true;
        sourceFence.makeFinal(claims.onSource(), () -> {
            startReverse.run();
            pauseJobs();
        });
        sides.context().reached(FaultPoint.CUTOVER_COMMITTED);
    }

    private void pauseJobs() {
        Optional<Problem> manualStep = BackgroundWork.handOver(
                sides.source(), sides.target(), sides.subscription(), sides.movesWholeDatabase());
        warnings = Stream.concat(warnings.stream(), manualStep.stream()).toList();
    }

    private Optional<ReverseSubscription> prepare() {
        LOG.info(
                "preparing {}; the application can still write", sides.context().target());
        UserEventTriggers.muteSession(sides.target());
        ReverseSubscription.discard(sides.context().name(), sides.source(), sides.target());
        sourceFence.addClaim(claims.onSource());
        targetFence.addClaim(claims.onTarget());
        sides.context().reached(FaultPoint.CUTOVER_BEGUN);
        WarmUp warmUp = new WarmUp(sides);
        warmUp.requestRefreshes();
        catchUp.awaitAll(Optional.empty());
        // Views that are compared now need no comparison during the pause, unless they are refreshed again.
        views.compare(sides);
        requireNone(sides.state().differences().problem().stream().toList());
        warmUp.analyze();
        globals.synchronize();
        onTarget.prepare();
        onSource.prepare();
        // Creating a table's first trigger updates its row in pg_class, so the auditor compares its definition again.
        // Wait for that now, so that it does not happen during the pause.
        catchUp.awaitAll(Optional.empty());
        sides.context().reached(FaultPoint.CUTOVER_ARMED);
        Optional<ReverseSubscription> reverse = claims.onSource().reverseId().map(id -> {
            LOG.info(
                    "creating the reverse subscription, whose slot waits for the transactions that are open on the target");
            return ReverseSubscription.create(sides, id);
        });
        claims.onSource().reverseId().ifPresent(globals::saveForReverse);
        sides.context().reached(FaultPoint.CUTOVER_WAY_BACK_MADE);
        requireNone(catchUp.notReadyProblem().or(catchUp::lagProblem).stream().toList());
        return reverse;
    }

    /**
     * Fences both databases. The target is fenced first, because otherwise a driver with a list of hosts would switch
     * to the target before it has all the data.
     */
    private void fence() {
        // The raised claim on the target also records that --before-fence may have run, so it must precede the hook.
        onTarget.raise();
        LOG.info("fencing {}", sides.context().source());
        activity = "running --before-fence";
        fencedAt = OptionalLong.of(System.nanoTime());
        beforeFence.run();
        activity = "raising the fence";
        onSource.raise();
        onSource.awaitWriters();
    }

    private void drain() {
        activity = "waiting for the run to apply the rest";
        catchUp.awaitAll(Optional.empty());
        if (!Baseline.isNeeded(sides.settings())) {
            // With these settings the auditor does not look for schema changes, so compare the schemas here.
            activity = "comparing the schemas";
            new SchemaMatch(sides).compareAndRecord(() -> {});
        }
        activity = "comparing the materialized views that were just refreshed";
        views.compare(sides);
        requireNone(catchUp.dataProblems());
        activity = "copying roles and settings";
        warnings = globals.synchronize();
    }

    private static void requireNone(List<Problem> problems) {
        if (!problems.isEmpty()) {
            throw PgtandemException.blocked(problems.get(0));
        }
    }
}
