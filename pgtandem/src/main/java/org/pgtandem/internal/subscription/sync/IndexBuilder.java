package org.pgtandem.internal.subscription.sync;

import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import org.pgtandem.internal.pg.BlockerTerminator;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.runtime.SharedConnection;
import org.pgtandem.internal.runtime.WatchThread;
import org.pgtandem.internal.subscription.SessionSignals;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.target.schema.ConcurrentBuild;
import org.pgtandem.internal.target.schema.StepRunner;
import org.pgtandem.internal.target.store.PendingIndex;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.write.WriteConnections;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.internal.util.Signal;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Builds the new indexes of ready tables with CREATE INDEX CONCURRENTLY, one at a time, while rows are applied.
 *
 * <p>The builder has its own thread. Each attempt has a new connection, and takes these steps:
 *
 * <ol>
 *   <li>It takes the table's lock in {@link PendingIndex}, and drops what an earlier attempt has left.
 *   <li>It starts the statement on another thread, while the applier pauses until the index is in the catalog. The
 *       applier then reads the table's code again. Otherwise it would evaluate the new expressions as our role, and
 *       under our settings, once the server begins to maintain the index.
 *   <li>When the index is valid, it deletes the step.
 * </ol>
 *
 * <p>Only the step and the index survive a crash, and the next attempt starts from whatever state they are in.
 *
 * <p>The build always gives way. It waits for the applier's transactions, so it would deadlock with a TRUNCATE in one of
 * them. A third thread therefore ends its session as soon as it blocks one of ours, or a statement that writes would
 * queue behind. The attempt is then repeated. If the table is being copied again by then, the copy builds the index.
 */
public final class IndexBuilder {
    private static final Logger LOG = LoggerFactory.getLogger(IndexBuilder.class);
    private static final long RETRY_MILLIS = 2000;
    private static final long MAX_PAUSE_MILLIS = 1500;

    /** Ends a session if it is in the way. Somebody's VACUUM or ANALYZE, which blocks no write, is left to wait. */
    private static final String GIVE_WAY = """
            SELECT pg_terminate_backend(builder)::text FROM (VALUES (?::int)) build (builder) WHERE EXISTS (
                SELECT FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
                WHERE NOT granted AND locktype IN ('relation', 'advisory') AND builder = ANY (pg_blocking_pids(pid))
                    AND (starts_with(application_name, 'pgtandem') OR locktype = 'relation' AND mode <> 'ShareUpdateExclusiveLock'))
            """;

    private final CommandContext context;
    private final StoredSubscription subscription;
    private final ApplierControl applier;
    private final SharedConnection shared;
    private final ProblemReporter reporter;
    private final SessionSignals signals;

    public IndexBuilder(
            CommandContext context,
            StoredSubscription subscription,
            ApplierControl applier,
            SharedConnection shared,
            ProblemReporter reporter,
            SessionSignals signals) {
        this.context = context;
        this.subscription = subscription;
        this.applier = applier;
        this.shared = shared;
        this.reporter = reporter;
        this.signals = signals;
    }

    /** Ends the builds that a killed process has left running. Nothing else would make them give way. */
    public static void endOrphanedBuilds(PgConnection target, StoredSubscription subscription) {
        subscription.state(target).steps().newIndexes().forEach(PendingIndex::endBuild);
    }

    /** Builds indexes on the calling thread until it is interrupted. */
    public void run(Scope scope, Signal wake) {
        Set<Long> earlier = new HashSet<>();
        while (!Thread.currentThread().isInterrupted()) {
            List<SchemaStep> pending = shared
                    .call(target -> subscription.state(target).steps().newIndexes())
                    .stream()
                    .map(PendingIndex::step)
                    .toList();
            // DDL or a copy may have finished a step that had failed here.
            pending.forEach(step -> earlier.remove(step.number()));
            earlier.forEach(number -> reporter.clear(ProblemStore.stepSubject(number)));
            earlier.clear();
            boolean anyDone = false;
            for (SchemaStep step : pending) {
                earlier.add(step.number());
                anyDone |= isReady(step) && attempt(scope, step);
            }
            if (!anyDone) {
                wake.await(pending.isEmpty() ? 60_000 : RETRY_MILLIS);
            }
        }
    }

