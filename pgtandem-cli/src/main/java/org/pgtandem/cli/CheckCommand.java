package org.pgtandem.cli;

import org.pgtandem.cli.terminal.Screen;
import org.pgtandem.model.CheckReport;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
        name = "check",
        description = "List every obstacle and what `run` would do. Changes nothing.",
        footer = {
            "  pgtandem check --source postgres://old/shop --target postgres://new/shop",
            "  pgtandem check --table 'sales.*' --keyless refuse"
        })
final class CheckCommand extends Subcommand {
    @Mixin
    RunFlags flags = new RunFlags();

    @Override
    int execute(Invocation invocation) {
        CheckReport report = invocation.subscription().check(invocation.runOptions());
        Screen.STDOUT.println(CheckText.of(report));
        return report.obstacles().isEmpty() ? ExitCode.DONE : ExitCode.REFUSED;
    }
}
