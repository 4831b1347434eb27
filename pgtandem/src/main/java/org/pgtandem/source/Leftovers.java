package org.pgtandem.source;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Resources;
import org.pgtandem.connect.Sql;
import org.pgtandem.state.Context;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.StoredSubscription;

/** Removes what a subscription or a stream has on a server. */
public final class Leftovers {
    private Leftovers() {}

    /** A killed run can leave sessions that are still building an index or waiting for a lock. */
    public static void endSessions(Database database, String id) {
        endSessions(database, id, false);
    }

    /** @param sparesParker whether the sessions that park the stream are those of this run, and stay */
    public static void endSessions(Database database, String id, boolean sparesParker) {

        database.texts(
                "SELECT pg_terminate_backend(pid)::text FROM pg_stat_activity WHERE starts_with(application_name, ?) AND datname = current_database() AND usename = current_user AND pid <> pg_backend_pid() AND NOT (? AND starts_with(application_name, ?))",
                Context.sessionPrefix(id),
                sparesParker,
                Context.parkingPrefix(id));
    }

    /** What does the work of {@link #removeFromSource} in psql, for a source that we cannot reach. */
    public static String script(StoredSubscription subscription) {
        return Resources.read(Leftovers.class, "leave.sql")
                .replace("@OBJECT@", Sql.literal(subscription.objectName()))
                .replace("@ID@", Sql.literal(subscription.id()))
                .replace("@MARKED@", FullIdentities.MARKED.strip())
                .replace("@UNREGISTER@", Ledger.leaveBlock(subscription.id()))
                .replace("@DROP_TRIGGERS@", Triggers.dropScript())
                .replace("@DROP_FORMAT@", SourceFormat.FORMAT.dropBlock());
    }

    /** Can be repeated. Returns a line for each thing that was removed or undone. */
    public static List<String> removeFromSource(
            Database source, StoredSubscription subscription, Consumer<FaultPoint> faults) {
        List<String> done = new ArrayList<>(stopPublishing(source, subscription, faults));
        done.addAll(new Ledger(source, subscription.id()).leave());
        faults.accept(FaultPoint.SOURCE_CLEANED);
        return done;
    }

    /**
     * The same for a source whose tables are still in use. Putting a replica identity back waits for all of a table's
     * transactions, so if there is any to put back, that and the record of it are left for {@link #removeFromSource}.
     */
    public static void removeFromBusySource(Database source, StoredSubscription subscription) {
        stopPublishing(source, subscription, point -> {});
        if (!new FullIdentities(source, subscription.id()).hasAny()) {
            new Ledger(source, subscription.id()).leave();
        }
    }

    private static List<String> stopPublishing(
            Database source, StoredSubscription subscription, Consumer<FaultPoint> faults) {
        List<String> done = new ArrayList<>();
        if (new Slot(source, subscription).drop()) {
            done.add("source: dropped replication slot " + subscription.objectName());
        }
        faults.accept(FaultPoint.SLOT_DROPPED);
        if (new Capture(source, subscription).leave()) {
            done.add("source: dropped our event triggers");
        }
        // The publication goes first: while it lasts, a table without its identity could not be updated.
        if (new Publication(source, subscription).drop()) {
            done.add("source: dropped publication " + subscription.objectName());
        }
        return done;
    }
}
