package org.pgtandem.copy;

import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.pgtandem.batch.Batch;
import org.pgtandem.batch.TableCode;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.BinaryType;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Sql;
import org.pgtandem.state.Carried;
import org.pgtandem.state.EventTriggers;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.OwnSchema;
import org.pgtandem.state.RangeStore;
import org.pgtandem.state.StoredTable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Loads one table's rows as one snapshot sees them.
 *
 * <p>A small table is loaded by its group's last transaction. A large one is loaded before that, range by range, each
 * in a transaction of its own. If the target's table has readers, the ranges go to a staging table, and that last
 * transaction replaces the rows with DELETE and INSERT: TRUNCATE would block readers, and a rename would strand views.
 */
final class TableLoad {
    private static final Logger LOG = LoggerFactory.getLogger(TableLoad.class);

    private final Workplace workplace;
    private final SourceSnapshot snapshot;
    private final StoredTable table;
    private final Table from;
    private final Layout layout;
    private final Table to;
    private final TableCode code;
    private final TableName staging;
    private final List<RangeStore.Range> ranges;
    private final boolean resumed;
    private final boolean mending;
    private final Definitions definitions;

    private final RowPump pump;
    private final AtomicLong rows;

    /** Decides how to load the table, and makes the target ready for its ranges. */
    TableLoad(Workplace workplace, Worker worker, SourceSnapshot snapshot, Definitions definitions) {
        this.workplace = workplace;
        this.snapshot = snapshot;
        this.table = definitions.stored();
        this.from = definitions.source();
        this.layout = definitions.layout();
        this.to = definitions.target();
        if (to.firesForReplicas()) {
            // The table was there before it was added, perhaps with the source's triggers.
            new Carried(worker.target(), workplace.id()).matchWith(worker.source(), false);
        }
        this.code = new TableCode(worker.target(), to, layout.written());
        this.staging = workplace.tables(worker.target()).stagingTable(table);
        this.definitions = definitions;
        this.mending = table.hasReaders() && workplace.tables(worker.target()).isToBeMended(table.oid());
        RangeStore store = new RangeStore(worker.target(), workplace.id());
        this.resumed = canResume(store.of(table.oid()));
        if (!resumed) {
            startAfresh(worker, store);
        }
        this.ranges = store.of(table.oid());
        this.rows = new AtomicLong(
                ranges.stream().mapToLong(RangeStore.Range::copiedRows).sum());
        this.pump = new RowPump(definitions, code, workplace.progress().start(table.oid(), rows.get()));
    }

    /** The ranges that are left, as tasks. Call on the leader's thread. */
    List<Consumer<Worker>> rangeTasks(Worker leader) {
        if (resumed) {
            LOG.info(
                    "resuming the copy of {}: {} of {} ranges are done",
                    layout.name(),
                    ranges.stream().filter(RangeStore.Range::finished).count(),
                    ranges.size());
            workplace.write(leader.target(), List.of(table), () -> {
                code.requireCurrent(layout.written());
                touchedRows().delete(leader.target());
            });
        }
        if (!ranges.isEmpty()) {
            snapshot.share();
        }
        return ranges.stream()
                .filter(range -> !range.finished())
                .<Consumer<Worker>>map(range -> worker -> copyRange(worker, range))
                .toList();
    }

    /** The part of the last transaction that needs the source. */
    void readRest(Worker worker) {
        OptionalLong mended = mending ? new Mend(worker, definitions, pump).run() : OptionalLong.empty();
        if (mended.isPresent()) {
            rows.set(mended.getAsLong());
        } else if (ranges.isEmpty()) {
            boolean truncated = emptyTarget(worker.target());
            rows.set(pump.copy(worker, "true", to.name(), truncated && !to.partitioned()));
        } else if (resumed) {
            code.requireCurrent(layout.written());
            touchedRows().readAgain(worker, pump);
        }
    }

    /** The rest of the last transaction. */
    void complete(Database target) {
        if (isStaged()) {
            emptyTarget(target);
            code.requireCurrent(layout.written());
            code.change("INSERT INTO " + to.name().sql() + layout.columnList()
                    + " OVERRIDING SYSTEM VALUE SELECT * FROM " + staging.sql());
            EventTriggers.executeUnseen(target, "DROP TABLE " + staging.sql());
        }
    }

    void markLoaded(Database target) {
        workplace.tables(target).markLoaded(table.oid(), snapshot.snapshot(), rows.get());
    }

    /** Rows are matched by key, and ranges of pages mean nothing once the table's file has been replaced. */
    private boolean canResume(List<RangeStore.Range> earlier) {
        return earlier.stream().anyMatch(RangeStore.Range::finished)
                && table.streams()
                && (!code.isConfined() || canPatchAsOurselves())
                && !layout.key().isEmpty()
                && layout.equals(table.layout())
                && from.storage().file() == table.storage().file();
    }

    /** Resuming deletes rows and casts keys, which for a confined table must run none of its code. */
    private boolean canPatchAsOurselves() {
        return !table.hasReaders()
                && !to.firesForReplicas()
                && IntStream.of(layout.identifyingPlaces())
                        .allMatch(place ->
                                BinaryType.named(layout.types().get(place)).isPresent());
    }

    private void startAfresh(Worker worker, RangeStore store) {
        Database target = worker.target();
        // The owner of a confined table has no way to a staging table.
        List<String> conditions = mending || (code.isConfined() && table.hasReaders())
                ? List.of()
                : Ranges.plan(
                        worker.source(),
                        from,
                        workplace.workers().size(),
                        workplace.context().smallestRangeBytes());
        workplace.write(target, List.of(table), () -> {
            EventTriggers.executeUnseen(target, "DROP TABLE IF EXISTS " + staging.sql());
            if (!conditions.isEmpty() && table.hasReaders()) {
                EventTriggers.executeUnseen(
                        target,
                        "CREATE TABLE " + staging.sql() + " AS SELECT " + Sql.identifiers(layout.written()) + " FROM "
                                + to.rows() + " WITH NO DATA");
                OwnSchema.revokeDefaultGrants(target);
            } else if (!conditions.isEmpty()) {
                emptyTarget(target);
            }
            workplace.tables(target).saveLayout(table.oid(), layout, from.storage());
            store.replace(table.oid(), conditions);
        });
    }

    private void copyRange(Worker worker, RangeStore.Range range) {
        Database target = worker.target();
        snapshot.read(
                worker.source(),
                from,
                () -> workplace.write(target, List.of(table), () -> {
                    long copied = pump.copy(worker, range.condition(), destination(), false);
                    // The table's row is locked before the range's, as by whoever requeues the table.
                    workplace.tables(target).requireAttempt(table);
                    new RangeStore(target, workplace.id()).markFinished(table.oid(), range, copied);
                    rows.addAndGet(copied);
                }));
        workplace.context().reached(FaultPoint.RANGE_COPIED);
    }

    private boolean emptyTarget(Database target) {
        if (table.hasReaders()) {
            TableCode.execute(target, to, "DELETE FROM " + to.rows());
            return false;
        }
        return Batch.empty(target, List.of(to));
    }

    private boolean isStaged() {
        return !ranges.isEmpty() && table.hasReaders();
    }

    private TableName destination() {
        return isStaged() ? staging : to.name();
    }

    private TouchedRows touchedRows() {
        return new TouchedRows(workplace, table, from, destination(), snapshot.snapshot());
    }
}