    private boolean attempt(Scope parent, SchemaStep step) {
        String subject = ProblemStore.stepSubject(step.number());
        long afterRequest = reporter.lastRequest();
        try (Scope scope = parent.child()) {
            new Attempt(scope, step).run();
        } catch (DatabaseException | PgtandemException failure) {
            CopyWorker.requireNotCancelled();
            if (Failures.isTransient(failure) || !isReady(step)) {
                LOG.info("{} was postponed: {}", step, failure.getMessage());
            } else {
                reporter.record(ProblemStore.Entry.of(subject, "make " + step, failure, afterRequest));
            }
            return false;
        }
        context.reached(FaultPoint.STEP_FINISHED);
        reporter.clear(subject);
        signals.indexFinished();
        return true;
    }

    private boolean isReady(SchemaStep step) {
        return shared.call(target -> subscription.state(target).tables().withOids(step.tables())).stream()
                .anyMatch(StoredTable::isReady);
    }

    /** One attempt at a step. Closing its scope ends its threads and its session. */
    private final class Attempt {
        private final Scope scope;
        private final SchemaStep step;
        private final PgConnection target;
        private final PendingIndex index;
        private final StepRunner runner;

        Attempt(Scope scope, SchemaStep step) {
            String id = subscription.id();
            this.scope = scope;
            this.step = step;
            this.target = WriteConnections.prepare(
                    scope.open(context.target(), CommandContext.applicationNamePrefix(id) + "index"), id);
            this.index = new PendingIndex(target, id, step);
            this.runner = new StepRunner(target, id);
        }

        void run() {
            WatchThread.start(scope, "watch-index", context.target(), this::giveWay);
            if (!index.tryHold()) {
                return;
            }
            if (index.state() != PendingIndex.State.VALID) {
                LOG.info("building {} in the background", step);
                if (index.isUnique()) {
                    // A batch that is committed in parts can show two rows with the same value.
                    applier.withWholeTransactions(this::build);
                } else {
                    build();
                }
                context.reached(FaultPoint.INDEX_BUILT);
            }
            runner.run(step, "");
        }

        private void build() {
            ConcurrentBuild build = new ConcurrentBuild(target, index.definition());
            for (Optional<Runnable> next = build.nextTry(); next.isPresent(); next = build.nextTry()) {
                index.dropInvalidConcurrently();
                Future<?> running = start(next.get());
                try {
                    Waits.result(running);
                    return;
                } catch (DatabaseException failure) {
                    if (failure.isConnectionLost()) {
                        throw failure;
                    }
                    // The applier would go on maintaining it, and a unique one would refuse rows.
                    index.dropInvalidConcurrently();
                    if (!build.tryAdaptTo(failure)) {
                        throw failure;
                    }
                }
            }
            LOG.info("{} cannot be built concurrently, so changes wait for it", step);
            inPause(() -> runner.run(step, "SET LOCAL lock_timeout = '1500ms'"));
        }

        /** Starts the statement, and returns once the applier knows of the index. */
        private Future<?> start(Runnable statement) {
            // A wait for a VACUUM belongs before the pause.
            target.inTransaction(
                    () -> target.execute("LOCK TABLE ONLY " + index.table() + " IN SHARE UPDATE EXCLUSIVE MODE"));
            FutureTask<Boolean> running = new FutureTask<>(statement, true);
            inPause(() -> {
                scope.spawn("build-index", running);
                Deadline deadline = Deadline.afterMillis(MAX_PAUSE_MILLIS);
                boolean begun = false;
                try {
                    Waits.until(() -> running.isDone() || isInCatalog() || deadline.hasPassed(), 2);
                    begun = running.isDone() || isInCatalog();
                } finally {
                    if (!begun) {
                        // The statement must not create the index after the pause.
                        target.close();
                        shared.run(other -> seenBy(other).takeOver());
                    }
                }
                if (!begun) {
                    throw Failures.transientFailure("its table is locked");
                }
            });
            return running;
        }

        private void inPause(Runnable work) {
            applier.changeSchema(() -> {
                // A copy that has begun has read the table's code too.
                if (!isReady(step)) {
                    throw Failures.transientFailure("its table is being copied again");
                }
                work.run();
                return Set.of();
            });
        }

        private boolean isInCatalog() {
            return shared.call(other -> seenBy(other).state()) != PendingIndex.State.ABSENT;
        }

        private PendingIndex seenBy(PgConnection connection) {
            return new PendingIndex(connection, subscription.id(), step);
        }

        private void giveWay(PgConnection watcher) {
            if (BlockerTerminator.anyoneWaits(watcher)) {
                watcher.queryStrings(GIVE_WAY, target.pid());
            }
            Waits.sleep(BlockerTerminator.INTERVAL_MILLIS);
        }
    }
}
