package org.pgtandem.internal.target.ddl;

/** What became of a command on the target. */
enum ReplayOutcome {
    CARRIED,
    /** It is about what is not replicated. */
    LEFT_OUT,
    /** The user has said to pass over it, and may have made the change by hand. */
    SKIPPED
}
