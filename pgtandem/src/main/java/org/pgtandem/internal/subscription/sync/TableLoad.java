package org.pgtandem.internal.subscription.sync;

import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.BinaryType;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.pg.storage.UserEventTriggers;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.target.constraints.ReplicatedConstraints;
import org.pgtandem.internal.target.store.RangeStore;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.TableLifecycle;
import org.pgtandem.internal.target.write.TableCode;
import org.pgtandem.internal.target.write.TableOwnerSandbox;
import org.pgtandem.internal.target.write.TruncateCommand;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Loads one table's rows as one snapshot sees them.
 *
 * <p>A small table is loaded in its group's last transaction. A large table is loaded before that, with one transaction
 * for each range. If the target's table may have readers, the ranges go to a staging table, and the last transaction
 * replaces the rows with DELETE and INSERT. TRUNCATE would block the readers, and swapping the tables by renaming them
 * would leave views attached to the old table.
 */
final class TableLoad {
    private static final Logger LOG = LoggerFactory.getLogger(TableLoad.class);

    private final CommandContext context;
    private final String id;
    private final SourceSnapshot snapshot;
    private final StoredTable table;
    private final Table sourceTable;
    private final TableLayout layout;
    private final Table targetTable;
    private final TableCode code;
    private final TargetName staging;
    private final List<RangeStore.Range> ranges;
    private final boolean resumed;
    private final boolean repairing;
    private final AgreedDefinitions definitions;

    private final RowCopier copier;
    private final AtomicLong rows;

    /** Decides how to load the table, and prepares the target for its ranges. */
    TableLoad(
            CommandContext context,
            CopyProgress progress,
            WorkerGroup workers,
            SourceSnapshot snapshot,
            AgreedDefinitions definitions) {
        CopyWorker worker = workers.firstWorker();
        this.context = context;
        this.id = worker.subscription().id();
        this.snapshot = snapshot;
        this.table = definitions.stored();
        this.sourceTable = definitions.source();
        this.layout = definitions.mapping().layout();
        this.targetTable = definitions.target();
        if (targetTable.firesForReplicas()) {
            // The table may have existed on the target before it was added, with copies of the source's triggers.
            new ReplicatedConstraints(worker.target(), id).recordMatching(worker.source(), false);
        }
        this.code = TableCode.read(worker.target(), targetTable, layout.writtenColumns());
        this.staging = worker.state().tables().stagingTable(table);
        this.definitions = definitions;
        this.repairing = table.isRepairing();
        RangeStore store = worker.state().ranges();
        this.resumed = canResume(store.of(table.oid()));
        if (!resumed) {
            startAfresh(worker, store, workers.jobs());
        }
        this.ranges = store.of(table.oid());
        this.rows = new AtomicLong(
                ranges.stream().mapToLong(RangeStore.Range::copiedRows).sum());
        this.copier = new RowCopier(definitions, code, progress.start(table.oid(), rows.get()));
    }

    /**
     * Returns a task for each unfinished range. A resumed copy first deletes the rows that have changed since. Call
     * this on the thread of the group's first worker.
     */
    List<Consumer<CopyWorker>> rangeTasks(CopyWorker firstWorker) {
        if (resumed) {
            LOG.info(
                    "resuming the copy of {}: {} of {} ranges are done",
                    layout.name(),
                    ranges.stream().filter(RangeStore.Range::finished).count(),
                    ranges.size());
            firstWorker.inTargetTransaction(List.of(table), () -> {
                code.sandbox(firstWorker.target()).requireCurrent(layout.writtenColumns());
                rangeRefresh().deleteChangedRows(firstWorker.target());
            });
        }
        if (!ranges.isEmpty()) {
            snapshot.export();
        }
        return ranges.stream()
                .filter(range -> !range.finished())
                .<Consumer<CopyWorker>>map(range -> worker -> copyRange(worker, range))
                .toList();
    }

    /** Does the part of the group's last transaction that reads from the source. */
    void copyRemainingRows(CopyWorker worker) {
        OptionalLong repaired = repairing ? new RowRepair(worker, definitions, copier).run() : OptionalLong.empty();
        if (repaired.isPresent()) {
            rows.set(repaired.getAsLong());
        } else if (ranges.isEmpty()) {
            boolean truncated = emptyTarget(worker.target());
            rows.set(copier.copy(
                    worker, "true", definitions.mapping().targetName(), truncated && !targetTable.partitioned()));
        } else if (resumed) {
            code.sandbox(worker.target()).requireCurrent(layout.writtenColumns());
            rangeRefresh().recopyChangedRows(worker, copier);
        }
        definitions.ownValues().finish();
    }

