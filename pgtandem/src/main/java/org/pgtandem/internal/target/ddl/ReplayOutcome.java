package org.pgtandem.internal.target.ddl;

/** What became of a command on the target. */
enum ReplayOutcome {
    CARRIED,
    /** The command concerns only unreplicated objects. */
    LEFT_OUT,
    /** The user asked to skip the command, and may have made the change by hand. */
    SKIPPED
}
