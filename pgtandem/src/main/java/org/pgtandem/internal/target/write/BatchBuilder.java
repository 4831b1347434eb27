package org.pgtandem.internal.target.write;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;

/** Collects the changes of the open target transaction into parcels, and has a {@link BatchWriter} write those. */
public final class BatchBuilder {
    /** Inserts gain nothing from waiting for more but fewer round trips, and the garbage collector has to copy them. */
    private static final long MOST_INSERT_WEIGHT = 3 << 20;

    private final BatchWriter writer;
    private final long mostWeight;
    private final Executor sender;
    private Map<TableWriter, List<RowChange>> waiting = new LinkedHashMap<>();
    private long weight;
    private boolean onlyInserts = true;
    private boolean binary;
    private boolean expendable;
    private boolean hurriesInserts = true;

    /**
     * @param mostWeight the heap that waiting changes may hold; more are written at once, without a commit
     * @param sender runs all that uses the connection, in order; it may do so on another thread
     */
    public BatchBuilder(BatchWriter writer, long mostWeight, Executor sender) {
        this.writer = writer;
        this.mostWeight = mostWeight;
        this.sender = sender;
    }

    /** Sets a connection up so that the target's own triggers, rules and foreign keys leave our writes alone. */
    public static PgConnection prepare(PgConnection target, String id) {
        new SuspendedConstraints(target, id).silence();
        return tune(target);
    }

    /** Gives a connection the planner settings that suit the statements of a batch. */
    public static PgConnection tune(PgConnection target) {
        target.configure("""
                SET plan_cache_mode = force_custom_plan; SET random_page_cost = 1.1;
                SELECT set_config(name, greatest(setting::int, 16384)::text, false) FROM pg_settings WHERE name = 'work_mem'
                """);
        return target;
    }

    /** Empties tables. Returns false if it took DELETE, as it does when another table has a foreign key to one. */
    public static boolean empty(PgConnection target, List<Table> tables) {
        try {
            target.inSavepoint(() -> TableOwnerSandbox.truncate(
                    target,
                    tables,
                    "TRUNCATE " + tables.stream().map(Table::rows).collect(joining(", "))));
            return true;
        } catch (DatabaseException failure) {
            if (!failure.hasState("0A000", "55006", DatabaseException.INSUFFICIENT_PRIVILEGE)) {
                throw failure;
            }
        }
        tables.forEach(table -> TableOwnerSandbox.execute(target, table, "DELETE FROM " + table.rows()));
        return false;
    }

    public void add(TableWriter table, RowChange change) {
        // A trigger that fires for replicas can look at any table, so it must find all that came before it.
        boolean observed = table.table().firesForReplicas();
        // A table has a writer for each form of values, and changes that go to one must not overtake the other's.
        if (observed || table.isBinary() != binary) {
            flush();
            binary = table.isBinary();
        }
        waiting.computeIfAbsent(table, unused -> new ArrayList<>()).add(change);
        weight += change.weight();
        onlyInserts &= change.isInsert();
        if (observed || weight >= (onlyInserts && (hurriesInserts || expendable) ? MOST_INSERT_WEIGHT : mostWeight)) {
            flush();
        }
    }

    public long weight() {
        return weight;
    }

    /** The commit and the place are those that a {@link RowChange} would have. */
    public void truncate(List<TableWriter> writers, Lsn commit, long place) {
        flush();
        List<Table> tables = writers.stream().map(TableWriter::table).toList();
        sender.execute(() -> {
            PgConnection target = writer.connection();
            ConflictResolver.refusalOf(() -> target.inSavepoint(() -> empty(target, tables)))
                    .ifPresent(refusal -> {
                        throw new BatchRejectedException(
                                ConflictDetail.of(tables.get(0).name(), "TRUNCATE", commit, place, refusal));
                    });
        });
    }

    /** See {@link WriteBatch#expendable}. */
    public void setExpendable(boolean expendable) {
        this.expendable = expendable;
    }

    /** Says whether a run of inserts is written in small parcels. */
    public void setHurriesInserts(boolean hurriesInserts) {
        this.hurriesInserts = hurriesInserts;
    }

    public void flush() {
        if (!waiting.isEmpty()) {
            BatchWriter.Write write = writer.prepare(take());
            sender.execute(() -> write.run(() -> {}));
        }
    }

    public WriteBatch take() {
        WriteBatch batch = new WriteBatch(waiting, onlyInserts, expendable);
        waiting = new LinkedHashMap<>();
        weight = 0;
        onlyInserts = true;
        return batch;
    }
}
