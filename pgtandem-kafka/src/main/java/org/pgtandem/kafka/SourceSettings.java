package org.pgtandem.kafka;

import java.io.OutputStream;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigDef.Importance;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.common.config.types.Password;
import org.pgtandem.ChangeStream;
import org.pgtandem.model.Mask;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.Plugins;

/**
 * The source connector's settings for one database. Each setting may be given for all databases, or for one as
 * {@code database.NAME.SETTING}.
 */
final class SourceSettings {
    static final String DATABASES = "databases";
    static final String SOURCE = "source";
    private static final String OPTION = "option.";

    /**
     * The default limit on a record's size. A task cannot read the worker's own limit, so this one keeps a record that
     * Kafka would reject from filling the heap.
     */
    private static final int DEFAULT_MAX_RECORD_BYTES = 32 << 20;

    private final String database;
    private final Map<String, String> given;
    private final Map<String, Object> values;

    /** @throws ConfigException if a value is not valid */
    SourceSettings(Map<String, String> connector, String database) {
        this.database = database;
        this.given = new HashMap<>(connector);
        connector.forEach((key, value) -> {
            if (key.startsWith(prefix(database))) {
                String name = key.substring(prefix(database).length());
                if (!name.startsWith(OPTION) && !definition().names().contains(name)) {
                    throw new ConfigException("There is no setting " + key + ".");
                }
                given.put(name, value);
            }
        });
        this.values = definition().parse(given);
    }

    static String prefix(String database) {
        return "database." + database + ".";
    }

    static ConfigDef definition() {
        return new ConfigDef()
                .define(
                        DATABASES,
                        ConfigDef.Type.LIST,
                        Importance.HIGH,
                        "A name of your choice for each database or shard. Each gets a task, and its offset is stored under that name.")
                .define(
                        SOURCE,
                        ConfigDef.Type.PASSWORD,
                        null,
                        Importance.HIGH,
                        "What psql takes, or a JDBC URL. With several databases, give it as database.NAME.source.")
                .define(
                        "topic",
                        ConfigDef.Type.STRING,
                        "{database}",
                        Importance.HIGH,
                        "Where the records go. It may have {database}, {schema} and {table}.")
                .define(
                        "format",
                        ConfigDef.Type.STRING,
                        "jsonl",
                        Importance.HIGH,
                        "jsonl, csv, sql, text, wal2json, debezium or a plugin's name. Its options are given as option.NAME.")
                .define(
                        "stream",
                        ConfigDef.Type.STRING,
                        null,
                        Importance.MEDIUM,
                        "The stream's name on the source. The default is the connector's.")
                .define(
                        "table",
                        ConfigDef.Type.LIST,
                        "",
                        Importance.MEDIUM,
                        "Patterns of the tables to stream. The default is all.")
                .define("exclude", ConfigDef.Type.LIST, "", Importance.MEDIUM, "Patterns of the tables to leave out.")
                .define(
                        "mask",
                        ConfigDef.Type.LIST,
                        "",
                        Importance.MEDIUM,
                        "Columns to hide, each as table.column and then =null, =hash or =constant:TEXT.")
                .define(
                        "allow.clear",
                        ConfigDef.Type.LIST,
                        "",
                        Importance.LOW,
                        "Patterns of new tables to send although they were made from a masked one.")
                .define(
                        "allow.clear.ddl",
                        ConfigDef.Type.BOOLEAN,
                        false,
                        Importance.LOW,
                        "Whether the text of DDL keeps its literals, despite masks.")
                .define(
                        "snapshot",
                        ConfigDef.Type.BOOLEAN,
                        true,
                        Importance.MEDIUM,
                        "Whether a new stream begins with the existing rows.")
                .define(
                        "keyless",
                        ConfigDef.Type.STRING,
                        null,
                        ConfigDef.ValidString.in("full", "refuse", null),
                        Importance.LOW,
                        "For a table without a key: full sets REPLICA IDENTITY FULL, as by default, and refuse does not start.")
                .define(
                        "ddl",
                        ConfigDef.Type.STRING,
                        null,
                        ConfigDef.ValidString.in("on", "off", null),
                        Importance.LOW,
                        "Whether DDL is delivered, as it is by default.")
                .define(
                        "max.retained.wal.bytes",
                        ConfigDef.Type.LONG,
                        null,
                        Importance.LOW,
                        "The slot is given up once it holds more WAL than this. 0 turns the limit off.")
                .define(
                        "heartbeat.topic",
                        ConfigDef.Type.STRING,
                        "pgtandem-heartbeats",
                        Importance.LOW,
                        "Gets a record when a position must be stored and there are no changes.");
    }

