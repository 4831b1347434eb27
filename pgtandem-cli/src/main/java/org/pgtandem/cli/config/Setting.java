package org.pgtandem.cli.config;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/** Everything that the configuration file can set. Each has a flag of the same name. */
public enum Setting {
    SOURCE,
    TARGET,
    SOURCE_PASSWORD_COMMAND,
    TARGET_PASSWORD_COMMAND,
    NAME,
    PG_BIN,
    LOG_FORMAT,
    HTTP,
    TABLE,
    EXCLUDE,
    JOBS,
    APPLY_JOBS,
    MAX_COPY_RATE,
    MAX_PARKED,
    KEYLESS,
    ON_CONFLICT,
    DDL,
    ONLY_SEQUENCES,
    ONCE,
    NO_SCHEMA,
    NO_OWNER,
    NO_PRIVILEGES,
    MAX_RETAINED_WAL,
    FORMAT,
    OPTION,
    TO,
    KAFKA_CONFIG,
    KAFKA_OPTION,
    ROTATE_SIZE,
    ROTATE_AGE,
    MASK,
    ALLOW_CLEAR,
    ALLOW_CLEAR_DDL,
    NO_SNAPSHOT,
    TEMPORARY,
    PLUGIN_PATH;

    /** Returns the key in the configuration file, such as {@code pg-bin}. */
    String key() {
        return Keys.normalize(name());
    }

    public String flag() {
        return "--" + key();
    }

    /** Returns the environment variable. Only the options that every command accepts have one. */
    Optional<String> variable() {
        return switch (this) {
            case SOURCE, TARGET, SOURCE_PASSWORD_COMMAND, TARGET_PASSWORD_COMMAND, NAME, PG_BIN, LOG_FORMAT ->
                Optional.of("PGTANDEM_" + name());
            default -> Optional.empty();
        };
    }

    boolean isRepeatable() {
        return this == TABLE
                || this == EXCLUDE
                || this == OPTION
                || this == KAFKA_OPTION
                || this == MASK
                || this == ALLOW_CLEAR
                || this == PLUGIN_PATH;
    }

    static Optional<Setting> withKey(String key) {
        return Arrays.stream(values())
                .filter(setting -> setting.key().equals(Keys.normalize(key)))
                .findFirst();
    }

    static List<String> keys() {
        return Arrays.stream(values()).map(Setting::key).toList();
    }
}
