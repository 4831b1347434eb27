package org.pgtandem.cli;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.Subscription;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
        name = "remove",
        description = "Stop replicating tables. The target keeps their rows.",
        footer = {"  pgtandem remove public.audit_log", "  pgtandem remove 'archive.*'"})
final class RemoveCommand extends TablesCommand {
    @Parameters(paramLabel = "TABLE", arity = "1..*", description = TABLE_HELP)
    List<String> tables = new ArrayList<>();

    @Override
    List<String> request(Invocation invocation, Subscription subscription) {
        return lines("Removing", subscription.remove(tables));
    }
}
