package org.pgtandem.cli;

import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.ChangeStream;
import org.pgtandem.Subscription;
import org.pgtandem.cli.config.Setting;
import org.pgtandem.cli.config.Settings;
import org.pgtandem.cli.config.StreamSettings;
import org.pgtandem.cli.terminal.Log;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.ParseResult;

/**
 * Builds the subscription or stream that a command acts on, and its options, from the flags, the environment and the
 * configuration file.
 */
final class Invocation {
    private final Settings settings;

    Invocation(CommandSpec command) {
        ParseResult parsed = command.root().commandLine().getParseResult();
        Map<Setting, List<String>> flags = new EnumMap<>(Setting.class);
        for (Setting setting : Setting.values()) {
            flag(parsed, setting.flag()).ifPresent(texts -> flags.put(setting, texts));
        }
        String config = flag(parsed, "--config").map(texts -> texts.get(0)).orElse(null);
        settings = new Settings(flags, System.getenv(), config);
    }

    /** Returns a flag's values. A flag after the command's name overrides the same flag before it. */
    private static Optional<List<String>> flag(ParseResult parsed, String name) {
        return Optional.ofNullable(parsed.subcommand())
                .flatMap(subcommand -> flag(subcommand, name))
                .or(() -> Optional.ofNullable(parsed.matchedOption(name)).map(Invocation::texts));
    }

    private static List<String> texts(OptionSpec option) {
        Object value = option.getValue();
        return value instanceof List<?> several
                ? several.stream().map(String::valueOf).toList()
                : List.of(String.valueOf(value));
    }

    void applyLogFormat() {
        Log.useJson(settings.logsJson());
    }

    /**
     * Starts the status server if {@code --http} is set.
     *
     * @param kind what is monitored: "Subscription" or "Stream"
     */
    Monitoring monitoring(String kind) {
        return new Monitoring(settings.http(), kind, settings.text(Setting.NAME).orElse("default"));
    }

    Subscription subscription() {
        return configure(
                Subscription.between(settings.connection(Setting.SOURCE), settings.connection(Setting.TARGET)));
    }

    /** Returns the subscription for a command that also works when no source is given. */
    Subscription subscriptionOnTarget() {
        return settings.text(Setting.SOURCE).isPresent()
                ? subscription()
                : configure(Subscription.onTarget(settings.connection(Setting.TARGET)));
    }

    ChangeStream stream() {
        ChangeStream connected = ChangeStream.from(settings.connection(Setting.SOURCE));
        ChangeStream plain = settings.pgBin().map(connected::withPgBin).orElse(connected);
        ChangeStream stream = passwordCommand(Setting.SOURCE_PASSWORD_COMMAND)
                .map(plain::withSourcePassword)
                .orElse(plain);
        return settings.text(Setting.NAME).map(stream::named).orElse(stream);
    }

    /**
     * Returns whether the name refers to a stream, for commands that accept both kinds. If a target is given and has a
     * subscription of that name, the subscription takes precedence.
     */
    boolean refersToStream() {
        if (settings.text(Setting.SOURCE).isEmpty()) {
            return false;
        }
        if (settings.text(Setting.TARGET).isEmpty()) {
            return stream().existsUnambiguously();
        }
        try {
            return !subscription().exists() && stream().existsUnambiguously();
        } catch (PgtandemException unreachable) {
            // Assume a subscription. The command will meet the same failure and report it.
            return false;
        }
    }

    boolean hasOnlySource() {
        return settings.text(Setting.SOURCE).isPresent()
                && settings.text(Setting.TARGET).isEmpty();
    }

    StreamSettings streamSettings() {
        return new StreamSettings(settings);
    }

    void requireNoMasks() {
        settings.requireNoMasks();
    }

    RunOptions runOptions() {
        return settings.runOptions();
    }

    private Subscription configure(Subscription subscription) {
        Subscription named =
                settings.text(Setting.NAME).map(subscription::named).orElse(subscription);
        Subscription located = settings.pgBin().map(named::withPgBin).orElse(named);
        Subscription withSource = passwordCommand(Setting.SOURCE_PASSWORD_COMMAND)
                .map(located::withSourcePassword)
                .orElse(located);
        return passwordCommand(Setting.TARGET_PASSWORD_COMMAND)
                .map(withSource::withTargetPassword)
                .orElse(withSource);
    }

    private Optional<PasswordCommand> passwordCommand(Setting setting) {
        return settings.text(setting).filter(text -> !text.isBlank()).map(PasswordCommand::new);
    }
}
