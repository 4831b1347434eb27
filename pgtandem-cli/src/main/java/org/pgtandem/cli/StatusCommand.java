package org.pgtandem.cli;

import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.pgtandem.cli.json.StatusJson;
import org.pgtandem.cli.terminal.Log;
import org.pgtandem.cli.terminal.Screen;
import org.pgtandem.cli.terminal.Window;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Status;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "status",
        description = "Show the state, the lag, each table and the last error.",
        footer = {
            "  pgtandem status --source postgres://old/shop --target postgres://new/shop",
            "  pgtandem status --watch",
            "  pgtandem status --json | jq .lag_seconds"
        })
final class StatusCommand extends Subcommand {
    private static final long WATCH_MILLISECONDS = 1000;

    @Option(names = "--json", description = "Print one JSON object on one line.")
    boolean json;

    @Option(names = "--watch", description = "Repeat every second until interrupted.")
    boolean watch;

    @Option(names = "--stream", description = "The stream of this name, even if a subscription has it too.")
    boolean stream;

    @Override
    int execute(Invocation invocation) throws InterruptedException {
        stream = stream || invocation.hasOnlySource() || invocation.refersToStream();
        Supplier<Status> reader = stream ? invocation.stream()::status : invocation.subscriptionOnTarget()::status;
        Status status = reader.get();
        show(status);
        while (watch && !Screen.STDOUT.isBroken()) {
            Thread.sleep(WATCH_MILLISECONDS);
            showAgain(reader);
        }
        return status.state() == Status.State.BLOCKED ? ExitCode.FAILED : ExitCode.DONE;
    }

    /**
     * Refreshes the status in watch mode. A failure such as a restart of the target is shown and the watch continues,
     * but a refusal, as for a dropped subscription, ends it.
     */
    private void showAgain(Supplier<Status> reader) {
        try {
            show(reader.get());
        } catch (PgtandemException failure) {
            if (failure.kind() == PgtandemException.Kind.REFUSED) {
                throw failure;
            }
            String error = failure.problem().toString();
            redrawnWindow()
                    .ifPresentOrElse(
                            window -> Screen.STDOUT.showFooter(List.of("error: " + error), window),
                            () -> Log.failure(error, null));
        }
    }

    private void show(Status status) {
        String text = json ? StatusJson.of(status) : StatusText.of(stream ? "Stream" : "Subscription", status);
        redrawnWindow()
                .ifPresentOrElse(
                        window -> Screen.STDOUT.showFooter(List.of(text), window),
                        () -> Screen.STDOUT.println(watch && !json ? text + "\n" : text));
    }

    private Optional<Window> redrawnWindow() {
        return watch && !json ? Window.ofStdout() : Optional.empty();
    }
}
