package org.pgtandem.cli;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.pgtandem.cli.terminal.Screen;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.model.VerifyReport;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "verify",
        description = "Compare both sides while they are written, and print what differs.",
        footer = {
            "  pgtandem verify",
            "  pgtandem verify --repair public.orders",
            "  pgtandem verify --json | jq .equal"
        })
final class VerifyCommand extends Subcommand {
    @Parameters(paramLabel = "TABLE", description = TablesCommand.TABLE_HELP + " Default: everything.")
    List<String> tables = new ArrayList<>();

    @Option(names = "--repair", description = "Repair the target, and compare again.")
    boolean repair;

    @Option(names = "--json", description = "Print one JSON object on one line.")
    boolean json;

    @Option(names = "--max-keys", paramLabel = "N", description = "Differences to list for each table. Default: 100.")
    int maxKeys = VerifyOptions.defaults().maxKeys();

    @Option(names = "--jobs", paramLabel = "N", description = "Queries at once on each side. Default: as for `run`.")
    @Nullable
    String jobs;

    @Override
    boolean sendsRowsToTarget() {
        return repair;
    }

    @Override
    int execute(Invocation invocation) {
        VerifyOptions options = VerifyOptions.defaults()
                .only(tables)
                .repairing(repair)
                .withMaxKeys(maxKeys)
                .withJobs(invocation.runOptions().jobs());
        VerifyReport report = invocation.subscription().verify(options);
        Screen.STDOUT.println(json ? VerifyJson.of(report) : VerifyText.of(report));
        return report.isEqual() ? ExitCode.DONE : ExitCode.FAILED;
    }
}
