package org.pgtandem.cli;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.Subscription;
import org.pgtandem.model.PgtandemException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "resync",
        description = "Copy tables again, online. They switch to their new rows together.",
        footer = {
            "  pgtandem resync public.orders",
            "  pgtandem resync --wait orders order_lines",
            "  pgtandem resync --sequences",
            "  pgtandem resync --all --wait"
        })
final class ResyncCommand extends TablesCommand {
    @Parameters(paramLabel = "TABLE", description = TABLE_HELP)
    List<String> tables = new ArrayList<>();

    @Option(names = "--sequences", description = "Set every sequence now, whatever the target has.")
    boolean sequences;

    @Option(
            names = "--all",
            description = "Copy everything again, each table by itself. Makes a new slot if the old one is unusable.")
    boolean all;

    @Override
    boolean sendsRowsToTarget() {
        return true;
    }

    @Override
    List<String> request(Invocation invocation, Subscription subscription) {
        if (all && !tables.isEmpty()) {
            throw PgtandemException.refused("--all takes no TABLE", null, "Leave out one or the other.");
        }
        if (all) {
            List<String> names = new ArrayList<>(subscription.resyncAll());
            names.add("the sequences");
            return lines("Resyncing", names);
        }
        if (tables.isEmpty() && !sequences) {
            throw PgtandemException.refused("nothing to resync", null, "Name a TABLE, or give --sequences or --all.");
        }
        List<String> names = new ArrayList<>(tables.isEmpty() ? List.of() : subscription.resync(tables));
        if (sequences) {
            subscription.resyncSequences();
            names.add("the sequences");
        }
        return lines("Resyncing", names);
    }
}
