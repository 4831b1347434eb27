package org.pgtandem.cli;

/** The exit codes of the process. */
final class ExitCode {
    /** The command succeeded. */
    static final int DONE = 0;
    /** The command failed, timed out, found differences or found the subscription blocked. */
    static final int FAILED = 1;
    /** The command was refused before anything changed, because of a usage error, a failed check or an unknown name. */
    static final int REFUSED = 2;

    private ExitCode() {}
}
