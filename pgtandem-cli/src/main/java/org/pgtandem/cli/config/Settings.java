package org.pgtandem.cli.config;

import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TableFilter;

/** The effective settings of a command. A flag overrides the environment, which overrides the configuration file. */
public final class Settings {
    private static final Path DEFAULT_FILE = Path.of("pgtandem.toml");
    private static final String MASK_VARIABLE = "PGTANDEM_MASK";

    private final Map<Setting, Value> values = new EnumMap<>(Setting.class);
    private final List<TableFilter> filters = new ArrayList<>();

    /**
     * Merges the settings. The configuration file is the one that {@code --config} or {@code PGTANDEM_CONFIG} names, or
     * else pgtandem.toml if it exists.
     */
    public Settings(Map<Setting, List<String>> flags, Map<String, String> environment, @Nullable String configFlag) {
        Optional.ofNullable(configFlag)
                .map(path -> Value.of(List.of(path), "--config"))
                .or(() -> variable(environment, "PGTANDEM_CONFIG"))
                .map(Value::asPath)
                .or(() -> Optional.of(DEFAULT_FILE).filter(Files::exists))
                .ifPresent(this::readFile);
        for (Setting setting : Setting.values()) {
            setting.variable()
                    .flatMap(name -> variable(environment, name))
                    .ifPresent(value -> values.put(setting, value));
        }
        if (variable(environment, MASK_VARIABLE).isPresent()) {
            throw PgtandemException.refused(
                    MASK_VARIABLE + " is set, and masks are not read from the environment",
                    null,
                    "Unset it, and give them to `stream` with --mask, or as mask in the config file.");
        }
        Optional<Value> masksInFile = value(Setting.MASK);
        flags.forEach((setting, texts) -> values.put(setting, Value.of(texts, setting.flag())));
        if (flags.containsKey(Setting.MASK)) {
            // Masks on the command line are added to those in the file, so that giving one more mask cannot remove the
            // others.
            masksInFile.ifPresent(masks -> values.merge(Setting.MASK, masks, (added, inFile) -> inFile.with(added)));
        }
    }

    private void readFile(Path file) {
        ConfigFile.Contents contents = ConfigFile.read(file);
        values.putAll(contents.values());
        filters.addAll(contents.filters());
    }

    private static Optional<Value> variable(Map<String, String> environment, String name) {
        return Optional.ofNullable(environment.get(name))
                .filter(text -> !text.isEmpty())
                .map(text -> Value.of(List.of(text), name));
    }

    public Optional<String> text(Setting setting) {
        return value(setting).map(Value::text);
    }

    /** Returns the connection string of the source or the target, and refuses if it is not set. */
    public String connection(Setting side) {
        return text(side)
                .orElseThrow(() -> PgtandemException.refused(
                        "no " + side.key() + " database given",
                        null,
                        "Pass %s postgresql://user@host/database, set %s, or put \"%s\" in %s."
                                .formatted(side.flag(), side.variable().orElseThrow(), side.key(), DEFAULT_FILE)));
    }

    public Optional<Path> pgBin() {
        return value(Setting.PG_BIN).map(Value::asPath);
    }

    public boolean logsJson() {
        return value(Setting.LOG_FORMAT).filter(Value::isJsonFormat).isPresent();
    }

    public Optional<InetSocketAddress> http() {
        return value(Setting.HTTP).flatMap(Value::asListenAddress);
    }

    /**
     * Refuses if masks are set. Commands that write rows to a target database call this, because they would write the
     * values unmasked.
     */
    public void requireNoMasks() {
        value(Setting.MASK).filter(masks -> !masks.texts().isEmpty()).ifPresent(masks -> {
            throw PgtandemException.refused(
                    masks.origin() + " asks for masks, which only `stream` applies",
                    "The target database would get those columns' values in clear.",
                    "To keep a column off the target, leave it out of a filter's column list. To copy it in clear, use a config file without mask.");
        });
    }

    public RunOptions runOptions() {
        RunOptions.Builder options = RunOptions.builder();
        value(Setting.TABLE).ifPresent(patterns -> patterns.texts().forEach(options::table));
        value(Setting.EXCLUDE).ifPresent(patterns -> patterns.texts().forEach(options::exclude));
        value(Setting.JOBS).map(Value::asInteger).ifPresent(options::jobs);
        value(Setting.APPLY_JOBS).map(Value::asInteger).ifPresent(options::applyJobs);
        value(Setting.MAX_COPY_RATE).map(Value::asRate).ifPresent(options::maxCopyRate);
        value(Setting.MAX_PARKED).map(Value::asSize).ifPresent(options::maxParked);
        value(Setting.KEYLESS).map(Value::asKeyless).ifPresent(options::keyless);
        value(Setting.ON_CONFLICT).map(Value::asOnConflict).ifPresent(options::onConflict);
        value(Setting.DDL).map(Value::asDdl).ifPresent(options::ddl);
        value(Setting.ONLY_SEQUENCES).map(Value::asBoolean).ifPresent(options::onlySequences);
        value(Setting.ONCE).map(Value::asBoolean).ifPresent(options::once);
        value(Setting.NO_SCHEMA).map(Value::asBoolean).ifPresent(options::noSchema);
        value(Setting.NO_OWNER).map(Value::asBoolean).ifPresent(options::noOwner);
        value(Setting.NO_PRIVILEGES).map(Value::asBoolean).ifPresent(options::noPrivileges);
        value(Setting.MAX_RETAINED_WAL).map(Value::asSize).ifPresent(options::maxRetainedWal);
        filters.forEach(options::filter);
        return options.build();
    }

    Optional<Value> value(Setting setting) {
        return Optional.ofNullable(values.get(setting));
    }
}
