package org.pgtandem.internal.subscription.sync;

import java.util.List;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.subscription.apply.Applier;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.target.write.TableOwnerSandbox;

/**
 * What the copies and finishing steps of one session share.
 *
 * @param markers writes a {@link org.pgtandem.internal.source.Marker} on the source; any thread may call it
 */
public record SessionContext(
        CommandContext context,
        StoredSubscription subscription,
        Applier applier,
        SequenceMirror sequences,
        WorkerPool workers,
        ProblemReporter reporter,
        CopyProgress progress,
        Supplier<Lsn> markers) {
    /** Returns when the applier is past all that the source has committed, with the position that this took. */
    public Lsn catchUp() {
        Lsn marker = markers.get();
        applier.awaitPosition(marker);
        return marker;
    }

    String id() {
        return subscription.id();
    }

    TableStore tables(PgConnection target) {
        return new SubscriptionState(target, id()).tables();
    }

    /** Runs a transaction on the target that commits only if no later attempt has taken these tables over. */
    void write(PgConnection target, List<StoredTable> tables, Runnable work) {
        target.execute("BEGIN;" + SuspendedConstraints.unlessReplica(SuspendedConstraints.DEFER));
        work.run();
        tables.forEach(tables(target)::requireAttempt);
        target.execute(SuspendedConstraints.GUARD + ";" + TableOwnerSandbox.CODES_PATH + "; COMMIT");
    }
}
