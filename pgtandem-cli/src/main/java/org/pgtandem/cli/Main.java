package org.pgtandem.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintWriter;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.pgtandem.cli.terminal.Screen;
import picocli.CommandLine;

/** The program's entry point. */
public final class Main {
    // Held here because java.util.logging forgets the level of a logger that nothing refers to.
    private static final Logger DRIVER_LOG = Logger.getLogger("org.postgresql");

    private Main() {}

    public static void main(String[] arguments) {
        // The driver's warnings about a URL quote it whole, with its password.
        DRIVER_LOG.setLevel(Level.OFF);
        int exitCode = commandLine().execute(arguments);
        if (exitCode == ExitCode.DONE && Screen.STDOUT.isBroken()) {
            Screen.STDERR.println("error: could not write to stdout");
            exitCode = ExitCode.NO;
        }
        System.exit(exitCode);
    }

    static CommandLine commandLine() {
        return new CommandLine(new RootCommand())
                .setExpandAtFiles(false)
                .setOut(new PrintWriter(System.out, true, UTF_8))
                .setParameterExceptionHandler((mistake, arguments) -> Failures.report(UsageErrors.explain(mistake)))
                .setExecutionExceptionHandler((failure, command, parsed) -> Failures.report(failure));
    }
}
