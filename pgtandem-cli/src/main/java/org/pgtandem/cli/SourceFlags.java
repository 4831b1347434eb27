package org.pgtandem.cli;

import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Declares the options that {@code run}, {@code stream} and {@code check} share. {@link Invocation} reads their values. */
final class SourceFlags {
    @Option(
            names = "--table",
            paramLabel = "PATTERN",
            description = "Take only the tables that match, as in pg_dump. Repeatable. Default: all.")
    @Nullable
    List<String> tables;

    @Option(names = "--exclude", paramLabel = "PATTERN", description = "Leave out the tables that match. Repeatable.")
    @Nullable
    List<String> excludes;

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
            description = "Replicate later changes to the schema, by event triggers on the source. Default: on.")
    @Nullable
    String ddl;

    @Option(names = "--once", description = "Exit once caught up.")
    boolean once;

    @Option(
            names = "--max-retained-wal",
            paramLabel = "SIZE",
            description = "Give up the slot once it holds this much WAL on the source, such as 50GB. Default: off.")
    @Nullable
    String maxRetainedWal;
}
