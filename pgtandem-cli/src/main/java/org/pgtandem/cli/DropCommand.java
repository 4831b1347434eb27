package org.pgtandem.cli;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.Subscription;
import org.pgtandem.cli.terminal.Screen;
import org.pgtandem.model.PgtandemException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "drop",
        description = "Remove all that pgtandem made on both sides. Keeps the rows.",
        footer = {
            "  pgtandem drop --yes --source postgres://old/shop --target postgres://new/shop",
            "  pgtandem drop --yes --name reports"
        })
final class DropCommand extends Subcommand {
    @Option(names = "--yes", description = "Confirm. A dropped subscription or stream cannot be resumed.")
    boolean yes;

    @Option(names = "--stream", description = "The stream of this name, even if a subscription has it too.")
    boolean stream;

    @Option(names = "--unfence", description = "Also lift a cutover's fence, so that the old primary takes writes.")
    boolean unfence;

    @Override
    int execute(Invocation invocation) {
        if (!yes) {
            throw PgtandemException.refused(
                    "drop needs --yes",
                    "A dropped subscription or stream cannot be resumed. What it has replicated or written stays.",
                    "Run the same command with --yes.");
        }
        List<String> removed =
                new ArrayList<>(invocation.hasOnlySource() ? invocation.stream().cleanCopy() : List.of());
        stream = stream || (!unfence && invocation.refersToStream());
        if (stream) {
            removed.addAll(invocation.stream().drop());
        } else if (!invocation.hasOnlySource()) {
            removed.addAll(drop(invocation.subscription()));
        } else if (removed.isEmpty() && invocation.stream().sourceHasSubscribers()) {
            throw PgtandemException.refused(
                    "no target database given",
                    "The source has no stream that clearly matches this name, so the name is assumed to be a subscription's.",
                    "Pass --target for a subscription. For a stream, check --name and pass --stream.");
        }

        Screen.STDOUT.println(removed.isEmpty() ? "Nothing to drop." : String.join("\n", removed));
        return ExitCode.DONE;
    }

    private List<String> drop(Subscription subscription) {
        return unfence ? subscription.dropAndUnfence() : subscription.drop();
    }
}
