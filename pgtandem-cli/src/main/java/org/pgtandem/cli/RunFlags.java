package org.pgtandem.cli;

import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Declares the options that {@code run} and {@code check} share. {@link Invocation} reads their values. */
final class RunFlags {
    @Mixin
    SourceFlags source = new SourceFlags();

    @Option(
            names = "--jobs",
            paramLabel = "N",
            description = "Copies and index builds at once. Default: the processors, from 2 to 8.")
    @Nullable
    String jobs;

    @Option(
            names = "--apply-jobs",
            paramLabel = "N",
            description =
                    "Connections that apply a backlog. With more than 1, readers can see part of a transaction. Default: 1.")
    @Nullable
    String applyJobs;

    @Option(
            names = "--max-copy-rate",
            paramLabel = "SIZE",
            description = "Copy at most this much a second, such as 50MB. Default: off.")
    @Nullable
    String maxCopyRate;

    @Option(
            names = "--max-parked",
            paramLabel = "SIZE",
            description = "Park at most this much on the target while changes cannot be applied. Default: 10GB.")
    @Nullable
    String maxParked;

    @Option(
            names = "--on-conflict",
            paramLabel = "stop|source-wins",
            description =
                    "When the target's rows conflict with a change: block, or overwrite and log them. The choice is"
                            + " stored. Default: stop.")
    @Nullable
    String onConflict;

    @Option(
            names = "--only-sequences",
            description = "Replicate the sequences and nothing else. Needs no replication slot.")
    boolean onlySequences;

    @Option(names = "--no-schema", description = "Use the empty tables that the target already has.")
    boolean noSchema;

    @Option(names = "--no-owner", description = "Do not copy the owners of objects.")
    boolean noOwner;

    @Option(names = "--no-privileges", description = "Do not copy grants.")
    boolean noPrivileges;
}
