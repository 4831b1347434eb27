package org.pgtandem.cli;

import org.pgtandem.cli.terminal.Screen;
import picocli.CommandLine.Command;

@Command(
        name = "resume",
        description = "Continue applying changes after a pause.",
        footer = {"  pgtandem resume", "  pgtandem resume && pgtandem wait"})
final class ResumeCommand extends Subcommand {
    @Override
    boolean sendsRowsToTarget() {
        return true;
    }

    @Override
    int execute(Invocation invocation) {
        invocation.subscriptionOnTarget().resume();
        Screen.STDOUT.println("Resumed.");
        return ExitCode.DONE;
    }
}
