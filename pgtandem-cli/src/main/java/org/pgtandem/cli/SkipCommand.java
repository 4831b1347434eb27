package org.pgtandem.cli;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.cli.terminal.Screen;
import org.pgtandem.model.Problem;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
        name = "skip",
        description =
                "Drop the transaction that conflicts, skip the DDL statement that blocks, or accept a difference.",
        footer = {"  pgtandem skip", "  pgtandem skip 'index public.orders_day'"})
final class SkipCommand extends Subcommand {
    @Parameters(paramLabel = "DIFFERENCE", description = "The known differences to accept, by name.")
    private List<String> differences = new ArrayList<>();

    @Override
    int execute(Invocation invocation) {
        if (!differences.isEmpty()) {
            invocation
                    .subscriptionOnTarget()
                    .skip(differences)
                    .forEach(accepted -> Screen.STDOUT.println("Accepted: " + accepted));
            return ExitCode.DONE;
        }
        Problem problem = invocation.subscriptionOnTarget().skip();
        Problem withoutHint = Problem.of(problem.message(), problem.detail().orElse(null), null);
        Screen.STDOUT.println("Skipping: "
                + problem.conflict()
                        .map(conflict -> withoutHint.causedBy(conflict) + StatusText.transactionOf(conflict)
                                + "\nIts tables will differ from the source's until `pgtandem verify --repair`.")
                        .orElse(withoutHint.toString()));
        return ExitCode.DONE;
    }
}
