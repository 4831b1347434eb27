package org.pgtandem.engine;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Sql;
import org.pgtandem.connect.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.source.Capture;
import org.pgtandem.source.Ledger;
import org.pgtandem.source.Publication;
import org.pgtandem.source.Slot;
import org.pgtandem.state.Context;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.StepStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.SubscriptionStore;
import org.pgtandem.state.TableStore;

/** The {@code drop} command. The target's record goes last, so a drop that is cut short can be repeated. */
public final class Teardown {
    /** How long a run that was just stopped may take to let go. */
    private static final int PATIENCE_ROUNDS = 30;

    private Teardown() {}

    /** Returns a line for each thing that was removed or undone. */
    public static List<String> drop(Context context, Scope scope) {
        Database target = scope.open(context.target(), "pgtandem drop");
        SubscriptionStore store = new SubscriptionStore(target);
        takeOver(store, context.name());
        Optional<StoredSubscription> found = store.find(context.name());
        if (found.isEmpty()) {
            return List.of();
        }
        StoredSubscription subscription = found.get();
        String id = subscription.id();
        Database source = scope.open(context.source(), Context.sessionPrefix(id) + "drop");
        subscription.requireSource(source);
        Session.endEarlierSessions(target, id);
        Session.endEarlierSessions(source, id);
        store.markDropping(id);
        context.reached(FaultPoint.DROP_BEGUN);
        new Watchdog(context, subscription).startOnSource(scope);
        List<String> done = subscription.settings().onlySequences()
                ? new ArrayList<>()
                : cleanSource(context, source, subscription);
        int unfinished = new TableStore(target, id).notReadyOids().size() + new StepStore(target, id).count();
        store.delete(id);
        done.add("target: removed the subscription's state; the replicated schema and rows stay"
                + (unfinished > 0 ? ", but their copy was not complete" : ""));
        return done;
    }

    private static List<String> cleanSource(Context context, Database source, StoredSubscription subscription) {
        List<String> done = new ArrayList<>();
        if (new Slot(source, subscription).drop()) {
            done.add("source: dropped replication slot " + subscription.objectName());
        }
        context.reached(FaultPoint.SLOT_DROPPED);
        if (new Capture(source, subscription).leave()) {
            done.add("source: dropped our event triggers");
        }
        // The publication goes first: while it lasts, a table without its identity could not be updated.
        if (new Publication(source, subscription).drop()) {
            done.add("source: dropped publication " + subscription.objectName());
        }
        done.addAll(new Ledger(source, subscription.id()).leave());
        context.reached(FaultPoint.SOURCE_CLEANED);
        return done;
    }

    private static void takeOver(SubscriptionStore store, String name) {
        for (int round = 0; !store.tryLead(name); round++) {
            if (round == PATIENCE_ROUNDS) {
                throw PgtandemException.refused(
                        "subscription " + Sql.literal(name) + " is running",
                        "Its session on the target has pid "
                                + store.leader(name).orElse(0L) + ".",
                        "Stop `pgtandem run` and its standbys first.");
            }
            Waits.sleep(100);
        }
    }
}
