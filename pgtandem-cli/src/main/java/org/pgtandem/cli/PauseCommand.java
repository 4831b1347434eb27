package org.pgtandem.cli;

import org.pgtandem.cli.terminal.Screen;
import picocli.CommandLine.Command;

@Command(
        name = "pause",
        description = "Stop applying changes until resume. `run` parks them on the target meanwhile.",
        footer = {"  pgtandem pause", "  pgtandem pause --name reports"})
final class PauseCommand extends Subcommand {
    @Override
    int execute(Invocation invocation) {
        invocation.subscriptionOnTarget().pause();
        Screen.STDOUT.println(
                "Paused. Leave `run` up: it parks the changes on the target, and without it the source keeps its WAL.");
        return ExitCode.DONE;
    }
}