    /** Does the rest of the group's last transaction: moves the rows from the staging table, if there is one. */
    void moveStagedRows(PgConnection target) {
        if (isStaged()) {
            emptyTarget(target);
            TableOwnerSandbox sandbox = code.sandbox(target);
            sandbox.requireCurrent(layout.writtenColumns());
            definitions.ownValues().insert(sandbox, "SELECT * FROM " + staging.sql());
            definitions.ownValues().finish();
            UserEventTriggers.executeWithoutFiring(target, "DROP TABLE " + staging.sql());
        }
    }

    void markLoaded(TableLifecycle lifecycle) {
        lifecycle.rowsLoaded(table, snapshot.snapshot(), rows.get());
    }

    /**
     * Returns whether the finished ranges of an earlier attempt can be reused. That requires a key, by which changed
     * rows are replaced, and the same file on the source, because page ranges are meaningless after a rewrite.
     */
    private boolean canResume(List<RangeStore.Range> earlier) {
        return earlier.stream().anyMatch(RangeStore.Range::finished)
                && table.logged()
                && (!code.isSandboxed() || canResumeWithoutUserCode())
                && !layout.key().isEmpty()
                && definitions.mapping().equals(table.mapping())
                && sourceTable.storage().file() == table.storage().file();
    }

    /**
     * Returns whether a confined table can be resumed without running any of its code. Resuming deletes rows and casts
     * keys with pgtandem's privileges.
     */
    private boolean canResumeWithoutUserCode() {
        return !table.hasReaders()
                && !targetTable.firesForReplicas()
                && IntStream.of(layout.identifyingIndexes())
                        .allMatch(index ->
                                BinaryType.named(layout.types().get(index)).isPresent());
    }

    private void startAfresh(CopyWorker worker, RangeStore store, int jobs) {
        PgConnection target = worker.target();
        // A confined table is written by its owner, who has no access to a staging table.
        List<String> conditions = repairing || (code.isSandboxed() && table.hasReaders())
                ? List.of()
                : CopyRanges.plan(worker.source(), sourceTable, jobs, context.smallestRangeBytes());
        worker.inTargetTransaction(List.of(table), () -> {
            UserEventTriggers.executeWithoutFiring(target, "DROP TABLE IF EXISTS " + staging.sql());
            if (!conditions.isEmpty() && table.hasReaders()) {
                UserEventTriggers.executeWithoutFiring(
                        target,
                        "CREATE TABLE " + staging.sql() + " AS SELECT " + Sql.identifiers(layout.writtenColumns())
                                + " FROM " + targetTable.fromItem() + " WITH NO DATA");
                OwnSchema.revokeDefaultGrants(target);
            } else if (!conditions.isEmpty()) {
                emptyTarget(target);
            }
            worker.state().lifecycle().definitionChanged(table.oid(), definitions.mapping(), sourceTable.storage());
            store.replace(table.oid(), conditions);
        });
    }

    private void copyRange(CopyWorker worker, RangeStore.Range range) {
        snapshot.read(
                worker.source(),
                sourceTable,
                () -> worker.inTargetTransaction(List.of(table), () -> {
                    long copied = copier.copy(worker, range.condition(), destination(), false);
                    // Lock the table's row before the range's row, in the same order as a requeue.
                    worker.state().tables().requireAttempt(table);
                    worker.state().ranges().markFinished(table.oid(), range, copied);
                    rows.addAndGet(copied);
                }));
        context.reached(FaultPoint.RANGE_COPIED);
    }

    private boolean emptyTarget(PgConnection target) {
        if (table.hasReaders()) {
            definitions.ownValues().save("true");
            TableOwnerSandbox.execute(target, targetTable, emptied -> "DELETE FROM " + emptied.fromItem());
            return false;
        }
        return TruncateCommand.empty(target, List.of(targetTable));
    }

    private boolean isStaged() {
        return !ranges.isEmpty() && table.hasReaders();
    }

    private TargetName destination() {
        return isStaged() ? staging : definitions.mapping().targetName();
    }

    private RangeRefresh rangeRefresh() {
        return new RangeRefresh(id, table, sourceTable, destination(), snapshot.snapshot());
    }
}
