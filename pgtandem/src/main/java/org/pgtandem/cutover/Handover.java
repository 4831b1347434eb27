package org.pgtandem.cutover;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.pgtandem.belongings.LargeObjectMirror;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Waits;
import org.pgtandem.extension.BackgroundWork;
import org.pgtandem.fence.Fence;
import org.pgtandem.fence.Holder;
import org.pgtandem.fence.Sessions;
import org.pgtandem.fence.Tidying;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.source.Leftovers;
import org.pgtandem.state.Context;
import org.pgtandem.state.CutoverStore;
import org.pgtandem.state.EventTriggers;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.HeldBack;
import org.pgtandem.state.SetAside;
import org.pgtandem.state.StoredTable;
import org.pgtandem.state.SubscriptionStore;

/** The steps that follow the decision. Each can be repeated, so a later call finishes what a killed one began. */
final class Handover {
    private static final long PATIENCE_NANOS = Duration.ofSeconds(1).toNanos();

    private final Sides sides;
    private final Database target;
    private final Optional<String> wayBack;
    private final Consumer<Problem> warnings;

    /** @param warnings told of what was held back and cannot be finished */
    Handover(Sides sides, Optional<String> wayBack, Consumer<Problem> warnings) {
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
        new SetAside(target, sides.id()).restore(this::endLockHolders);
        HeldBack held = new HeldBack(target, sides.id());
        held.end();
        held.restore(this::endLockHolders).forEach(warnings);
        startExtensions();
        // An earlier attempt of another subscription may have left the whole database closed.
        new Fence(target)
                .release(holder -> holder.side() == Side.TARGET
                        && (holder.isForDatabase() || holder.subscription().equals(sides.id())));
        sides.context().reached(FaultPoint.CUTOVER_TARGET_OPENED);
    }

    void cleanUp() {
        boolean closedWhole = new Fence(sides.source())
                .holder(sides.id())
                .filter(Holder::isForDatabase)
                .isPresent();
        if (wayBack.isPresent()) {
            // A row that a trigger added here would collide with one from the new primary.
            EventTriggers.muteSession(sides.source());
            // Where others go on working, a large object may be theirs, and a failback must not overwrite it.
            if (closedWhole) {
                new LargeObjectMirror(/* source= */ target, /* target= */ sides.source(), sides.settings()).adoptAll();
            }
        }
        Leftovers.endSessions(sides.source(), sides.id());
        if (closedWhole || wayBack.isPresent()) {
            Leftovers.removeFromSource(sides.source(), sides.subscription(), point -> {});
        } else {
            Leftovers.removeFromBusySource(sides.source(), sides.subscription());
        }
        sides.context().reached(FaultPoint.CUTOVER_SOURCE_CLEANED);
        Tidying.removeFence(target);
        // Last, since it reads every row that has a key which was held back, or a constraint which was set aside.
        new HeldBack(target, sides.id()).validate().forEach(warnings);
        new SetAside(target, sides.id()).validate(true).forEach(warnings);
    }

    /** Only while our claim stands, since without it a later cutover may have left the target again. */
    private void startExtensions() {
        if (new Fence(target).holder(sides.id()).isPresent()) {
            BackgroundWork.start(target, sides.id()).ifPresent(warnings);
        }
    }

    private void record() {
        // Since the decision, a crash of the target may have sent its unlogged tables back to be copied.
        new Progress(sides).unsettled().ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
        // In a failback, the fence of the cutover before gives way to our own claim. Once the subscription has ended,
        // such a fence may be a later cutover's.
        String origin = sides.subscription().source().key();
        new Fence(target)
                .release(holder -> holder.closesTargetOf(sides.context().name(), origin) && isReplicating());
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
        Sessions sessions = new Sessions(target);
        if (new Fence(target).holder(sides.id()).filter(Holder::isForDatabase).isPresent()) {
            sessions.endAll();
        } else {
            sessions.endUsersOf(
                    sides.tables().all().stream().map(StoredTable::name).toList());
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
        long began = System.nanoTime();
        Waits.until(
                () -> {
                    List<Long> sessions = new ArrayList<>(target.numbers(
                            "SELECT pid FROM pg_stat_activity WHERE starts_with(application_name, ?)",
                            Context.sessionPrefix(sides.id())));
                    new SubscriptionStore(target).leader(sides.context().name()).ifPresent(sessions::add);
                    if (System.nanoTime() - began > PATIENCE_NANOS) {
                        target.texts("SELECT pg_terminate_backend(unnest(?::int[]))::text", sessions);
                    }
                    return sessions.isEmpty();
                },
                2);
    }
}
