package org.pgtandem.internal.subscription.cutover;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.pgtandem.internal.fence.ApplicationSessions;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceClaim;
import org.pgtandem.internal.fence.FenceRemoval;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.storage.UserEventTriggers;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.source.SourceCleanup;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.extension.BackgroundWork;
import org.pgtandem.internal.target.largeobject.LargeObjectMirror;
import org.pgtandem.internal.target.store.CutoverStore;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * The steps of a cutover that follow the decision. Each is idempotent, so a later command can finish what a killed
 * command began.
 */
final class CutoverCompletion {
    private static final Duration STOP_TIMEOUT = Duration.ofSeconds(1);

    private final CutoverSides sides;
    private final PgConnection target;
    private final Optional<String> reverseId;
    private final Consumer<Problem> warnings;

    /**
     * Prepares to complete a decided cutover.
     *
     * @param warnings receives the problems that do not stop the cutover, such as a suspended or bypassed constraint
     *     that cannot be restored or validated
     */
    CutoverCompletion(CutoverSides sides, Optional<String> reverseId, Consumer<Problem> warnings) {
        this.warnings = warnings;
        this.sides = sides;
        this.target = sides.target();
        this.reverseId = reverseId;
    }

    /**
     * Ends the subscription, restores the target's constraints and lifts its fence. When this returns, the new primary
     * accepts writes.
     */
    void openTarget() {
        if (isReplicating()) {
            recordCutover();
        }
        sides.context().reached(FaultPoint.CUTOVER_RECORDED);
        stopRun();
        new BypassedConstraints(target, sides.id()).restore(this::endLockHolders);
        SuspendedConstraints suspended = new SuspendedConstraints(target, sides.id());
        suspended.end();
        suspended.restore(this::endLockHolders).forEach(warnings);
        startExtensions();
        // An earlier cutover attempt of another subscription may have left the whole database fenced.
        new Fence(target)
                .release(claim -> claim.side() == Side.TARGET
                        && (claim.isForDatabase() || claim.subscription().equals(sides.id())));
        sides.context().reached(FaultPoint.CUTOVER_TARGET_OPENED);
    }

    void cleanUp() {
        boolean fencedWholeDatabase = new Fence(sides.source())
                .claimOf(sides.id())
                .filter(FenceClaim::isForDatabase)
                .isPresent();
        if (reverseId.isPresent()) {
            // A row that an event trigger inserted on the old primary would collide with a row replicated from the new
            // primary.
            UserEventTriggers.muteSession(sides.source());
            // If other applications still use the old primary, a large object may be theirs, and a failback must not
            // overwrite it.
            if (fencedWholeDatabase) {
                new LargeObjectMirror(/* source= */ target, /* target= */ sides.source(), sides.settings())
                        .registerAllAsCopies();
            }
        }
        SourceCleanup.terminateSessions(sides.source(), sides.id());
        if (fencedWholeDatabase || reverseId.isPresent()) {
            SourceCleanup.removeFromSource(sides.source(), sides.id(), point -> {});
        } else {
            SourceCleanup.removeFromBusySource(sides.source(), sides.id());
        }
        sides.context().reached(FaultPoint.CUTOVER_SOURCE_CLEANED);
        FenceRemoval.removeFence(target);
        // Validation comes last, because it reads every row of the tables that had a suspended foreign key or a
        // bypassed constraint.
        new SuspendedConstraints(target, sides.id()).validate().forEach(warnings);
        new BypassedConstraints(target, sides.id()).validate(true).forEach(warnings);
    }

    /**
     * Starts the background work of the target's extensions, but only while our claim exists. Once the claim is gone, a
     * later cutover may have moved the application off the target again.
     */
    private void startExtensions() {
        if (new Fence(target).claimOf(sides.id()).isPresent()) {
            BackgroundWork.start(target, sides.id()).ifPresent(warnings);
        }
    }

    private void recordCutover() {
        // If the target has crashed since the decision, its unlogged tables may have been requeued.
        new CatchUp(sides).notReadyProblem().ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
        // In a failback, our own claim replaces the claim of the previous cutover. That is safe only while the
        // subscription is active: afterwards such a claim may belong to a later cutover.
        String origin = sides.subscription().source().key();
        new Fence(target).release(claim -> claim.fencesTargetOf(sides.context().name(), origin) && isReplicating());
        target.inTransaction(() -> {
            if (new SubscriptionStore(target).markCutOver(sides.id())) {
                sides.cutoverStore()
                        .save(new CutoverStore.Entry(
                                sides.id(), sides.subscription().source().key(), reverseId, false));
            }
        });
    }

    /**
     * Terminates the application's sessions on the target. If only a selection is fenced, the database has other users,
     * so only the sessions that use the replicated tables are terminated.
     */
    private void endLockHolders() {
        ApplicationSessions sessions = new ApplicationSessions(target);
        if (new Fence(target)
                .claimOf(sides.id())
                .filter(FenceClaim::isForDatabase)
                .isPresent()) {
            sessions.terminateAll();
        } else {
            sessions.terminateUsersOf(sides.state().tables().all().stream()
                    .map(table -> table.targetName().toTableName())
                    .toList());
        }
    }

    private boolean isReplicating() {
        return new SubscriptionStore(target)
                .find(sides.context().name())
                .filter(found -> found.id().equals(sides.id()) && !found.isDormant())
                .isPresent();
    }

    /**
     * Waits for the {@code run} process's sessions on the target to end, and terminates them after
     * {@link #STOP_TIMEOUT}. Their row changes can no longer commit, but {@code setval} is not transactional, so a late
     * call could set a sequence back while the application uses it.
     */
    private void stopRun() {
        Deadline deadline = Deadline.after(STOP_TIMEOUT);
        Waits.until(
                () -> {
                    List<Long> sessions = new ArrayList<>(target.queryLongs(
                            "SELECT pid FROM pg_stat_activity WHERE starts_with(application_name, ?)",
                            CommandContext.applicationNamePrefix(sides.id())));
                    new SubscriptionStore(target)
                            .leaderPid(sides.context().name())
                            .ifPresent(sessions::add);
                    if (deadline.hasPassed()) {
                        target.queryStrings("SELECT pg_terminate_backend(unnest(?::int[]))::text", sessions);
                    }
                    return sessions.isEmpty();
                },
                2);
    }
}
