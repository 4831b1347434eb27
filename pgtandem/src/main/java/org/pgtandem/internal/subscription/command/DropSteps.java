package org.pgtandem.internal.subscription.command;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.pgtandem.internal.fence.CutoverLocks;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceClaim;
import org.pgtandem.internal.fence.FenceRemoval;
import org.pgtandem.internal.pg.LeaderLock;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.SourceCleanup;
import org.pgtandem.internal.source.SourceSpec;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.source.store.SourceRegistry;
import org.pgtandem.internal.source.store.StreamStore;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.extension.BackgroundWork;
import org.pgtandem.internal.target.extension.CronJobs;
import org.pgtandem.internal.target.schema.CodeOwner;
import org.pgtandem.internal.target.store.PendingIndex;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.PgtandemException;

/** The steps of {@code drop}, and the output lines that report them. Each step is idempotent. */
final class DropSteps {
    static final String APPLICATION_NAME = "pgtandem drop";

    private final String name;
    private final Scope scope;
    private final boolean unfence;
    private final List<String> outputLines = new ArrayList<>();

    DropSteps(String name, Scope scope, boolean unfence) {
        this.name = name;
        this.scope = scope;
        this.unfence = unfence;
    }

    List<String> outputLines() {
        return List.copyOf(outputLines);
    }

    /** Takes the leader lock, which keeps {@code run} and cutovers out for as long as the connection stays open. */
    void takeLeaderLock(PgConnection target) {
        LeaderLock leaderLock = new LeaderLock(target, name);
        if (!leaderLock.tryAcquireWithRetries()) {
            throw stillRunningError("Its session on the " + target.side() + " has pid "
                    + leaderLock.holderPid().orElse(0L) + ".");
        }
    }

    void takeCutoverLocks(PgConnection connection) {
        if (!new Fence(connection)
                .claimsNamed(name).stream()
                        .allMatch(claim -> CutoverLocks.ofSubscription(connection, claim.subscription())
                                .tryAcquireWithRetries())) {
            throw PgtandemException.refused(
                    "a cutover is at work", null, "Let it finish, or end it with `pgtandem cutover --abort`.");
        }
    }

    /**
     * Drops the subscription from both databases. Its row on the target is deleted last, so that an interrupted drop
     * can be repeated.
     */
    void drop(CommandContext context, StoredSubscription subscription, PgConnection source, PgConnection target) {
        SourceCleanup.terminateSessions(target, subscription.id());
        SourceCleanup.terminateSessions(source, subscription.id());
        new StreamStore(source).markSameNameSubscriptionDropped(name);
        new SubscriptionStore(target).markDropping(subscription.id());
        context.reached(FaultPoint.DROP_BEGUN);
        if (!subscription.settings().onlySequences()) {
            cleanSource(context, subscription.id(), new Watchdog(subscription), source.side());
        }
        cleanTarget(subscription, target);
    }

    void cleanTarget(StoredSubscription subscription, PgConnection target) {
        String id = subscription.id();
        SubscriptionState state = new SubscriptionState(target, id);
        int unfinished = state.tables().notReadyOids().size() + state.steps().count();
        state.steps().newIndexes().forEach(PendingIndex::abandon);
        restoreBypassed(target, id);
        restoreSuspended(target, id);
        BackgroundWork.startMaintenance(target, id);
        if (subscription.settings().noOwner()) {
            CodeOwner.drop(target, id).ifPresent(outcome -> outputLines.add(target.side() + ": " + outcome));
        }
        new SubscriptionStore(target).delete(id);
        outputLines.add(target.side() + ": removed the subscription's state; the replicated schema and rows stay"
                + (unfinished > 0 ? ", but their copy was not complete" : ""));
    }

    /**
     * Cleans only the target, which is a copy of the real target. The slot on the source is left for the real target.
     *
     * @param original the description of the target that owns the slot
     */
    void cleanCopyOfTarget(StoredSubscription subscription, PgConnection target, String original) {
        cleanTarget(subscription, target);
        outputLines.add("source: left as it is, because this target is a copy, and slot " + subscription.objectName()
                + " belongs to " + original + "; if that one is gone, run drop again with it as --target");
    }

