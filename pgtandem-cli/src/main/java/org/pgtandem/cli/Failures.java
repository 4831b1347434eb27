package org.pgtandem.cli;

import org.pgtandem.cli.terminal.Log;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.sandbox.SandboxException;

/** Reports a command's failure to the user. */
final class Failures {
    private Failures() {}

    /** Prints the failure, and returns the exit code that goes with it. */
    static int report(Exception failure) {
        Log.failure(describe(failure), failure);
        boolean refused = failure instanceof PgtandemException known && known.kind() == PgtandemException.Kind.REFUSED;
        return refused ? ExitCode.REFUSED : ExitCode.FAILED;
    }

    private static String describe(Exception failure) {
        if (failure instanceof PgtandemException || failure instanceof SandboxException) {
            return String.valueOf(failure.getMessage());
        }
        return "unexpected " + failure + (Log.isVerbose() ? "" : "\n  hint: Run again with -v for a stack trace.");
    }
}
