package org.pgtandem.internal.subscription.apply;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.store.PositionStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.write.BatchRejectedException;
import org.pgtandem.internal.target.write.ConflictDetail;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The applier's side of conflicts: where the stream stops, and which transaction is dropped. Only its thread uses this.
 *
 * <p>A target transaction holds many of the source's, and a rejection rolls all of them back. So a conflict is first
 * reported as a transient failure, whose stored commit LSN makes that transaction the next session's suspect. All before
 * a suspect is committed on its own, and only a suspect blocks. Hence what {@code skip} is shown is always the next
 * transaction to apply.
 *
 * <p>A skip names its transaction by commit position, which no other has. The tables are marked in the target
 * transaction that stores a position past it, so after a kill both are there or neither.
 */
final class ConflictHandler {
    private static final Logger LOG = LoggerFactory.getLogger(ConflictHandler.class);

    /** What the suspect, or the transaction that is dropped, holds for tables that are ready. */
    private static final class Contents {
        final Map<String, Long> counts = new LinkedHashMap<>();
        final Set<Long> tables = new HashSet<>();
        int xid;
        boolean complete;

        List<String> describe() {
            List<String> parts = new ArrayList<>();
            counts.forEach((change, count) -> parts.add(count + " " + change));
            if (!complete) {
                parts.add("more that was not read");
            }
            return parts;
        }
    }

    private final PgConnection target;
    private final StoredSubscription subscription;
    private final PositionStore.Position start;
    private final Lsn suspect;
    private final Contents ofSuspect = new Contents();

    private Lsn commit = Lsn.ZERO;
    private @Nullable Contents watched;
    private boolean dropping;

    /**
     * @param target the applier's connection
     * @param suspect where the transaction at which the last session failed commits, or zero
     */
    ConflictHandler(PgConnection target, StoredSubscription subscription, PositionStore.Position start, Lsn suspect) {
        this.target = target;
        this.subscription = subscription;
        this.start = start;
        this.suspect = suspect;
    }

    RunOptions.OnConflict policy() {
        return subscription.settings().onConflict();
    }

    /** Returns whether all before this transaction must be committed first. */
    boolean begin(int xid, Lsn commit) {
        this.commit = commit;
        dropping = commit.equals(start.skipped());
        boolean isSuspect = commit.equals(suspect);
        if (isSuspect || dropping) {
            watched = isSuspect ? ofSuspect : new Contents();
            watched.xid = xid;
        }
        return isSuspect;
    }

    /** Where the last transaction that was begun commits. One that is begun early does not count. */
    Lsn commit() {
        return commit;
    }

    /** Whether the current transaction's changes have to be shown to {@link #drops}. */
    boolean isWatching() {
        return watched != null;
    }

    /** Notes a change to a table that is ready, and returns whether it is to be left out. */
    boolean drops(StoredTable table, String verb) {
        if (watched != null) {
            watched.counts.merge(verb + " " + table.name(), 1L, Long::sum);
            watched.tables.add(table.oid());
        }
        return dropping;
    }

    /** Call at the source's commit, before its position is stored. */
    void finish(TargetTransaction transaction, Lsn end) {
        Contents contents = watched;
        if (contents == null) {
            return;
        }
        contents.complete = true;
        if (dropping) {
            subscription.state(transaction.connection()).verifyMarks().mark(contents.tables, end);
            LOG.warn("skipped the transaction at {}, as asked: {}", commit, String.join(", ", contents.describe()));
        }
        watched = null;
        dropping = false;
    }

    /** What the session ends with. After a rejection the connection is idle, since nothing is sent after a failure. */
    RuntimeException conclude(RuntimeException failure) {
        if (!(failure instanceof BatchRejectedException rejection)) {
            return failure;
        }
        ConflictDetail conflict = rejection.conflict();
        if (rejection.tableToCopy().isPresent()) {
            record(rejection);
            return conflict.transientFailure("The source is to win, so the table is copied again.");
        }
        if (!conflict.commit().equals(suspect)) {
            return conflict.transientFailure("The transactions before it are applied, and it is then tried again.");
        }
        record(rejection);
        return conflict.blocked(Integer.toUnsignedLong(ofSuspect.xid), ofSuspect.describe());
    }

    private void record(BatchRejectedException rejection) {
        String id = subscription.id();
        target.execute("ROLLBACK");
        target.inTransaction(() -> {
            SubscriptionState state = new SubscriptionState(target, id);
            rejection.tableToCopy().ifPresent(state.lifecycle()::rowsOutdated);
            ConflictRecorder.recordRejected(rejection.conflict(), state);
            state.position().requireEpoch(start.epoch());
        });
    }
}
