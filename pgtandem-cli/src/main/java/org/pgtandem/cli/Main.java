package org.pgtandem.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintWriter;
import java.util.List;
import java.util.Locale;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.pgtandem.cli.config.Setting;
import org.pgtandem.cli.terminal.Log;
import org.pgtandem.cli.terminal.Screen;
import picocli.CommandLine;

/** The program's entry point. */
public final class Main {
    // java.util.logging holds loggers weakly, so without this field the logger's level could be lost.
    private static final Logger DRIVER_LOG = Logger.getLogger("org.postgresql");

    private Main() {}

    public static void main(String[] arguments) {
        // Turn the driver's log off, because its warnings about a URL quote the whole URL, including the password.
        DRIVER_LOG.setLevel(Level.OFF);
        // Keep picocli from loading converters for types that no option uses.
        System.setProperty("picocli.converters.excludes", "java\\.(sql|time)\\..*");
        Log.useJson(isJsonLogRequested(arguments));
        int exitCode = commandLine(arguments).execute(arguments);
        if (exitCode == ExitCode.DONE && Screen.STDOUT.isBroken()) {
            Log.failure("could not write to stdout", null);
            exitCode = ExitCode.FAILED;
        }
        System.exit(exitCode);
    }

    /**
     * Scans the raw arguments and the environment for the log format. It applies to errors in the arguments or in the
     * configuration file, which occur before the settings are known.
     */
    private static boolean isJsonLogRequested(String[] arguments) {
        String flag = Setting.LOG_FORMAT.flag();
        String format = System.getenv("PGTANDEM_LOG_FORMAT");
        for (int index = 0; index < arguments.length; index++) {
            if (arguments[index].startsWith(flag + "=")) {
                format = arguments[index].substring(flag.length() + 1);
            } else if (arguments[index].equals(flag) && index + 1 < arguments.length) {
                format = arguments[index + 1];
            }
        }
        return "json".equalsIgnoreCase(format);
    }

    /**
     * Builds picocli's model of the command line. Each command takes milliseconds to add, so if the first argument
     * names a command, only that one is added.
     */
    public static CommandLine commandLine(String... arguments) {
        List<Class<?>> named = RootCommand.COMMANDS.stream()
                .filter(command -> arguments.length > 0
                        && command.getSimpleName().toLowerCase(Locale.ROOT).equals(arguments[0] + "command"))
                .toList();
        CommandLine root = new CommandLine(new RootCommand());
        (named.isEmpty() ? RootCommand.COMMANDS : named).forEach(root::addSubcommand);
        return root.setExpandAtFiles(false)
                .setOut(new PrintWriter(System.out, true, UTF_8))
                .setParameterExceptionHandler((mistake, unused) -> Failures.report(UsageErrors.explain(mistake)))
                .setExecutionExceptionHandler((failure, command, parsed) -> Failures.report(failure));
    }
}