    /** Validates all settings without connecting, and throws what a later use of them would throw. */
    void requireValid() {
        stream();
        options();
        if (heartbeatTopic().equals(topics().defaultTopic()) || !new TopicNames(heartbeatTopic()).isSingle()) {
            throw new ConfigException("heartbeat.topic must be one topic, and not that of the records.");
        }
        OutputPlugin format = format();
        for (String option : options().pluginOptions().keySet()) {
            if (!format.optionNames().contains(option)) {
                throw new ConfigException("Format " + format.name() + " has no option " + option + ".");
            }
        }
        // Connect ignores unknown settings, so the user would notice these misspellings only after the wrong tables
        // were streamed.
        for (String plural : List.of("tables", "excludes")) {
            if (given.containsKey(plural)) {
                throw new ConfigException("There is no setting " + plural + ". Use the singular, without the final s.");
            }
        }
        MisnamedMasks.findFirst(given.keySet().stream()
                        .filter(key -> !key.equals("mask"))
                        .toList())
                .ifPresent(key -> {
                    throw new ConfigException(
                            "There is no setting " + key + ". Give masks as mask=table.column=hash, with commas.");
                });
    }

    String database() {
        return database;
    }

    ChangeStream stream() {
        return ChangeStream.from(source()).named(streamName());
    }

    /**
     * Returns the connection string and the stream's name. If two tasks shared both, one would wait for the other
     * indefinitely. The result includes the password, so do not log it.
     */
    List<String> identity() {
        return List.of(source(), streamName());
    }

    OutputPlugin format() {
        return Plugins.named(text("format").orElse(""));
    }

    TopicNames topics() {
        return new TopicNames(text("topic").orElse("").replace("{database}", database));
    }

    String heartbeatTopic() {
        return text("heartbeat.topic").orElse("");
    }

    int maxRecordBytes() {
        String raised = given.get("producer.override.max.request.size");
        return raised == null ? DEFAULT_MAX_RECORD_BYTES : Integer.parseInt(raised.strip());
    }

    StreamOptions options() {
        StreamOptions.Builder options = StreamOptions.builder()
                .to(OutputStream.nullOutputStream())
                .snapshot(!text("snapshot").orElse("").equals("false"));
        texts("table").forEach(options::table);
        texts("exclude").forEach(options::exclude);
        for (String mask : texts("mask")) {
            options.mask(Mask.parse(mask)
                    .orElseThrow(() -> new ConfigException(
                            "A mask must be table.column, and then =null, =hash or =constant:TEXT.")));
        }
        texts("allow.clear").forEach(options::allowClear);
        options.allowClearDdl(text("allow.clear.ddl").orElse("").equals("true"));
        text("keyless").ifPresent(word -> options.keyless(RunOptions.Keyless.valueOf(word.toUpperCase(Locale.ROOT))));
        text("ddl").ifPresent(word -> options.ddl(RunOptions.Ddl.valueOf(word.toUpperCase(Locale.ROOT))));
        text("max.retained.wal.bytes").map(Long::valueOf).ifPresent(options::maxRetainedWal);
        given.forEach((key, value) -> {
            if (key.startsWith(OPTION)) {
                options.option(key.substring(OPTION.length()), Objects.toString(value, ""));
            }
        });
        return options.build();
    }

    private String source() {
        if (!(values.get(SOURCE) instanceof Password source)) {
            throw new ConfigException("Set " + prefix(database) + SOURCE + " to its connection string.");
        }
        return source.value();
    }

    private String streamName() {
        return text("stream").orElse(given.getOrDefault("name", "default"));
    }

    private Optional<String> text(String name) {
        return Optional.ofNullable(values.get(name)).map(Object::toString);
    }

    private List<String> texts(String name) {
        return values.get(name) instanceof List<?> list
                ? list.stream().map(Object::toString).toList()
                : List.of();
    }
}