    /**
     * Cleans the source when the target is unreachable or has lost the subscription's row. The subscriber is matched by
     * its name and its target's address, since the source stores nothing else about the target.
     */
    void cleanOrphans(CommandContext context, PgConnection source) {
        for (SourceRegistry.Subscriber subscriber : SourceRegistry.subscribers(source)) {
            if (!subscriber.name().equals(name)
                    || !subscriber.target().equals(context.target().toString())) {
                continue;
            }

            if (source.queryBoolean(
                    "SELECT active FROM pg_replication_slots WHERE slot_name = ? AND database = current_database()",
                    SourceSpec.objectNameOf(subscriber.id()))) {
                throw stillRunningError("Its slot on the " + source.side() + " is in use.");
            }
            cleanSource(context, subscriber.id(), Watchdog.withDefaults(subscriber.id()), source.side());
        }
    }

    /** Releases the matching claims. A fenced source stays fenced unless the user gave --unfence. */
    void releaseFence(PgConnection connection, Predicate<FenceClaim> ours) {
        Fence fence = new Fence(connection);
        List<FenceClaim> released = fence.release(
                claim -> claim.name().equals(name) && ours.test(claim) && (unfence || !claim.fencesSource()));
        if (fence.claimsNamed(name).stream().anyMatch(ours)) {
            outputLines.add(connection.side() + ": the fence stays; `pgtandem drop --yes --unfence` lifts it");
        } else if (released.stream().anyMatch(FenceClaim::isRaised) && !fence.isDatabaseFenced()) {
            outputLines.add(connection.side() + ": lifted the fence");
        }
        FenceRemoval.removeFence(connection);
    }

    private void restoreBypassed(PgConnection target, String id) {
        BypassedConstraints bypassed = new BypassedConstraints(target, id);
        bypassed.all()
                .forEach(entry ->
                        outputLines.add(target.side() + ": put back " + entry.what() + ", which was bypassed"));
        bypassed.restore(() -> {});
        bypassed.validate(false).forEach(problem -> outputLines.add(target.side() + ": " + problem));
    }

    /**
     * Reports the cron jobs that are paused, without resuming them. We cannot tell whether the database will serve as a
     * primary or as a copy, and a job that has run on both cannot be undone.
     */
    void reportPausedJobs(PgConnection connection) {
        new CronJobs(connection).pausedNote().ifPresent(note -> outputLines.add(connection.side() + ": " + note));
    }

    private void restoreSuspended(PgConnection target, String id) {
        SuspendedConstraints suspended = new SuspendedConstraints(target, id);
        if (suspended.count() > 0) {
            outputLines.add(target.side() + ": put back the foreign keys, triggers and rules that were suspended");
        }
        suspended.end();
        suspended.release().forEach(problem -> outputLines.add(target.side() + ": " + problem));
    }

    /**
     * Removes a subscriber's objects from its source.
     *
     * @param side the database's side as the user gave it, for the output. The source of a reverse subscription is the
     *     given target
     */
    private void cleanSource(CommandContext context, String id, Watchdog watchdog, Side side) {
        try (Scope cleanupScope = scope.child()) {
            PgConnection source =
                    cleanupScope.open(context.source(), CommandContext.applicationNamePrefix(id) + "drop");
            SourceCleanup.terminateSessions(source, id);
            watchdog.start(cleanupScope, context.source());
            SourceCleanup.removeFromSource(source, id, context.faults())
                    .forEach(action -> outputLines.add(side + ": " + action));
        }
    }

    private PgtandemException stillRunningError(String detail) {
        return PgtandemException.refused(
                "subscription " + Sql.literal(name) + " is running",
                detail,
                "Stop `pgtandem run` and its waiting processes first.");
    }
}
