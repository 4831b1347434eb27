package org.pgtandem.cli;

import java.time.Duration;
import org.pgtandem.cli.config.Durations;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "wait",
        description = "Wait until the target has all that the source committed before now.",
        footer = {
            "  pgtandem wait --source postgres://old/shop --target postgres://new/shop",
            "  pgtandem wait --timeout 2h && ./run-reports"
        })
final class WaitCommand extends Subcommand {
    @Option(names = "--timeout", paramLabel = "DURATION", description = "Exit 1 after this long. Default: 60s.")
    String timeout = "60s";

    @Override
    int execute(Invocation invocation) throws InterruptedException {
        Duration limit = Durations.parse("--timeout", timeout);
        invocation.subscriptionOnTarget().await(limit);
        return ExitCode.DONE;
    }
}
