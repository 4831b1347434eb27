package org.pgtandem.internal.source;

import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.util.ByteCounts;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a slot from filling the source's disk. It warns as retained WAL grows, helps an idle source to free WAL, and
 * drops the slot past {@code --max-retained-wal}.
 *
 * <p>Only the {@link Watchdog}'s thread calls {@link #check}. Any thread may read or clear the record of a dropped slot.
 */
final class RetainedWalGuard {
    private static final Logger LOG = LoggerFactory.getLogger(RetainedWalGuard.class);
    private static final long IDLE_MILLIS = 5000;
    private static final long SEGMENT_BYTES = 16 << 20;

    private final String id;
    private final SubscriberKind kind;
    private final long limitBytes;
    private final WalLimit limit;
    private final AtomicReference<@Nullable Problem> slotDropReason = new AtomicReference<>();
    private Lsn walEnd = Lsn.ZERO;
    private Deadline idleFrom = Deadline.now();
    private boolean warned;

    /**
     * Creates the guard for one subscriber's slot.
     *
     * @param limitBytes the value of {@code --max-retained-wal}; zero for no limit
     */
    RetainedWalGuard(String id, SubscriberKind kind, long limitBytes) {
        this.id = id;
        this.kind = kind;
        this.limitBytes = limitBytes;
        this.limit = new WalLimit(limitBytes);
    }

    /** Reads the slot's state once, and acts on the amount of WAL that the slot retains. */
    void check(PgConnection source) {
        Slot slot = new Slot(source, id);
        Optional<Slot.State> state = slot.state();
        // A missing slot is passed as zero bytes, so that the limit applies in full once the slot is created.
        if (limit.isExceededBy(state.map(Slot.State::retainedBytes).orElse(0L))) {
            dropSlot(slot, state.orElseThrow());
        } else if (state.isPresent()) {
            warn(state.get());
            advanceRestartLsn(source, state.get());
        }
    }

    Optional<Problem> slotDropReason() {
        return Optional.ofNullable(slotDropReason.get());
    }

    void clearSlotDropReason() {
        slotDropReason.set(null);
    }

    private void dropSlot(Slot slot, Slot.State state) {
        slot.drop();
        Problem problem = Problem.of(
                "gave up the replication slot to protect the source's disk",
                "It held " + ByteCounts.format(state.retainedBytes()) + " of WAL, and --max-retained-wal is "
                        + ByteCounts.format(limitBytes) + ". The " + kind.destination() + " gets no more changes.",
                kind.gapHint());
        LOG.error("{}", problem);
        slotDropReason.set(problem);
    }

    private void warn(Slot.State state) {
        Optional<String> warning = state.warning(limitBytes);
        if (!warned) {
            warning.ifPresent(LOG::warn);
        }
        warned = warning.isPresent();
    }

    /**
     * Writes a marker on an idle source whose slot retains WAL that is already confirmed. The slot's
     * {@code restart_lsn} advances only to a running-transactions record, and the source ignores such records while it
     * sends a backlog. The source logs the next such record only after something has been written.
     */
    private void advanceRestartLsn(PgConnection source, Slot.State state) {
        long heldBehindConfirmed = state.retainedBytes()
                - (state.current().value() - state.confirmed().value());
        if (!state.current().equals(walEnd)) {
            walEnd = state.current();
            idleFrom = Deadline.afterMillis(IDLE_MILLIS);
        } else if (heldBehindConfirmed > SEGMENT_BYTES && idleFrom.hasPassed()) {
            Marker.write(source);
        }
    }
}
