package org.pgtandem.internal.target.extension;

import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.model.Problem;

/**
 * Moves pg_cron's jobs and pg_partman's maintenance to the new primary.
 *
 * <p>The source's jobs are deactivated in the transaction that decides a cutover. Just before that transaction commits,
 * the target records which copied jobs are to start, and it activates them when it opens for writes. So a job is never
 * active on both sides, and an aborted cutover has nothing to undo.
 */
public final class BackgroundWork {
    private BackgroundWork() {}

    /**
     * Deactivates the source's jobs, and marks their copies to be started. Call it in the source's transaction that
     * decides the cutover. Returns what the user must still do by hand.
     *
     * @param movesWholeDatabase false if the source stays the primary for other work, and so keeps its jobs
     */
    public static Optional<Problem> handOver(
            PgConnection source, PgConnection target, StoredSubscription subscription, boolean movesWholeDatabase) {
        if (!new ExtensionData(source, target, subscription).covers(CronJobs.JOBS)) {
            return Optional.empty();
        }
        Optional<Problem> manualStep = movesWholeDatabase
                ? new CronJobs(source).pause()
                : Optional.of(Problem.of(
                        "pg_cron's jobs continue to run on the source, of which only a selection has moved",
                        "Their copies on the target stay inactive.",
                        "Activate those that belong with the selection there, and deactivate them on the source."));
        new CopiedRows(target, subscription.id()).savePaused(CronJobs.JOBS, manualStep.isEmpty());
        return manualStep;
    }

    /**
     * Returns the columns of a source table whose values we change on the target, so that the extension starts no work
     * there.
     */
    public static Set<String> pausingColumns(PgConnection source, long table) {
        return ExtensionRelation.all(source).stream()
                .filter(relation -> relation.oid() == table)
                .findFirst()
                .map(relation -> RowAdjustment.of(relation, source).values().keySet())
                .orElse(Set.of());
    }

    /**
     * Starts the jobs and the maintenance on a target that has become the primary. It is safe to repeat. Returns what
     * the user must still do by hand.
     */
    public static Optional<Problem> start(PgConnection target, String id) {
        startMaintenance(target, id);
        return new CronJobs(target).resume(new CopiedRows(target, id));
    }

    /**
     * Starts only pg_partman's maintenance, which affects nothing outside its own database. That is safe even when a
     * subscription ends without a cutover.
     */
    public static void startMaintenance(PgConnection target, String id) {
        PartmanMaintenance.resume(target, new CopiedRows(target, id));
    }
}
