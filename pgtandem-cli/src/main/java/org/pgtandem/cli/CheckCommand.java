package org.pgtandem.cli;

import java.io.OutputStream;
import org.pgtandem.cli.terminal.Screen;
import org.pgtandem.model.CheckReport;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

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

    @Option(names = "--stream", description = "Check for `stream`, which needs no target.")
    boolean stream;

    @Override
    boolean sendsRowsToTarget() {
        return !stream;
    }

    @Override
    int execute(Invocation invocation) {
        CheckReport report = stream
                ? invocation.stream().check(invocation.streamSettings().options(OutputStream.nullOutputStream()))
                : invocation.subscription().check(invocation.runOptions());
        Screen.STDOUT.println(CheckText.of(stream ? "stream" : "run", report));
        return report.obstacles().isEmpty() ? ExitCode.DONE : ExitCode.REFUSED;
    }
}
