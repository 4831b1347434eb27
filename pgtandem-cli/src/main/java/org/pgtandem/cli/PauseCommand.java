package org.pgtandem.cli;

import org.pgtandem.cli.terminal.Screen;
import picocli.CommandLine.Command;

@Command(
        name = "pause",
        description = "Stop replicating until resume. The source keeps its WAL meanwhile.",
        footer = {"  pgtandem pause", "  pgtandem pause --name reports"})
final class PauseCommand extends Subcommand {
    @Override
    int execute(Invocation invocation) {
        invocation.subscriptionOnTarget().pause();
        Screen.STDOUT.println("Paused. `pgtandem status` shows the WAL that the source holds meanwhile.");
        return ExitCode.DONE;
    }
}
