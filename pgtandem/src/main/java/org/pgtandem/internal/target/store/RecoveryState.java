package org.pgtandem.internal.target.store;

import org.pgtandem.internal.pg.Lsn;

/**
 * How the last replication session ended, which decides how the next one starts. It is stored in the row of the
 * stream's error, so the two are written and cleared together, and it survives a restart.
 *
 * @param suspect where the source transaction at which that session failed commits, or zero
 */
public record RecoveryState(Outcome outcome, Lsn suspect) {
    /** No failure is unresolved. */
    public static final RecoveryState CLEAN = new RecoveryState(Outcome.CLEAN, Lsn.ZERO);

    /** The kind of end. */
    public enum Outcome {
        CLEAN,
        /** A transient failure. */
        FAILED,
        /** A failure that needs a person. */
        BLOCKED
    }

    /** Whether a large transaction must commit on the source before any of it is applied, so that a failure in it has a position. */
    public boolean isCautious() {
        return outcome != Outcome.CLEAN;
    }

    /** Whether a backlog may be read in slices. While something blocks, a slice would be decoded in vain on each retry, or be the cause. */
    public boolean allowsSlices() {
        return outcome != Outcome.BLOCKED;
    }

    /**
     * Whether nothing is likely to be applied soon.
     *
     * @param keepsFailing whether several sessions in a row have failed
     */
    public boolean isStuck(boolean keepsFailing) {
        return outcome == Outcome.BLOCKED || (outcome == Outcome.FAILED && keepsFailing);
    }

    /** The position that a session which begins at {@code start} must pass for the failure to be resolved. */
    public Lsn resolvedAfter(Lsn start) {
        return suspect.isAfter(start) ? suspect : start;
    }
}
