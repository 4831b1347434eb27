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

/** The steps that follow the decision. Each can be repeated, so a later call finishes what a killed one began. */
final class CutoverCompletion {
    private static final Duration TIME_TO_STOP = Duration.ofSeconds(1);

    private final CutoverSides sides;
    private final PgConnection target;
    private final Optional<String> wayBack;
    private final Consumer<Problem> warnings;

    /** @param warnings told of what was held back and cannot be finished */
    CutoverCompletion(CutoverSides sides, Optional<String> wayBack, Consumer<Problem> warnings) {
        this.warnings = warnings;
        this.sides = sides;
        this.target = sides.target();
        this.wayBack = wayBack;
    }

    /** Once this returns, the new primary takes writes. */
    void openTarget() {
        if (isReplicating()) {
            record();
        }
        sides.context().reached(FaultPoint.CUTOVER_RECORDED);
        stopRun();
        new BypassedConstraints(target, sides.id()).restore(this::endLockHolders);
        SuspendedConstraints held = new SuspendedConstraints(target, sides.id());
        held.end();
        held.restore(this::endLockHolders).forEach(warnings);
        startExtensions();
        // An earlier attempt of another subscription may have left the whole database closed.
        new Fence(target)
                .release(claim -> claim.side() == Side.TARGET
                        && (claim.isForDatabase() || claim.subscription().equals(sides.id())));
        sides.context().reached(FaultPoint.CUTOVER_TARGET_OPENED);
    }

    void cleanUp() {
        boolean closedWhole = new Fence(sides.source())
                .holder(sides.id())
                .filter(FenceClaim::isForDatabase)
                .isPresent();
        if (wayBack.isPresent()) {
            // A row that a trigger added here would collide with one from the new primary.
            UserEventTriggers.muteSession(sides.source());
            // Where others go on working, a large object may be theirs, and a failback must not overwrite it.
            if (closedWhole) {
                new LargeObjectMirror(/* source= */ target, /* target= */ sides.source(), sides.settings()).adoptAll();
            }
        }
        SourceCleanup.endSessions(sides.source(), sides.id());
        if (closedWhole || wayBack.isPresent()) {
            SourceCleanup.removeFromSource(sides.source(), sides.id(), point -> {});
        } else {
            SourceCleanup.removeFromBusySource(sides.source(), sides.id());
        }
        sides.context().reached(FaultPoint.CUTOVER_SOURCE_CLEANED);
        FenceRemoval.removeFence(target);
        // Last, since it reads every row that has a key which was held back, or a constraint which was set aside.
        new SuspendedConstraints(target, sides.id()).validate().forEach(warnings);
        new BypassedConstraints(target, sides.id()).validate(true).forEach(warnings);
    }

    /** Only while our claim stands, since without it a later cutover may have left the target again. */
    private void startExtensions() {
        if (new Fence(target).holder(sides.id()).isPresent()) {
            BackgroundWork.start(target, sides.id()).ifPresent(warnings);
        }
    }

    private void record() {
        // Since the decision, a crash of the target may have sent its unlogged tables back to be copied.
        new CatchUp(sides).unsettled().ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
        // In a failback, the fence of the cutover before gives way to our own claim. Once the subscription has ended,
        // such a fence may be a later cutover's.
        String origin = sides.subscription().source().key();
        new Fence(target).release(claim -> claim.closesTargetOf(sides.context().name(), origin) && isReplicating());
        target.inTransaction(() -> {
            if (new SubscriptionStore(target).markCutOver(sides.id())) {
                sides.record()
                        .save(new CutoverStore.Entry(
                                sides.id(), sides.subscription().source().key(), wayBack, false));
            }
        });
    }

    /** Where the database has other users, only those who are in the replicated tables. */
    private void endLockHolders() {
        ApplicationSessions sessions = new ApplicationSessions(target);
        if (new Fence(target)
                .holder(sides.id())
                .filter(FenceClaim::isForDatabase)
                .isPresent()) {
            sessions.endAll();
        } else {
            sessions.endUsersOf(sides.state().tables().all().stream()
                    .map(table -> table.targetName().inCatalog())
                    .toList());
        }
    }

    private boolean isReplicating() {
        return new SubscriptionStore(target)
                .find(sides.context().name())
                .filter(found -> found.id().equals(sides.id()) && !found.isDormant())
                .isPresent();
    }

    /** Its rows can no longer commit, but sequences know no transactions: a late one would be set back under the application. */
    private void stopRun() {
        Deadline deadline = Deadline.after(TIME_TO_STOP);
        Waits.until(
                () -> {
                    List<Long> sessions = new ArrayList<>(target.queryLongs(
                            "SELECT pid FROM pg_stat_activity WHERE starts_with(application_name, ?)",
                            CommandContext.sessionPrefix(sides.id())));
                    new SubscriptionStore(target).leader(sides.context().name()).ifPresent(sessions::add);
                    if (deadline.hasPassed()) {
                        target.queryStrings("SELECT pg_terminate_backend(unnest(?::int[]))::text", sessions);
                    }
                    return sessions.isEmpty();
                },
                2);
    }
}
