package org.pgtandem.ddl;

/** What became of a command on the target. */
enum Outcome {
    CARRIED,
    /** It is about what is not replicated. */
    LEFT_OUT,
    /** The user has said to pass over it, and may have made the change by hand. */
    SKIPPED
}
