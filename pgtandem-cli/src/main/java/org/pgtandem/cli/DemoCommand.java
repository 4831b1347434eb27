package org.pgtandem.cli;

import java.sql.SQLException;
import org.pgtandem.cli.demo.Demo;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "demo",
        description = "Replicate a small, busy shop between two throwaway servers.",
        footer = {"  pgtandem demo", "  pgtandem demo --keep"})
final class DemoCommand extends Subcommand {
    @Option(names = "--keep", description = "Leave the servers running, and print how to connect.")
    boolean keep;

    @Override
    int execute(Invocation invocation) throws SQLException, InterruptedException {
        return Demo.play(keep) ? ExitCode.DONE : ExitCode.FAILED;
    }
}
