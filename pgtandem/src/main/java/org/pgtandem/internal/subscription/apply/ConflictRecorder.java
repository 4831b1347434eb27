package org.pgtandem.internal.subscription.apply;

import java.util.Set;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.write.BatchWriter;
import org.pgtandem.internal.target.write.ConflictCounts;
import org.pgtandem.internal.target.write.ConflictDetail;

/** Stores the conflicts that a {@link BatchWriter} has found in the subscription's state on the target. */
final class ConflictRecorder {
    private ConflictRecorder() {}

    /**
     * Stores the conflicts that did not stop the writer's transaction. Call this in that transaction, just before it
     * commits.
     *
     * @param state the subscription's state, accessed through the writer's connection
     */
    static void recordResolved(BatchWriter writer, SubscriptionState state, Supplier<Lsn> position) {
        ConflictCounts conflicts = writer.conflictCounts();
        if (!conflicts.isEmpty()) {
            // The stores use the connection directly, so the statements in the pipeline must be sent first.
            writer.pipeline().send();
            Set<Long> tablesToVerify = conflicts.possiblyDivergedTables();
            if (!tablesToVerify.isEmpty()) {
                state.verifyMarks().mark(tablesToVerify, position.get());
            }
            conflicts
                    .counts()
                    .forEach(each -> state.conflicts().add(each.table(), each.kind(), each.count(), each.first()));
        }
        conflicts.logAndClear();
    }

    /**
     * Counts the conflict that stopped a transaction, unless an earlier attempt has counted it. Call this after the
     * rollback.
     */
    static void recordRejected(ConflictDetail conflict, SubscriptionState state) {
        state.conflicts().add(conflict.table(), conflict.kind(), 1, conflict.identity());
    }
}
