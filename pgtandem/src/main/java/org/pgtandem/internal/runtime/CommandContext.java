package org.pgtandem.internal.runtime;

import java.nio.file.Path;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.AcceptedSettings;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.EffectiveSettings;
import org.pgtandem.internal.pg.catalog.TableName;

/**
 * The settings and counters that all parts of one command share.
 *
 * @param smallestRangeBytes a table of twice this size or more is copied in ranges
 * @param renames the target's name for each source relation that has another name there; empty outside tests
 * @param faults is called at each fault point that is reached; does nothing outside tests
 */
public record CommandContext(
        Endpoint source,
        Endpoint target,
        String name,
        @Nullable Path pgBin,
        long smallestRangeBytes,
        Map<TableName, TableName> renames,
        Consumer<FaultPoint> faults,
        RunCounters counters) {
    public CommandContext(Endpoint source, Endpoint target, String name, @Nullable Path pgBin) {
        this(source, target, name, pgBin, 32 << 20, Map.of(), point -> {}, new RunCounters());
    }

    /** Returns a context in which source and target are swapped. */
    public CommandContext reversed() {
        Map<TableName, TableName> inverse =
                renames.entrySet().stream().collect(Collectors.toMap(Map.Entry::getValue, Map.Entry::getKey));
        return new CommandContext(
                target.withOppositeSide(),
                source.withOppositeSide(),
                name,
                pgBin,
                smallestRangeBytes,
                inverse,
                faults,
                counters);
    }

    /**
     * Returns a context whose source endpoint reaches only the server of the given connection, and only until that
     * server restarts.
     */
    public CommandContext pinnedTo(PgConnection sourceServer) {
        return new CommandContext(
                source.pinnedTo(sourceServer), target, name, pgBin, smallestRangeBytes, renames, faults, counters);
    }

    /**
     * Returns a context whose connections, on both sides, evaluate the source's expressions under the given settings.
     */
    public CommandContext withSourceSettings(EffectiveSettings ofSource) {
        return new CommandContext(
                source.withSourceSettings(new AcceptedSettings(ofSource.values())),
                target.withSourceSettings(new AcceptedSettings(ofSource.values())),
                name,
                pgBin,
                smallestRangeBytes,
                renames,
                faults,
                counters);
    }

    public void reached(FaultPoint point) {
        faults.accept(point);
    }

    /** Returns the prefix of the {@code application_name} of every session that works for a subscription. */
    public static String applicationNamePrefix(String id) {
        return "pgtandem " + id + " ";
    }

    /**
     * Returns the {@code application_name} prefix of the sessions that park changes. They outlive the other sessions of
     * a run.
     */
    public static String parkingNamePrefix(String id) {
        return applicationNamePrefix(id) + "park ";
    }

    /**
     * Returns the {@code application_name} of the source sessions that hold a snapshot. They are terminated when they
     * block another session.
     */
    public static String snapshotSessionName(String id) {
        return applicationNamePrefix(id) + "copy";
    }
}
