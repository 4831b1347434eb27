package org.pgtandem.internal.target.sequence;

import static java.util.Objects.requireNonNull;

import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Fields;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.catalog.SequenceValue;

/** One sequence that is followed, and what is known of it. The lock of its {@link SequenceMirror} guards it. */
final class TrackedSequence {
    /** The furthest value that the source has had since it was first seen behind the target. */
    private record SetBack(SequenceValue value, Lsn seenAt) {}

    private static final int PATIENCE = 2;

    final long sourceOid;
    final long targetOid;
    final boolean owned;
    private boolean ascending;
    private long least;
    private long greatest;

    /** Null when it has to be read. */
    @Nullable
    SequenceValue onTarget;

    /** The target's value covers every transaction that committed up to here. */
    Lsn covers = Lsn.ZERO;

    /** The same, but for a value that was set and not handed out, which a {@link SequenceScan} may not see. */
    Lsn scanned = Lsn.ZERO;

    /** Whether a scan has read it since the last sweep. */
    boolean justScanned;

    /** Why it could not be followed in the last attempt. */
    @Nullable
    SequenceProblem problem;

    /** Whether the last trouble was a lock on the source. */
    boolean lockedOnSource;

    /** How many attempts in a row have failed. */
    int failures;

    private @Nullable SetBack setBack;

    TrackedSequence(Fields row) {
        sourceOid = row.number(1);
        targetOid = row.number(2);
        owned = row.flag(3);
    }

    /** Takes the target's direction and bounds, which are read along with its value. */
    void define(Fields row) {
        ascending = row.flag(2);
        least = row.number(3);
        greatest = row.number(4);
    }

    /**
     * The value that the target should get, if another. It moves forward at once. It moves back only when the rows
     * have been applied up to where the source was first seen behind: until then, it may show the larger values.
     *
     * @param afterSample a position past all that had committed when the sample was read
     */
    Optional<SequenceValue> next(SequenceValue sample, Supplier<Lsn> afterSample, Lsn applied) {
        SequenceValue present = requireNonNull(onTarget);
        SequenceValue wanted =
                fits(sample) ? sample : new SequenceValue(sample.last() < least ? least : greatest, true);
        if (!wanted.isBehind(present, ascending)) {
            setBack = null;
            return wanted.equals(present) ? Optional.empty() : Optional.of(wanted);
        }
        SetBack earlier = setBack == null ? new SetBack(wanted, afterSample.get()) : setBack;
        SetBack furthest =
                wanted.isBehind(earlier.value(), ascending) ? earlier : new SetBack(wanted, earlier.seenAt());
        boolean due = !furthest.seenAt().isAfter(applied);
        setBack = due ? null : furthest;
        return due ? Optional.of(furthest.value()) : Optional.empty();
    }

    /** The sign of the sequence's steps if the value lies ahead of the target's, and else 0. */
    int forwardStepTo(SequenceValue value) {
        if (value.isBehind(requireNonNull(onTarget), ascending)) {
            return 0;
        }
        return ascending ? 1 : -1;
    }

    boolean fits(SequenceValue value) {
        return value.last() >= least && value.last() <= greatest;
    }

    /** Whether trying it would only delay rows. A lock that we held ourselves, for DDL, is gone by the next rows. */
    boolean isOutOfReach() {
        return problem != null && failures > PATIENCE;
    }

    /** Whether the target had the source's value at the last reading. */
    boolean isSettled() {
        return onTarget != null && problem == null && setBack == null && !covers.equals(Lsn.ZERO);
    }

    /** @param drawn the source's last value; null if it has not been handed out */
    boolean mayDifferFrom(@Nullable Long drawn, boolean thorough) {
        SequenceValue present = requireNonNull(onTarget);
        return drawn == null ? thorough || present.called() : !present.equals(new SequenceValue(drawn, true));
    }

    boolean isSetBack() {
        return setBack != null;
    }

    void forgetValues() {
        onTarget = null;
        setBack = null;
        covers = Lsn.ZERO;
        scanned = Lsn.ZERO;
    }
}
