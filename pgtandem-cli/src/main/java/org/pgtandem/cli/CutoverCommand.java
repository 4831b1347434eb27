package org.pgtandem.cli;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.pgtandem.Subscription;
import org.pgtandem.cli.config.Durations;
import org.pgtandem.cli.terminal.Log;
import org.pgtandem.cli.terminal.Screen;
import org.pgtandem.cli.terminal.Units;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.CutoverResult;
import org.pgtandem.model.PgtandemException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "cutover",
        description = "Fence the source, drain it, and make the target the primary.",
        footer = {
            "  pgtandem cutover --dry-run",
            "  pgtandem cutover --yes --reverse --on-ready ./repoint-pooler",
            "  pgtandem cutover --yes --failback",
            "  pgtandem cutover --abort"
        })
final class CutoverCommand extends Subcommand {
    @Option(names = "--yes", description = "Confirm. The application's connections to the source are ended.")
    boolean yes;

    @Option(names = "--reverse", description = "Then replicate back, so that --failback is possible.")
    boolean reverse;

    @Option(names = "--failback", description = "Make the source the primary again, after a cutover with --reverse.")
    boolean failback;

    @Option(
            names = "--fence",
            paramLabel = "database|selection",
            description = "What stops taking writes. Default: selection if there are row filters, else database.")
    @Nullable
    String fence;

    @Option(
            names = "--dry-run",
            description = "List the obstacles, the steps, each change to roles and settings, and the pause.")
    boolean dryRun;

    @Option(
            names = "--max-downtime",
            paramLabel = "DURATION",
            description = "Lift the fence and exit 1 after this long. Default: 30s.")
    @Nullable
    String maxDowntime;

    @Option(
            names = "--before-fence",
            paramLabel = "COMMAND",
            description = "A shell command to run just before the fence goes up.")
    @Nullable
    String beforeFence;

    @Option(
            names = "--on-abort",
            paramLabel = "COMMAND",
            description = "A shell command to run once an aborted cutover has lifted its fence.")
    @Nullable
    String onAbort;

    @Option(
            names = "--on-ready",
            paramLabel = "COMMAND",
            description = "A shell command to run once the target takes writes.")
    @Nullable
    String onReady;

    @Option(
            names = "--abort",
            description = "Undo a cutover that was interrupted before it was decided, and run --on-abort.")
    boolean abort;

    @Override
    boolean sendsRowsToTarget() {
        return !abort;
    }

    @Override
    int execute(Invocation invocation) {
        CutoverOptions options = options();
        if (abort) {
            return abort(invocation.subscription(), options);
        }
        if (dryRun) {
            CheckReport report = invocation.subscription().planCutover(options);
            Screen.STDOUT.println(CheckText.of("cutover", report));
            return report.obstacles().isEmpty() ? ExitCode.DONE : ExitCode.REFUSED;
        }
        if (!yes) {
            throw PgtandemException.refused(
                    "cutover needs --yes",
                    "It ends the application's connections, and the source takes no more writes.",
                    "See the steps with --dry-run, and run the same command with --yes.");
        }
        Subscription subscription = invocation.subscription();
        return Interruption.onSignal(() -> report(subscription.cutover(options)));
    }

    /**
     * Aborts a cutover. The other options are accepted, so that the user can add {@code --abort} to the interrupted
     * command line.
     */
    private int abort(Subscription subscription, CutoverOptions options) {
        if (dryRun) {
            throw PgtandemException.refused("--abort has no --dry-run", null, "Run `pgtandem cutover --abort`.");
        }
        List<String> undone = subscription.abortCutover(options);
        Screen.STDOUT.println(undone.isEmpty() ? "No cutover to abort." : String.join("\n", undone));
        return ExitCode.DONE;
    }

    private CutoverOptions options() {
        CutoverOptions options = CutoverOptions.defaults().withReverse(reverse).withFailback(failback);
        if (fence != null) {
            options = options.withFence(fenceNamed(fence));
        }
        if (beforeFence != null) {
            options = options.withBeforeFence(new ShellCommand(beforeFence)::runInterruptibly);
        }
        if (onAbort != null) {
            options = options.withOnAbort(new ShellCommand(onAbort)::runUninterruptibly);
        }
        if (maxDowntime != null) {
            options = options.withMaxDowntime(Durations.parse("--max-downtime", maxDowntime));
        }
        return onReady == null ? options : options.withOnReady(new ShellCommand(onReady)::runUninterruptibly);
    }

    private static CutoverOptions.Fence fenceNamed(String name) {
        return switch (name) {
            case "database" -> CutoverOptions.Fence.DATABASE;
            case "selection" -> CutoverOptions.Fence.SELECTION;
            default -> throw PgtandemException.refused("--fence must be database or selection", null, null);
        };
    }

    private void report(CutoverResult result) {
        result.warnings().forEach(warning -> Log.warning(warning.toString()));
        Screen.STDOUT.println((result.wasFinished()
                        ? "The primary is " + result.primary() + " already. Nothing was changed."
                        : "The primary is now " + result.primary() + ".")
                + result.pause()
                        .map(pause -> " Writes paused for " + Units.duration(pause) + ".")
                        .orElse("")
                + (result.hasWayBack()
                        ? "\nThe replicated data is fenced on the old primary, which gets the new primary's changes while `run` is up. `cutover"
                                + (failback ? "" : " --failback") + "` goes back."
                        : "\nThe replicated data is fenced on the old primary, which gets no more changes."));
    }
}
