package org.pgtandem.internal.target.extension;

import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.model.Problem;

/**
 * Moves pg_cron's jobs and pg_partman's maintenance to the new primary.
 *
 * <p>The source's jobs stop in the transaction that decides a cutover. Just before that commits, the target notes which of
 * its copies are to start, and they do when it opens. So a job is never active on both sides, and an abort has nothing to undo.
 */
public final class BackgroundWork {
    private BackgroundWork() {}

    /**
     * Call in the source's deciding transaction. Returns what is left to do by hand.
     *
     * @param leavesSource false if the source stays the primary of other work, and so keeps its jobs
     */
    public static Optional<Problem> handOver(
            PgConnection source, PgConnection target, StoredSubscription subscription, boolean leavesSource) {
        if (!new ExtensionData(source, target, subscription).covers(CronJobs.JOBS)) {
            return Optional.empty();
        }
        Optional<Problem> left = leavesSource
                ? new CronJobs(source).pause()
                : Optional.of(Problem.of(
                        "pg_cron's jobs go on running on the source, of which only a selection has moved",
                        "Their copies on the target stay inactive.",
                        "Activate those that belong with the selection there, and deactivate them on the source."));
        new CopiedRows(target, subscription.id()).savePaused(CronJobs.JOBS, left.isEmpty());
        return left;
    }

    /** The columns of a source's table whose values are others on the target, so that no work starts there. */
    public static Set<String> pausingColumns(PgConnection source, long table) {
        return ExtensionRelation.all(source).stream()
                .filter(relation -> relation.oid() == table)
                .findFirst()
                .map(relation -> RowAdjustment.of(relation, source).values().keySet())
                .orElse(Set.of());
    }

    /** On a target that has become the primary. May be repeated. Returns what is left to do by hand. */
    public static Optional<Problem> start(PgConnection target, String id) {
        startMaintenance(target, id);
        return new CronJobs(target).resume(new CopiedRows(target, id));
    }

    /** Starts only the work that acts on its own database alone, as when a subscription ends without a cutover. */
    public static void startMaintenance(PgConnection target, String id) {
        PartmanMaintenance.resume(target, new CopiedRows(target, id));
    }
}
