package org.pgtandem.internal.target.store;

import org.pgtandem.internal.pg.Lsn;

/**
 * Describes how the last replication session ended, which decides how the next one starts. It is stored in the same row
 * as the stream's error, so the two are written and cleared together, and both survive a restart.
 *
 * @param failedCommit the commit LSN of the source transaction at which the replication session failed, or zero
 */
public record RecoveryState(Outcome outcome, Lsn failedCommit) {
    /** The state when there is no unresolved failure. */
    public static final RecoveryState CLEAN = new RecoveryState(Outcome.CLEAN, Lsn.ZERO);

    /** How a replication session ended. */
    public enum Outcome {
        CLEAN,
        /** It ended with a transient failure. */
        FAILED,
        /** It ended with a failure that a person must resolve. */
        BLOCKED
    }

    /**
     * Returns whether a large transaction must commit on the source before any of it is applied. A failure in the
     * transaction then has a known commit LSN.
     */
    public boolean mustAwaitSourceCommit() {
        return outcome != Outcome.CLEAN;
    }

    /**
     * Returns whether a backlog may be read in slices. It may not while the stream is blocked, because each retry would
     * decode a slice for nothing, and the slice could itself be the cause.
     */
    public boolean allowsSlices() {
        return outcome != Outcome.BLOCKED;
    }

    /**
     * Returns whether it is unlikely that anything will be applied soon.
     *
     * @param keepsFailing whether several replication sessions in a row have failed
     */
    public boolean isStuck(boolean keepsFailing) {
        return outcome == Outcome.BLOCKED || (outcome == Outcome.FAILED && keepsFailing);
    }

    /**
     * Returns the position that a replication session which begins at {@code start} must pass for the failure to count
     * as resolved.
     */
    public Lsn resolvedAfter(Lsn start) {
        return failedCommit.isAfter(start) ? failedCommit : start;
    }
}
