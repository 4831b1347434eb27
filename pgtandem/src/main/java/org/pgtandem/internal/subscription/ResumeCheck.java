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

/**
 * Checks whether a replication session can resume from the state stored on the target, given the source server that it
 * has connected to.
 */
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
     * Terminates the sessions that earlier runs have left on the source, unless the slot has a gap. A restored copy of
     * the target has the same subscription id as the original. So a gap may mean that another target now uses the slot,
     * and that the sessions belong to that target.
     */
    static void endEarlierSessions(
            PgConnection source, PgConnection target, StoredSubscription subscription, boolean keepParker) {
        if (subscription.phase() == StoredSubscription.Phase.RUNNING
                && !subscription.settings().onlySequences()) {
            SlotContinuity.requirePrimary(source);
            if (SlotContinuity.gap(
                            source, subscription, subscription.state(target).parked()::receivedPosition)
                    .isPresent()) {
                return;
            }
        }
        SourceCleanup.terminateSessions(source, subscription.id(), keepParker);
    }

    /**
     * Frees the slot for a reader that starts at the given position, or returns the gap that such a reader would meet.
     */
    public static Optional<Problem> freeSlot(
            PgConnection source, StoredSubscription subscription, Supplier<Lsn> position) {
        // Check first: a run on a restored copy of the target must not disconnect the target that uses the slot.
        return SlotContinuity.gap(source, subscription, position).or(() -> {
            new Slot(source, subscription).terminateHolders();
            return SlotContinuity.gap(source, subscription, position);
        });
    }

    /**
     * Prepares to resume, or returns the problem that prevents it. On success the slot is free, and the caller must
     * read the stored positions again, because they may have moved. The parker must not be running.
     */
    public Optional<Problem> prepare(PositionStore.Position stored) {
        parked.endEpoch();
        Lsn received = parked.receivedPosition();
        return freeSlot(source, subscription, () -> received).or(() -> checkHistory(stored, received));
    }

    private Optional<Problem> checkHistory(PositionStore.Position stored, Lsn received) {
        long serverInstanceId = ServerInstanceId.of(source);
        Slot.State state = slot.state().orElseThrow(() -> Failures.transientFailure("the slot is gone"));
        if (serverInstanceId == stored.serverInstanceId() && hasAllSentWal(stored, received, state.confirmed())) {
            return Optional.empty();
        }
        // The parker confirms only the ends of segments. If the slot's position is inside a segment, something else has
        // advanced the slot.
        Optional<Problem> changed = parked.isBetweenSegments(state.confirmed())
                ? Optional.empty()
                : SlotContinuity.gapInSlot(subscription, Optional.of(state), stored.lsn());
        changed = changed.or(() -> timelineCheck.findDivergence(stored.lastCommit()));
        if (changed.isEmpty()) {
            rewindToVerifiedPosition(stored, serverInstanceId, state.confirmed());
        }
        return changed;
    }

    /**
     * Returns whether the server still has all the WAL that it has sent. A server can lose WAL without restarting, for
     * example when a virtual machine is restored together with its memory. This returns false only on proof of such a
     * loss, because treating a server as new discards a pending skip and restarts unfinished copies.
     */
    private boolean hasAllSentWal(PositionStore.Position stored, Lsn received, Lsn confirmed) {
        return !received.isAfter(confirmed)
                || SlotContinuity.walEndsBefore(source, subscription, received)
                        .or(() -> timelineCheck.findDivergence(stored.lastCommit()))
                        .isEmpty();
    }

    /**
     * Moves the stored state back to the position that is known to be in this server's history.
     *
     * <p>Nothing was applied after the last commit. But from there on this server may have different WAL, with commits
     * that lie before the stored position, and with transaction ids that a copy's snapshot regards as visible. Parked
     * changes are known to be in this server's history only as far as its slot has confirmed them. The later ones are
     * discarded, and read from the slot again.
     */
    private void rewindToVerifiedPosition(PositionStore.Position stored, long serverInstanceId, Lsn confirmed) {
        String id = subscription.id();
        Lsn verified = Collections.max(List.of(confirmed, stored.lastCommit().before()));
        SubscriptionState subscriptionState = new SubscriptionState(target, id);
        TableStore tables = subscriptionState.tables();
        CommittedPartStore committedParts = subscriptionState.committedParts();
        List<CommittedPart> partsAhead = committedParts.after(stored.lsn()).parts();
        target.inTransaction(() -> {
            subscriptionState
                    .position()
                    .resumeOn(stored.epoch(), serverInstanceId, Collections.min(List.of(verified, stored.lsn())));
            Stream.concat(
                            partsAhead.stream().map(CommittedPart::table),
                            tables.notReady().stream()
                                    .filter(table ->
                                            table.isLoaded() && stored.lsn().isAfter(verified))
                                    .map(StoredTable::oid))
                    .distinct()
                    .forEach(subscription.state(target).lifecycle()::rowsOutdated);
            committedParts.forgetAll();
            parked.rewindTo(confirmed);
        });
    }
}
