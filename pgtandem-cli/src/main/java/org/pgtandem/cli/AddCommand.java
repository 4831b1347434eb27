package org.pgtandem.cli;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.Subscription;
import org.pgtandem.model.AddOptions;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "add",
        description = "Add tables to the subscription, with their schema and rows.",
        footer = {"  pgtandem add public.invoices", "  pgtandem add --replace --wait 'sales.*'"})
final class AddCommand extends TablesCommand {
    @Parameters(paramLabel = "TABLE", arity = "1..*", description = TABLE_HELP)
    List<String> tables = new ArrayList<>();

    @Option(names = "--replace", description = "Replace the rows that the target's tables have.")
    boolean replace;

    @Override
    boolean sendsRowsToTarget() {
        return true;
    }

    @Override
    List<String> request(Invocation invocation, Subscription subscription) {
        List<String> added = subscription.add(
                tables,
                AddOptions.defaults()
                        .replacing(replace)
                        .filtered(invocation.runOptions().filters()));
        return added.isEmpty() ? List.of("Nothing to add: the subscription has these tables.") : lines("Adding", added);
    }
}
