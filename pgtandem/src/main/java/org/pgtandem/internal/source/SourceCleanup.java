package org.pgtandem.internal.source;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.source.ddl.CaptureTriggers;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.source.store.SourceFormat;
import org.pgtandem.internal.source.store.SourceRegistry;
import org.pgtandem.internal.util.Resources;

/** Removes what a subscription or a stream has on a server. */
public final class SourceCleanup {
    private SourceCleanup() {}

    /**
     * Terminates a subscriber's other sessions in this database. A killed run can leave sessions that are still
     * building an index or waiting for a lock.
     */
    public static void terminateSessions(PgConnection connection, String id) {
        terminateSessions(connection, id, false);
    }

    /**
     * Terminates a subscriber's other sessions in this database.
     *
     * @param exceptParking whether to leave the sessions that park changes, because they belong to this run
     */
    public static void terminateSessions(PgConnection connection, String id, boolean exceptParking) {

        connection.queryStrings(
                "SELECT pg_terminate_backend(pid)::text FROM pg_stat_activity WHERE starts_with(application_name, ?) AND datname = current_database() AND usename = current_user AND pid <> pg_backend_pid() AND NOT (? AND starts_with(application_name, ?))",
                CommandContext.applicationNamePrefix(id),
                exceptParking,
                CommandContext.parkingNamePrefix(id));
    }

    /** Returns a psql script that does the work of {@link #removeFromSource}, for a source that we cannot reach. */
    public static String script(String id) {
        return Resources.read(SourceCleanup.class, "leave.sql")
                .replace("@OBJECT@", Sql.literal(SourceSpec.objectNameOf(id)))
                .replace("@ID@", Sql.literal(id))
                .replace("@MARKED@", FullIdentities.MARKED.strip())
                .replace("@UNREGISTER@", SourceRegistry.unregisterBlock(id))
                .replace("@DROP_TRIGGERS@", CaptureTriggers.dropScript())
                .replace("@DROP_FORMAT@", SourceFormat.FORMAT.dropBlock());
    }

    /**
     * Removes everything that a subscriber has on the source, and is safe to repeat. Returns a phrase for each thing
     * that was removed or undone, to which the caller adds the side.
     */
    public static List<String> removeFromSource(PgConnection source, String id, Consumer<FaultPoint> faults) {
        List<String> done = new ArrayList<>(stopPublishing(source, id, faults));
        done.addAll(new SourceRegistry(source, id).unregister());
        faults.accept(FaultPoint.SOURCE_CLEANED);
        return done;
    }

    /**
     * Removes a subscriber from a source whose tables are still in use. Restoring a replica identity waits for all of a
     * table's transactions. So if there is any to restore, that step and the subscriber's record are left for
     * {@link #removeFromSource}.
     */
    public static void removeFromBusySource(PgConnection source, String id) {
        stopPublishing(source, id, point -> {});
        if (!new FullIdentities(source, id).hasMarkedTables()) {
            new SourceRegistry(source, id).unregister();
        }
    }

    private static List<String> stopPublishing(PgConnection source, String id, Consumer<FaultPoint> faults) {
        List<String> done = new ArrayList<>();
        if (new Slot(source, id).drop()) {
            done.add("dropped replication slot " + SourceSpec.objectNameOf(id));
        }
        faults.accept(FaultPoint.SLOT_DROPPED);
        if (DdlCapture.unregister(source, id)) {
            done.add("dropped our event triggers");
        }
        // The publication is dropped before the identities are restored, because a published table without an identity
        // cannot be updated.
        if (new Publication(source, id).drop()) {
            done.add("dropped publication " + SourceSpec.objectNameOf(id));
        }
        return done;
    }
}
