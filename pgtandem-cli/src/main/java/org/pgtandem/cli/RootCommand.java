package org.pgtandem.cli;

import static picocli.CommandLine.ScopeType.INHERIT;

import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import org.pgtandem.cli.terminal.Log;
import org.slf4j.event.Level;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The list of commands, and the options that they all take. {@link Invocation} reads the options' values. */
@Command(
        name = "pgtandem",
        description = "Keeps a second PostgreSQL database equal to a first.",
        scope = INHERIT,
        sortOptions = false,
        abbreviateSynopsis = true,
        versionProvider = VersionText.class,
        synopsisSubcommandLabel = "COMMAND",
        descriptionHeading = "%n",
        optionListHeading = "%nOptions:%n",
        commandListHeading = "%nCommands:%n",
        footerHeading = "%nExamples:%n",
        footer = {
            "  pgtandem demo",
            "  pgtandem run --source postgres://old/shop --target postgres://new/shop",
            "  pgtandem status --help"
        })
final class RootCommand implements Callable<Integer> {
    static final List<Class<?>> COMMANDS = List.of(
            DemoCommand.class,
            CheckCommand.class,
            RunCommand.class,
            StatusCommand.class,
            WaitCommand.class,
            AddCommand.class,
            RemoveCommand.class,
            ResyncCommand.class,
            PauseCommand.class,
            ResumeCommand.class,
            SkipCommand.class,
            VerifyCommand.class,
            CutoverCommand.class,
            StreamCommand.class,
            DropCommand.class);

    @Option(
            names = "--source",
            scope = INHERIT,
            paramLabel = "DATABASE",
            description = "The database to read: a URI, key=value pairs or a JDBC URL. [PGTANDEM_SOURCE]")
    @Nullable
    String source;

    @Option(
            names = "--target",
            scope = INHERIT,
            paramLabel = "DATABASE",
            description = "The database to write, in the same forms. [PGTANDEM_TARGET]")
    @Nullable
    String target;

    @Option(
            names = "--source-password-command",
            scope = INHERIT,
            paramLabel = "COMMAND",
            description = "Prints the source's password, for tokens that expire. [PGTANDEM_SOURCE_PASSWORD_COMMAND]")
    @Nullable
    String sourcePasswordCommand;

    @Option(
            names = "--target-password-command",
            scope = INHERIT,
            paramLabel = "COMMAND",
            description = "The same for the target. [PGTANDEM_TARGET_PASSWORD_COMMAND]")
    @Nullable
    String targetPasswordCommand;

    @Option(
            names = "--name",
            scope = INHERIT,
            paramLabel = "NAME",
            description = "The subscription or stream. Default: default. [PGTANDEM_NAME]")
    @Nullable
    String name;

    @Option(
            names = "--pg-bin",
            scope = INHERIT,
            paramLabel = "FOLDER",
            description = "Where pg_dump is, if no new enough one is found. [PGTANDEM_PG_BIN]")
    @Nullable
    String pgBin;

    @Option(
            names = "--config",
            scope = INHERIT,
            paramLabel = "FILE",
            description = "A TOML file of settings. Default: pgtandem.toml. [PGTANDEM_CONFIG]")
    @Nullable
    String config;

    @Option(
            names = "--log-format",
            scope = INHERIT,
            paramLabel = "text|json",
            description = "With json, stderr has one object on each line. Default: text. [PGTANDEM_LOG_FORMAT]")
    @Nullable
    String logFormat;

    @Option(
            names = {"-h", "--help"},
            scope = INHERIT,
            usageHelp = true,
            description = "Show this help.")
    boolean help;

    @Option(
            names = {"-V", "--version"},
            scope = INHERIT,
            versionHelp = true,
            description = "Show the version.")
    boolean version;

    @Option(
            names = {"-v", "--verbose"},
            scope = INHERIT,
            description = "Log more, and show stack traces.")
    void verbose(boolean verbose) {
        if (verbose) {
            Log.setLevel(Level.DEBUG);
        }
    }

    @Override
    public Integer call() {
        Log.note(Main.commandLine().getUsageMessage(CommandLine.Help.Ansi.OFF).stripTrailing());
        return ExitCode.REFUSED;
    }
}
