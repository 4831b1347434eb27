package org.pgtandem.internal.subscription;

import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.ServerInstanceId;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Slot;
import org.pgtandem.internal.source.SlotContinuity;
import org.pgtandem.internal.source.SourceCleanup;
import org.pgtandem.internal.source.decode.TimelineCheck;
import org.pgtandem.internal.target.store.CommittedPart;
import org.pgtandem.internal.target.store.CommittedPartStore;
import org.pgtandem.internal.target.store.ParkStore;
import org.pgtandem.internal.target.store.PositionStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.model.Problem;

/** Decides whether a session can go on from what the target has stored, on the source server that it has reached. */
public final class ResumeCheck {
    private final PgConnection source;
    private final PgConnection target;
    private final StoredSubscription subscription;
    private final TimelineCheck timelineCheck;
    private final Slot slot;
    private final ParkStore parked;

    public ResumeCheck(
            Scope scope,
            CommandContext context,
            StoredSubscription subscription,
            PgConnection source,
            PgConnection target) {
        this.source = source;
        this.target = target;
        this.subscription = subscription;
        this.timelineCheck = new TimelineCheck(scope, context.source(), source, subscription);
        this.slot = new Slot(source, subscription);
        this.parked = subscription.state(target).parked();
    }

    /**
     * Ends what earlier runs have left on the source. A restored copy of the target has the original's id, so after a
     * gap the sessions there may be those of the target that the slot is with now, and are left alone.
     */
    static void endEarlierSessions(
            PgConnection source, PgConnection target, StoredSubscription subscription, boolean sparesParker) {
        if (subscription.phase() == StoredSubscription.Phase.RUNNING
                && !subscription.settings().onlySequences()) {
            SlotContinuity.requirePrimary(source);
            if (SlotContinuity.gap(
                            source, subscription, subscription.state(target).parked()::received)
                    .isPresent()) {
                return;
            }
        }
        SourceCleanup.endSessions(source, subscription.id(), sparesParker);
    }

    /** Frees the slot for a reader that starts at a position, or returns the gap that it would meet. */
    public static Optional<Problem> takeSlot(
            PgConnection source, StoredSubscription subscription, Supplier<Lsn> position) {
        // A run on a restored copy of the target must not cut off the one that the slot is with.
        return SlotContinuity.gap(source, subscription, position).or(() -> {
            new Slot(source, subscription).release();
            return SlotContinuity.gap(source, subscription, position);
        });
    }

    /**
     * Returns why not. Otherwise the slot is free, and the stored positions, which may have moved, are the ones to use.
     * The parker must not be running.
     */
    public Optional<Problem> prepare(PositionStore.Position stored) {
        parked.endEpoch();
        Lsn received = parked.received();
        return takeSlot(source, subscription, () -> received).or(() -> changedHistory(stored, received));
    }

    private Optional<Problem> changedHistory(PositionStore.Position stored, Lsn received) {
        long incarnation = ServerInstanceId.of(source);
        Slot.State state = slot.state().orElseThrow(() -> Failures.transientFailure("the slot is gone"));
        if (incarnation == stored.incarnation() && hasAllThatItSent(stored, received, state.confirmed())) {
            return Optional.empty();
        }
        // The parker confirms only the ends of segments, so somebody else has moved a slot that is inside one.
        Optional<Problem> changed = parked.isBetweenSegments(state.confirmed())
                ? Optional.empty()
                : SlotContinuity.gapInSlot(subscription, Optional.of(state), stored.lsn());
        changed = changed.or(() -> timelineCheck.changedUpTo(stored.lastCommit()));
        if (changed.isEmpty()) {
            goBackToWhatIsProved(stored, incarnation, state.confirmed());
        }
        return changed;
    }

    /**
     * A server can go back without restarting, as a virtual machine does that is put back with its memory. Only proof of
     * that counts: treating a server as new forgets a pending skip, and starts unfinished copies again.
     */
    private boolean hasAllThatItSent(PositionStore.Position stored, Lsn received, Lsn confirmed) {
        return !received.isAfter(confirmed)
                || SlotContinuity.behind(source, subscription, received)
                        .or(() -> timelineCheck.changedUpTo(stored.lastCommit()))
                        .isEmpty();
    }

    /**
     * Nothing was applied after the last commit, but from there on this server may have other WAL, with commits before our
     * position and under transaction ids that a copy's snapshot counts as seen. Of what is parked, only what its slot has
     * confirmed is known to be in its history, and the rest can be read from that slot again.
     */
    private void goBackToWhatIsProved(PositionStore.Position stored, long incarnation, Lsn confirmed) {
        String id = subscription.id();
        Lsn proved = Collections.max(List.of(confirmed, stored.lastCommit().before()));
        SubscriptionState subscriptionState = new SubscriptionState(target, id);
        TableStore tables = subscriptionState.tables();
        CommittedPartStore shares = subscriptionState.committedParts();
        List<CommittedPart> ahead = shares.after(stored.lsn()).shares();
        target.inTransaction(() -> {
            subscriptionState
                    .position()
                    .resumeOn(stored.epoch(), incarnation, Collections.min(List.of(proved, stored.lsn())));
            Stream.concat(
                            ahead.stream().map(CommittedPart::table),
                            tables.notReady().stream()
                                    .filter(table ->
                                            table.isLoaded() && stored.lsn().isAfter(proved))
                                    .map(StoredTable::oid))
                    .distinct()
                    .forEach(subscription.state(target).lifecycle()::rowsOutdated);
            shares.forgetAll();
            parked.rewindTo(confirmed);
        });
    }
}
