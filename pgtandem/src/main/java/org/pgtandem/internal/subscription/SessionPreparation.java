package org.pgtandem.internal.subscription;

import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.source.SourceCleanup;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.subscription.parking.Parker;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.store.PositionStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Prepares a replication session before any of its threads start. This terminates the sessions that earlier replication
 * sessions have left, finishes creating the subscription, raises the epoch, and checks that the stream continues at the
 * target's position.
 */
final class SessionPreparation {
    /** The subscription in its running phase, and the position from which to continue in the new epoch. */
    record Prepared(StoredSubscription subscription, PositionStore.Position position) {}

    private final CommandContext context;
    private final Scope scope;
    private final PgConnection source;
    private final PgConnection control;
    private final Watchdog watchdog;
    private final Parker parker;

    SessionPreparation(
            CommandContext context,
            Scope scope,
            PgConnection source,
            PgConnection control,
            Watchdog watchdog,
            Parker parker) {
        this.context = context;
        this.scope = scope;
        this.source = source;
        this.control = control;
        this.watchdog = watchdog;
        this.parker = parker;
    }

    /**
     * Runs the preparation.
     *
     * @param target the applier's connection, which is opened only after the earlier sessions have been terminated
     * @return empty if the slot has to be created again, which the next replication session does
     */
    Optional<Prepared> run(StoredSubscription unprepared, Supplier<PgConnection> target) {
        String id = unprepared.id();
        SubscriptionState state = unprepared.state(control);
        SlotContinuity.requirePrimary(source);
        SourceCleanup.terminateSessions(control, id, parker.isRunning());
        ResumeCheck.endEarlierSessions(source, control, unprepared, parker.isRunning());
        new SuspendedConstraints(control, id).beginIfNeeded();
        watchdog.setFastPolling(true);
        if (unprepared.phase() == StoredSubscription.Phase.CREATING) {
            createSlot(unprepared, target);
        }
        new SuspendedConstraints(control, id).suspendUserAdded();
        PositionStore.Position epochStart = state.position().beginEpoch();
        // A `pause` that comes after this check ends the epoch.
        StoredSubscription subscription = requireNotPaused(context, control);
        // If the parker is running, the leader has just checked the slot and the server for it.
        Optional<Problem> gap = parker.isRunning()
                ? Optional.empty()
                : new ResumeCheck(scope, context, subscription, source, control).prepare(epochStart);
        if (state.requests().has(RequestStore.Kind.ALL)) {
            gap = gap.or(() -> state.parked().checkForMissingChunks(subscription));
            FullResync.processRequest(source, control, subscription, gap.isPresent());
            context.reached(FaultPoint.REQUEST_TAKEN);
            if (gap.isPresent()) {
                return Optional.empty();
            }
        }
        gap.or(() -> SlotContinuity.synchronousStandbyProblem(source)).ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
        state.lifecycle().targetMayHaveCrashed();
        state.problems().clearForFinishedWork();
        return Optional.of(new Prepared(subscription, state.position().readInEpoch(epochStart.epoch())));
    }

    /** Reads the subscription again, and ends the replication session if it has been paused or cut over. */
    static StoredSubscription requireNotPaused(CommandContext context, PgConnection control) {
        StoredSubscription subscription = new SubscriptionStore(control).require(context.name());
        if (subscription.paused() || subscription.isDormant()) {
            throw new CancellationException("paused");
        }
        return subscription;
    }

    private void createSlot(StoredSubscription unprepared, Supplier<PgConnection> target) {
        watchdog.clearSlotDropReason();
        if (unprepared.state(control).position().read().lsn().equals(Lsn.ZERO)) {
            new SubscriptionSetup(context, unprepared, scope, source, target.get()).run();
        } else {
            new SlotRecreation(context, unprepared, source, target.get()).run(scope);
        }
    }
}
