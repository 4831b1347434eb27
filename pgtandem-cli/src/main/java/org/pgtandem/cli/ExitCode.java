package org.pgtandem.cli;

/** What the process's exit code tells a script. */
final class ExitCode {
    /** Done, and right. */
    static final int DONE = 0;
    /** The answer is no: differences, a time-out, a blocked subscription or a failure. */
    static final int NO = 1;
    /** Refused before anything changed: usage, a failed check or an unknown name. */
    static final int REFUSED = 2;

    private ExitCode() {}
}
