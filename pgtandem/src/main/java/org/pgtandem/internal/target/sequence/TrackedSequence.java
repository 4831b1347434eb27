package org.pgtandem.internal.target.sequence;

import static java.util.Objects.requireNonNull;

import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Fields;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.SequenceValue;

/**
 * What is known about one replicated sequence. Any thread may use it while holding the lock of its
 * {@link SequenceMirror}.
 */
final class TrackedSequence {
    /**
     * A pending backward move: the furthest value that the source has had since it was first seen behind the target,
     * and the LSN of that first sighting.
     */
    private record BackwardMove(SequenceValue value, Lsn seenAt) {}

    private static final int TOLERATED_FAILURES = 2;

    final long sourceOid;
    final long targetOid;
    final boolean owned;
    private boolean ascending;
    private long minValue;
    private long maxValue;

    /** The target's value, or null when it has to be read. */
    @Nullable
    SequenceValue onTarget;

    /** The target's value is past the values used by every transaction that committed up to this LSN. */
    Lsn advancedUpTo = Lsn.ZERO;

    /**
     * Like {@link #advancedUpTo}, except that a {@link SequenceScan} may have missed a value that was set and not yet handed
     * out.
     */
    Lsn scannedUpTo = Lsn.ZERO;

    /** Whether a scan has read the sequence since the last sweep. */
    boolean justScanned;

    /** Why the last attempt to update the sequence failed, or null. */
    @Nullable
    SequenceProblem problem;

    /** Whether the last problem was a lock on the source. */
    boolean lockedOnSource;

    /** How many attempts in a row have failed. */
    int failures;

    private @Nullable BackwardMove backwardMove;

    TrackedSequence(Fields row) {
        sourceOid = row.number(1);
        targetOid = row.number(2);
        owned = row.flag(3);
    }

    /** Stores the direction and bounds of the target's sequence, which are read along with its value. */
    void setBounds(Fields row) {
        ascending = row.flag(2);
        minValue = row.number(3);
        maxValue = row.number(4);
    }

    /**
     * Returns the value that the target should get, or empty if it should stay as it is. The sequence moves forward at
     * once. It moves backwards only when the stream is applied up to where the source was first seen behind, because
     * rows that are applied before then may have the larger values.
     *
     * @param afterSample gives an LSN past every transaction that had committed when the sample was read
     */
    Optional<SequenceValue> nextTargetValue(SequenceValue sample, Supplier<Lsn> afterSample, Lsn applied) {
        SequenceValue present = requireNonNull(onTarget);
        SequenceValue wanted = isWithinBounds(sample)
                ? sample
                : new SequenceValue(sample.last() < minValue ? minValue : maxValue, true);
        if (!wanted.isBehind(present, ascending)) {
            backwardMove = null;
            return wanted.equals(present) ? Optional.empty() : Optional.of(wanted);
        }
        BackwardMove earlier = backwardMove == null ? new BackwardMove(wanted, afterSample.get()) : backwardMove;
        BackwardMove furthest =
                wanted.isBehind(earlier.value(), ascending) ? earlier : new BackwardMove(wanted, earlier.seenAt());
        boolean due = !furthest.seenAt().isAfter(applied);
        backwardMove = due ? null : furthest;
        return due ? Optional.of(furthest.value()) : Optional.empty();
    }

    /** Returns the sign of the sequence's increment, or 0 if the value is behind the target's. */
    int forwardStepTo(SequenceValue value) {
        if (value.isBehind(requireNonNull(onTarget), ascending)) {
            return 0;
        }
        return ascending ? 1 : -1;
    }

    boolean isWithinBounds(SequenceValue value) {
        return value.last() >= minValue && value.last() <= maxValue;
    }

    /**
     * Returns whether the sequence has failed so often that another attempt would only delay rows. The first failures
     * do not count, since a lock that we held ourselves, for DDL, is gone by the next rows.
     */
    boolean keepsFailing() {
        return problem != null && failures > TOLERATED_FAILURES;
    }

    /** Returns whether the target had the source's value at the last reading. */
    boolean isInSync() {
        return onTarget != null && problem == null && backwardMove == null && !advancedUpTo.equals(Lsn.ZERO);
    }

    /**
     * Returns whether the source's value may differ from the target's.
     *
     * @param lastValue the source's last value; null if its {@code is_called} is false
     * @param thorough whether to assume a difference when {@code is_called} is false on both sides
     */
    boolean mayDifferFrom(@Nullable Long lastValue, boolean thorough) {
        SequenceValue present = requireNonNull(onTarget);
        return lastValue == null ? thorough || present.called() : !present.equals(new SequenceValue(lastValue, true));
    }

    boolean hasPendingBackwardMove() {
        return backwardMove != null;
    }

    void forgetValues() {
        onTarget = null;
        backwardMove = null;
        advancedUpTo = Lsn.ZERO;
        scannedUpTo = Lsn.ZERO;
    }
}
