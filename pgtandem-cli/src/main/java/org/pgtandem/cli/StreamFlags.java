package org.pgtandem.cli;

import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Declares the options of {@code stream}. {@link Invocation} reads their values. */
final class StreamFlags {
    @Option(
            names = "--format",
            paramLabel = "NAME",
            description = "jsonl, csv, sql, text, wal2json, debezium, or a plugin of your own.")
    @Nullable
    String format;

    @Option(
            names = {"-o", "--option"},
            paramLabel = "NAME[=VALUE]",
            description = "An option of the format's. Repeatable.")
    @Nullable
    List<String> options;

    @Option(
            names = "--to",
            paramLabel = "FOLDER|URL",
            description = "A folder, or kafka://HOST:PORT/TOPIC: exactly once. Default: stdout, at least once.")
    @Nullable
    String to;

    @Option(
            names = "--kafka-config",
            paramLabel = "FILE",
            description = "A properties file with Kafka's client settings.")
    @Nullable
    String kafkaConfig;

    @Option(
            names = "--kafka-option",
            paramLabel = "NAME=VALUE",
            description = "A Kafka client setting, which overrides the file's. Repeatable.")
    @Nullable
    List<String> kafkaOptions;

    @Option(
            names = "--rotate-size",
            paramLabel = "SIZE",
            description = "Finish a file at the first commit past this size. Default: 64MB.")
    @Nullable
    String rotateSize;

    @Option(
            names = "--rotate-age",
            paramLabel = "DURATION",
            description = "Finish a file when it is this old. Default: 60s.")
    @Nullable
    String rotateAge;

    @Option(
            names = "--mask",
            paramLabel = "TABLE.COLUMN[=HOW]",
            description = "Hide a column's values: null (the default), hash or constant:TEXT. Repeatable.")
    @Nullable
    List<String> masks;

    @Option(
            names = "--allow-clear",
            paramLabel = "PATTERN",
            description = "Send these new tables although they were made from a masked one. Repeatable.")
    @Nullable
    List<String> allowedClear;

    @Option(names = "--allow-clear-ddl", description = "Leave the literals in the text of DDL, despite masks.")
    boolean allowClearDdl;

    @Option(names = "--no-snapshot", description = "Begin with changes, and leave out the existing rows.")
    boolean noSnapshot;

    @Option(
            names = "--temporary",
            description = "For a quick look: cannot be resumed, and leaves nothing on the source.")
    boolean temporary;

    @Option(
            names = "--plugin-path",
            paramLabel = "PATH",
            description = "A jar, or a folder of jars or classes, with plugins. Repeatable.")
    @Nullable
    List<String> pluginPath;
}
