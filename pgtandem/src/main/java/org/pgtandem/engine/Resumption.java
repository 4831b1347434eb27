package org.pgtandem.engine;

import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Incarnation;
import org.pgtandem.connect.Scope;
import org.pgtandem.decode.History;
import org.pgtandem.model.Problem;
import org.pgtandem.source.Continuity;
import org.pgtandem.source.Leftovers;
import org.pgtandem.source.Slot;
import org.pgtandem.state.Context;
import org.pgtandem.state.ParkStore;
import org.pgtandem.state.PositionStore;
import org.pgtandem.state.Share;
import org.pgtandem.state.ShareStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.StoredTable;
import org.pgtandem.state.TableStore;

/** Decides whether a session can go on from what the target has stored, on the source server that it has reached. */
final class Resumption {
    private final Database source;
    private final Database target;
    private final StoredSubscription subscription;
    private final History history;
    private final Slot slot;
    private final ParkStore parked;

    Resumption(Scope scope, Context context, StoredSubscription subscription, Database source, Database target) {
        this.source = source;
        this.target = target;
        this.subscription = subscription;
        this.history = new History(scope, context.source(), source, subscription);
        this.slot = new Slot(source, subscription);
        this.parked = new ParkStore(target, subscription.id());
    }

    /**
     * Ends what earlier runs have left on the source. A restored copy of the target has the original's id, so after a
     * gap the sessions there may be those of the target that the slot is with now, and are left alone.
     */
    static void endEarlierSessions(
            Database source, Database target, StoredSubscription subscription, boolean sparesParker) {
        if (subscription.phase() == StoredSubscription.Phase.RUNNING
                && !subscription.settings().onlySequences()) {
            Continuity.requirePrimary(source);
            if (Continuity.gap(source, subscription, new ParkStore(target, subscription.id())::received)
                    .isPresent()) {
                return;
            }
        }
        Leftovers.endSessions(source, subscription.id(), sparesParker);
    }

    /** Frees the slot for a reader that starts at a position, or returns the gap that it would meet. */
    static Optional<Problem> takeSlot(Database source, StoredSubscription subscription, Supplier<Lsn> position) {
        // A run on a restored copy of the target must not cut off the one that the slot is with.
        return Continuity.gap(source, subscription, position).or(() -> {
            new Slot(source, subscription).release();
            return Continuity.gap(source, subscription, position);
        });
    }

    /**
     * Returns why not. Otherwise the slot is free, and the stored positions, which may have moved, are the ones to use.
     * The parker must not be running.
     */
    Optional<Problem> prepare(PositionStore.Position stored) {
        parked.endEpoch();
        Lsn received = parked.received();
        return takeSlot(source, subscription, () -> received).or(() -> changedHistory(stored, received));
    }

    private Optional<Problem> changedHistory(PositionStore.Position stored, Lsn received) {
        long incarnation = Incarnation.of(source);
        Slot.State state = slot.state().orElseThrow(() -> Failures.passing("the slot is gone"));
        if (incarnation == stored.incarnation() && hasAllThatItSent(stored, received, state.confirmed())) {
            return Optional.empty();
        }
        // The parker confirms only the ends of segments, so somebody else has moved a slot that is inside one.
        Optional<Problem> changed = parked.isBetweenSegments(state.confirmed())
                ? Optional.empty()
                : slot.problem(Optional.of(state), stored.lsn());
        changed = changed.or(() -> history.changedUpTo(stored.lastCommit()));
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
                || Continuity.behind(source, subscription, received)
                        .or(() -> history.changedUpTo(stored.lastCommit()))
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
        TableStore tables = new TableStore(target, id);
        ShareStore shares = new ShareStore(id);
        List<Share> ahead = shares.after(target, stored.lsn()).shares();
        target.inTransaction(() -> {
            new PositionStore(target, id)
                    .resumeOn(stored.epoch(), incarnation, Collections.min(List.of(proved, stored.lsn())));
            Stream.concat(
                            ahead.stream().map(Share::table),
                            tables.notReady().stream()
                                    .filter(table -> table.snapshot() != null
                                            && stored.lsn().isAfter(proved))
                                    .map(StoredTable::oid))
                    .distinct()
                    .forEach(oid -> tables.requeue(List.of(oid)));
            shares.forgetAll(target);
            parked.rewindTo(confirmed);
        });
    }
}
