package org.pgtandem.cli;

import java.util.List;
import org.pgtandem.Subscription;
import picocli.CommandLine.Command;

@Command(
        name = "resync",
        description = "Copy tables again, online. They switch to their new rows together.",
        footer = {"  pgtandem resync public.orders", "  pgtandem resync --wait orders order_lines"})
final class ResyncCommand extends TablesCommand {
    @Override
    List<String> request(Invocation invocation, Subscription subscription) {
        return lines("Resyncing", subscription.resync(tables));
    }
}
