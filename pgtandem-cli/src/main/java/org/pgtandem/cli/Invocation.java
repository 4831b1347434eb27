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

/** What the flags, the environment and the file together ask a command to work on. */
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

    /** A flag after the command beats the same flag before it. */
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

    /** @param kind what is watched: "Subscription" or "Stream" */
    Monitoring monitoring(String kind) {
        return new Monitoring(settings.http(), kind, settings.text(Setting.NAME).orElse("default"));
    }

    Subscription subscription() {
        return refine(Subscription.between(settings.connection(Setting.SOURCE), settings.connection(Setting.TARGET)));
    }

    /** For commands that can do without the source. */
    Subscription subscriptionOnTarget() {
        return settings.text(Setting.SOURCE).isPresent()
                ? subscription()
                : refine(Subscription.onTarget(settings.connection(Setting.TARGET)));
    }

    ChangeStream stream() {
        ChangeStream plain = ChangeStream.from(settings.connection(Setting.SOURCE));
        ChangeStream stream = passwordCommand(Setting.SOURCE_PASSWORD_COMMAND)
                .map(plain::withSourcePassword)
                .orElse(plain);
        return settings.text(Setting.NAME).map(stream::named).orElse(stream);
    }

    /** For commands that work on either: a subscription comes first, if there is a target to have one. */
    boolean meansStream() {
        if (settings.text(Setting.SOURCE).isEmpty()) {
            return false;
        }
        if (settings.text(Setting.TARGET).isEmpty()) {
            return stream().existsUnambiguously();
        }
        try {
            return !subscription().exists() && stream().existsUnambiguously();
        } catch (PgtandemException unreachable) {
            // The command itself says what is wrong.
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

    private Subscription refine(Subscription subscription) {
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
