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
 * What every part of one command shares.
 *
 * @param smallestRangeBytes a table of twice this size or more is copied in ranges
 * @param renames the target's name for each source relation that has another name there; empty outside tests
 * @param faults told of each fault point that is reached; does nothing outside tests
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

    /** The same databases, having changed places. */
    public CommandContext reversed() {
        Map<TableName, TableName> inverse =
                renames.entrySet().stream().collect(Collectors.toMap(Map.Entry::getValue, Map.Entry::getKey));
        return new CommandContext(
                target.opposite(), source.opposite(), name, pgBin, smallestRangeBytes, inverse, faults, counters);
    }

    /** The same with only the source server that a connection is to, until that restarts. */
    public CommandContext pinnedTo(PgConnection sourceServer) {
        return new CommandContext(
                source.pinnedTo(sourceServer), target, name, pgBin, smallestRangeBytes, renames, faults, counters);
    }

    /** The same with connections that compute the source's expressions under these settings. */
    public CommandContext computingUnder(EffectiveSettings ofSource) {
        return new CommandContext(
                source.computingUnder(new AcceptedSettings(ofSource.values())),
                target.computingUnder(new AcceptedSettings(ofSource.values())),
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

    /** The start of the application name of each session that works for a subscription. */
    public static String sessionPrefix(String id) {
        return "pgtandem " + id + " ";
    }

    /** The same for the sessions that park the stream, which outlast a run's other sessions. */
    public static String parkingPrefix(String id) {
        return sessionPrefix(id) + "park ";
    }

    /** The application name of the source sessions that hold a snapshot, and are ended when they are in the way. */
    public static String readerName(String id) {
        return sessionPrefix(id) + "copy";
    }
}
