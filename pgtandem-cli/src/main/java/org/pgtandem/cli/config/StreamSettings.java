package org.pgtandem.cli.config;

import java.io.OutputStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.pgtandem.model.Mask;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.OutputPlugin;

/** Converts the effective settings into the options of {@code stream}. */
public final class StreamSettings {
    private final Settings settings;

    public StreamSettings(Settings settings) {
        this.settings = settings;
    }

    public String format() {
        return settings.text(Setting.FORMAT)
                .map(String::strip)
                .orElseThrow(() -> PgtandemException.refused(
                        "no format given",
                        null,
                        "Pass --format text to read it yourself, or --format jsonl for a program."));
    }

    public List<Path> pluginPath() {
        return settings.value(Setting.PLUGIN_PATH).map(Value::asPaths).orElse(List.of());
    }

    /**
     * Returns the format wrapped to write to Kafka if {@code --to} is a Kafka address, and otherwise the format itself.
     */
    public OutputPlugin wrapForKafka(OutputPlugin format) {
        return new KafkaSettings(settings).wrapForKafka(format);
    }

    public StreamOptions options(OutputStream stdout) {
        StreamOptions.Builder options = StreamOptions.builder().to(stdout);
        addShared(options, settings.runOptions());
        settings.value(Setting.TO)
                .filter(to -> !to.text().equals("-") && !KafkaSettings.isAddress(to))
                .map(StreamSettings::folder)
                .ifPresent(options::to);
        requireFolderForRotation();
        settings.value(Setting.ROTATE_SIZE).map(Value::asSize).ifPresent(options::rotateBytes);
        settings.value(Setting.ROTATE_AGE)
                .map(age -> Durations.parse(age.origin(), age.text()))
                .ifPresent(options::rotateAge);
        settings.value(Setting.NO_SNAPSHOT).map(Value::asBoolean).ifPresent(skipped -> options.snapshot(!skipped));
        settings.value(Setting.TEMPORARY).map(Value::asBoolean).ifPresent(options::temporary);
        settings.value(Setting.MASK)
                .ifPresent(masks -> masks.texts().forEach(text -> options.mask(mask(text, masks.origin()))));
        settings.value(Setting.ALLOW_CLEAR)
                .ifPresent(patterns -> patterns.texts().forEach(options::allowClear));
        settings.value(Setting.ALLOW_CLEAR_DDL).map(Value::asBoolean).ifPresent(options::allowClearDdl);
        for (String option : settings.value(Setting.OPTION).map(Value::texts).orElse(List.of())) {
            String[] parts = option.split("=", 2);
            options.option(parts[0].strip(), parts.length > 1 ? parts[1] : "");
        }
        return options.build();
    }

    private void requireFolderForRotation() {
        Optional<Value> rotation = settings.value(Setting.ROTATE_SIZE).or(() -> settings.value(Setting.ROTATE_AGE));
        if (rotation.isPresent() && settings.value(Setting.TO).isEmpty()) {
            throw PgtandemException.refused(
                    rotation.get().origin() + " needs --to", "Only the files in a folder rotate.", null);
        }
    }

    private static void addShared(StreamOptions.Builder options, RunOptions shared) {
        if (!shared.filters().isEmpty()) {
            throw PgtandemException.refused(
                    "the config file has filters, which a stream does not apply",
                    null,
                    "Use a file without them. --mask keeps a column's values out of a stream.");
        }
        shared.tables().forEach(options::table);
        shared.excludes().forEach(options::exclude);
        shared.keyless().ifPresent(options::keyless);
        shared.ddl().ifPresent(options::ddl);
        shared.maxRetainedWal().ifPresent(options::maxRetainedWal);
        options.once(shared.once());
    }

    private static Path folder(Value to) {
        if (to.text().isBlank() || to.text().contains("://")) {
            throw PgtandemException.refused(
                    to.origin() + " must be a folder, kafka://HOST:PORT/TOPIC, or - for stdout", null, null);
        }
        return to.asPath();
    }

    private static Mask mask(String text, String origin) {
        return Mask.parse(text).orElseThrow(() -> invalidMask(origin));
    }

    private static PgtandemException invalidMask(String origin) {
        return PgtandemException.refused(
                origin + " must be table.column, and then =null, =hash or =constant:TEXT",
                null,
                "Write it as in public.customers.email=hash.");
    }
}
