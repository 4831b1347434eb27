package org.pgtandem.cli;

import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.cli.terminal.ProgressDisplay;
import org.pgtandem.model.RunOptions;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
        name = "run",
        description = "Create or resume the subscription, and replicate until stopped.",
        footer = {
            "  pgtandem run --source postgres://old/shop --target postgres://new/shop",
            "  pgtandem run --table 'sales.*' --exclude '*.audit_*' --jobs 8",
            "  pgtandem run --once",
            "  pgtandem run --http 8432 --log-format json"
        })
final class RunCommand extends Subcommand {
    @Mixin
    RunFlags flags = new RunFlags();

    @Mixin
    HttpFlag http = new HttpFlag();

    @Override
    boolean sendsRowsToTarget() {
        return true;
    }

    @Override
    int execute(Invocation invocation) throws InterruptedException {
        RunOptions options = invocation.runOptions();
        Subscription subscription = invocation.subscription();
        try (Monitoring monitoring = invocation.monitoring("Subscription");
                ProgressDisplay progress = ProgressDisplay.start(subscription::status);
                StopSignal signal = StopSignal.listen(options.once(), progress::close);
                Replication replication = signal.start(() -> monitoring.watch(subscription.start(options)))) {
            replication.join();
        }
        return ExitCode.DONE;
    }
}
