package org.pgtandem.cli;

import org.pgtandem.cli.terminal.Screen;
import org.pgtandem.model.Problem;
import picocli.CommandLine.Command;

@Command(
        name = "skip",
        description = "Pass over the DDL statement that blocks, as after making the change on the target by hand.",
        footer = {"  pgtandem skip", "  pgtandem skip --name reports"})
final class SkipCommand extends Subcommand {
    @Override
    int execute(Invocation invocation) {
        Problem problem = invocation.subscriptionOnTarget().skip();
        Screen.STDOUT.println(
                "Skipping: " + Problem.of(problem.message(), problem.detail().orElse(null), null));
        return ExitCode.DONE;
    }
}
