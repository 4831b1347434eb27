package org.pgtandem.state;

import java.nio.file.Path;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.pgtandem.catalog.EffectiveSettings;
import org.pgtandem.connect.CodeSettings;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Endpoint;

/**
 * What every part of one command shares.
 *
 * @param smallestRangeBytes a table of twice this size or more is copied in ranges
 * @param faults told of each fault point that is reached; does nothing outside tests
 */
public record Context(
        Endpoint source,
        Endpoint target,
        String name,
        @Nullable Path pgBin,
        long smallestRangeBytes,
        Consumer<FaultPoint> faults,
        Odometer odometer) {
    public Context(Endpoint source, Endpoint target, String name, @Nullable Path pgBin) {
        this(source, target, name, pgBin, 32 << 20, point -> {}, new Odometer());
    }

    /** The same databases, having changed places. */
    public Context reversed() {
        return new Context(target.opposite(), source.opposite(), name, pgBin, smallestRangeBytes, faults, odometer);
    }

    /** The same with only the source server that a connection is to, until that restarts. */
    public Context pinnedTo(Database sourceServer) {
        return new Context(source.pinnedTo(sourceServer), target, name, pgBin, smallestRangeBytes, faults, odometer);
    }

    /** The same with connections that compute the source's expressions under these settings. */
    public Context computingUnder(EffectiveSettings ofSource) {
        return new Context(
                source.computingUnder(new CodeSettings(ofSource.values())),
                target.computingUnder(new CodeSettings(ofSource.values())),
                name,
                pgBin,
                smallestRangeBytes,
                faults,
                odometer);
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
