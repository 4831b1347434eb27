package org.pgtandem.cli;

import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.pgtandem.Subscription;
import org.pgtandem.cli.config.Durations;
import org.pgtandem.cli.terminal.ProgressDisplay;
import org.pgtandem.cli.terminal.Screen;
import picocli.CommandLine.Option;

/** The base class of commands that record a request about tables for the run, and can wait until it is done. */
abstract class TablesCommand extends Subcommand {
    /** The help text of the TABLE parameter. */
    static final String TABLE_HELP = "A name, or a pattern as in pg_dump, such as 'sales.*'.";

    @Option(names = "--wait", description = "Show progress, and return only when it is done.")
    boolean await;

    @Option(names = "--timeout", paramLabel = "DURATION", description = "Like --wait, but exit 1 after this long.")
    @Nullable
    String timeout;

    /** Records the request, and returns the lines to print. */
    abstract List<String> request(Invocation invocation, Subscription subscription);

    @Override
    final int execute(Invocation invocation) throws InterruptedException {
        Duration limit = timeout == null ? ChronoUnit.FOREVER.getDuration() : Durations.parse("--timeout", timeout);
        Subscription subscription = invocation.subscription();
        request(invocation, subscription).forEach(Screen.STDOUT::println);
        if (await || timeout != null) {
            try (ProgressDisplay progress = ProgressDisplay.startOrLog(subscription::status)) {
                subscription.await(limit);
            }
        }
        return ExitCode.DONE;
    }

    static List<String> lines(String verb, List<String> names) {
        return names.stream().map(name -> verb + " " + name).toList();
    }
}
