package org.pgtandem.cli;

import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Declares the options that {@code run} and {@code check} share. {@link Invocation} reads their values. */
final class RunFlags {
    @Option(
            names = "--table",
            paramLabel = "PATTERN",
            description = "Replicate only the tables that match, as in pg_dump. Repeatable. Default: all.")
    @Nullable
    List<String> tables;

    @Option(names = "--exclude", paramLabel = "PATTERN", description = "Leave out the tables that match. Repeatable.")
    @Nullable
    List<String> excludes;

    @Option(
            names = "--jobs",
            paramLabel = "N",
            description = "Copies and index builds at once. Default: the processors, from 2 to 8.")
    @Nullable
    String jobs;

    @Option(
            names = "--keyless",
            paramLabel = "full|refuse",
            description =
                    "For a table without a key: set REPLICA IDENTITY FULL on the source, or refuse. Default: full.")
    @Nullable
    String keyless;

    @Option(
            names = "--ddl",
            paramLabel = "on|off",
            description = "Carry later changes to the schema, by event triggers on the source. Default: on.")
    @Nullable
    String ddl;

    @Option(
            names = "--only-sequences",
            description = "Follow the sequences and nothing else. Needs no replication slot.")
    boolean onlySequences;

    @Option(names = "--once", description = "Exit when the target has caught up.")
    boolean once;

    @Option(names = "--no-schema", description = "Use the empty tables that the target already has.")
    boolean noSchema;

    @Option(names = "--no-owner", description = "Do not carry the owners of objects.")
    boolean noOwner;

    @Option(names = "--no-privileges", description = "Do not carry grants.")
    boolean noPrivileges;

    @Option(
            names = "--max-retained-wal",
            paramLabel = "SIZE",
            description = "Give up the slot once it holds this much WAL on the source, such as 50GB. Default: off.")
    @Nullable
    String maxRetainedWal;
}
