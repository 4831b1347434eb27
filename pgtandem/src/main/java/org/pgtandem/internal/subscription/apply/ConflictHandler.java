package org.pgtandem.internal.subscription.apply;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.follow.CatalogFollower;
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
 * Handles conflicts for the applier: decides at which transaction the stream blocks, and which transaction is skipped.
 * Only the applier's thread uses this class.
 *
 * <p>A target transaction contains many source transactions, and a rejected change rolls back all of them. So a
 * conflict is first reported as a transient failure, which stores the commit LSN of the failing source transaction. The
 * next replication session calls that transaction the suspect. It commits everything before the suspect separately, and
 * blocks only if the suspect itself fails. So the transaction that the user is offered for {@code skip} is always the
 * next one to apply.
 *
 * <p>A skip identifies its transaction by the commit LSN, which is unique. The affected tables are marked for
 * verification in the target transaction that stores a position past the skipped one. So after a crash the target has
 * both the marks and that position, or neither.
 */
final class ConflictHandler {
    private static final Logger LOG = LoggerFactory.getLogger(ConflictHandler.class);

    /** A summary of the changes that the suspect, or the skipped transaction, makes to tables that are ready. */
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
    private final CatalogFollower catalog;
    private final PositionStore.Position start;
    private final Lsn suspect;
    private final Contents suspectContents = new Contents();

    private Lsn commitLsn = Lsn.ZERO;
    private @Nullable Contents summary;
    private boolean skipping;

    /**
     * @param target the applier's connection
     * @param suspect the commit LSN of the transaction at which the last replication session failed, or zero
     */
    ConflictHandler(
            PgConnection target,
            StoredSubscription subscription,
            CatalogFollower catalog,
            PositionStore.Position start,
            Lsn suspect) {
        this.catalog = catalog;
        this.target = target;
        this.subscription = subscription;
        this.start = start;
        this.suspect = suspect;
    }

    RunOptions.OnConflict policy() {
        return subscription.settings().onConflict();
    }

    /** Whether the transaction with this commit LSN is the suspect, or is to be skipped. */
    boolean isSuspectOrSkipped(Lsn commit) {
        return commit.equals(suspect) || commit.equals(start.skipped());
    }

    /**
     * Starts a source transaction. Returns whether it is the suspect, in which case the caller must first commit all
     * earlier transactions.
     */
    boolean begin(int xid, Lsn commitLsn) {
        this.commitLsn = commitLsn;
        skipping = commitLsn.equals(start.skipped());
        boolean isSuspect = commitLsn.equals(suspect);
        if (isSuspect || skipping) {
            summary = isSuspect ? suspectContents : new Contents();
            summary.xid = xid;
        }
        return isSuspect;
    }

    /** Returns the commit LSN of the last transaction that was begun, not counting one that was begun early. */
    Lsn commitLsn() {
        return commitLsn;
    }

    /** Whether the current transaction's changes must be passed to {@link #countAndCheckSkip}. */
    boolean isSuspectOrSkipped() {
        return summary != null;
    }

    /** Counts a change to a table that is ready, and returns whether the change must be skipped. */
    boolean countAndCheckSkip(StoredTable table, String verb) {
        if (summary != null) {
            summary.counts.merge(verb + " " + table.name(), 1L, Long::sum);
            summary.tables.add(table.oid());
        }
        return skipping;
    }

    /**
     * Ends a source transaction, and marks its tables for verification if it was skipped. Call this before the
     * transaction's position is stored.
     */
    void finish(TargetTransaction transaction, Lsn end) {
        Contents contents = summary;
        if (contents == null) {
            return;
        }
        contents.complete = true;
        if (skipping) {
            subscription.state(transaction.connection()).verifyMarks().mark(contents.tables, end);
            LOG.warn(
                    "skipped the transaction at {}, as requested: {}",
                    commitLsn,
                    String.join(", ", contents.describe()));
        }
        summary = null;
        skipping = false;
    }

    /**
     * Records a rejected change where necessary, and returns the exception with which the replication session ends.
     * After a rejection this method can use the connection, because the writer thread sends nothing after a failure.
     */
    RuntimeException handleFailure(RuntimeException failure) {
        if (!(failure instanceof BatchRejectedException rejection)) {
            return failure;
        }
        ConflictDetail conflict = rejection.conflict();
        if (rejection.tableToCopy().isPresent()) {
            record(rejection);
            return conflict.transientFailure("The source wins conflicts, so the table is copied again.");
        }
        if (!conflict.commit().equals(suspect)) {
            return conflict.transientFailure("The transactions before it are applied, and it is then tried again.");
        }
        record(rejection);
        if (requeueIfSchemaExplains(conflict)) {
            return conflict.transientFailure(
                    "The table's definition is changing on the source, so it is copied again.");
        }
        return conflict.blocked(Integer.toUnsignedLong(suspectContents.xid), suspectContents.describe());
    }

    private boolean requeueIfSchemaExplains(ConflictDetail conflict) {
        if (!catalog.isOn()) {
            return false;
        }
        SubscriptionState state = subscription.state(target);
        Optional<StoredTable> changing = state.tables().all().stream()
                .filter(table -> table.name().equals(conflict.table())
                        && catalog.mayExplainRefusal(target, table, conflict.kind()))
                .findFirst();
        changing.ifPresent(table -> target.inTransaction(() -> {
            state.lifecycle().rowsOutdated(table.oid());
            state.position().requireEpoch(start.epoch());
        }));
        return changing.isPresent();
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
