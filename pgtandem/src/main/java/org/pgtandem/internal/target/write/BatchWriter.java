package org.pgtandem.internal.target.write;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.constraints.ViolatedChecks;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes parcels through one connection, inside its open transaction. Any thread may {@link #prepare}; all else is for
 * the thread that has the connection.
 *
 * <p>A parcel is written table by table, as net effects, in one round trip. If the target rejects that, each table's
 * changes are halved until they go through, which comes down to applying them in order. A change that is rejected alone, and not by a constraint of the source's,
 * is a conflict: either the source wins it, or the write ends with a {@link BatchRejectedException}.
 */
public final class BatchWriter {
    private static final Logger LOG = LoggerFactory.getLogger(BatchWriter.class);

    /** A statement that goes by {@link StatementBuilder#probing} has only one plan without a full scan, so that can be kept. */
    private static final String FIXED_PLANS =
            "SELECT set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)";

    private static final String FREE_PLANS =
            "SELECT set_config('enable_seqscan', NULL, true), set_config('plan_cache_mode', 'force_custom_plan', true)";

    /** A parcel's statements. */
    public interface Write {
        /** @param trailer adds statements that are to follow in the same round trip; those of a failed try are undone */
        void run(Runnable trailer);
    }

    private final Pipeline pipeline;
    private final RunOptions.OnConflict onConflict;
    private final boolean defers;
    private final ViolatedChecks checks;
    private ConflictCounts conflictCounts = new ConflictCounts();
    private @Nullable CopyIn openInsertion;

    /** @param id as for {@link ViolatedChecks} */
    public BatchWriter(PgConnection target, String id, RunOptions.OnConflict onConflict) {
        this.checks = new ViolatedChecks(target, id);
        this.pipeline = new Pipeline(target);
        this.onConflict = onConflict;
        this.defers = target.queryBoolean("SELECT current_setting('session_replication_role') <> 'replica'");
    }

    /** Adds the start of a transaction to the pipeline. */
    public void begin() {
        pipeline().add("BEGIN");
        if (defers) {
            pipeline.add(SuspendedConstraints.DEFER);
        }
    }

    /** Ends a COPY that is still open, and is the way to add other statements. */
    public Pipeline pipeline() {
        if (openInsertion != null) {
            openInsertion.finish();
            openInsertion = null;
        }
        return pipeline;
    }

    /** The connection, with all sent that was waiting. */
    public PgConnection connection() {
        return pipeline().direct();
    }

    public ConflictCounts conflictCounts() {
        return conflictCounts;
    }

    public void rollBack() {
        pipeline().rollBack();
        conflictCounts = new ConflictCounts();
    }

    /** Works out the statements, without using the connection. */
    public Write prepare(WriteBatch batch) {
        Optional<TableWriter> poured = tableToPour(batch);
        if (poured.isPresent()) {
            return trailer -> {
                batch.tables().values().forEach(inserts -> pour(poured.get(), inserts));
                trailer.run();
            };
        }
        List<TableWriter.Prepared> prepared = statementsFor(batch.tables());
        // A transaction that may yet be withdrawn overwrites nothing, or the log would tell of what never happened.
        boolean sourceWins = onConflict == RunOptions.OnConflict.SOURCE_WINS && !batch.expendable();
        return trailer -> {
            if (prepared.isEmpty() || tryWrite(prepared, trailer).isPresent()) {
                writeByTable(batch.tables(), sourceWins);
                trailer.run();
            }
        };
    }

    /** Returns false on any conflict, even one that would be passed. The transaction must then be rolled back. */
    public boolean writeCleanly(WriteBatch batch) {
        List<TableWriter.Prepared> prepared = statementsFor(batch.tables());
        Map<TableName, Long> missing = new HashMap<>();
        try {
            add(prepared, missing, () -> {});
            pipeline.send();
            return missing.isEmpty();
        } catch (RowCountException | DatabaseException refusal) {
            if (refusal instanceof DatabaseException failure && failure.isConnectionLost()) {
                throw failure;
            }
            LOG.debug("a share was refused", refusal);
            return false;
        }
    }

    /** A long run of inserts into one table can go through one COPY, so that the target never waits between parcels. */
    private static Optional<TableWriter> tableToPour(WriteBatch batch) {
        return batch.expendable() && batch.onlyInserts() && batch.tables().size() == 1
                ? Optional.of(batch.tables().keySet().iterator().next().current())
                        .filter(table ->
                                !table.runsCode() && !table.shape().code.needsSettings())
                : Optional.empty();
    }

    private void pour(TableWriter table, List<RowChange> inserts) {
        if (openInsertion == null || !openInsertion.isInto(table.shape())) {
            table.shape().code.on(connection()).requireCurrent(table.layout().written());
            openInsertion = new CopyIn(connection(), table.shape());
        }
        for (RowChange insert : inserts) {
            openInsertion.add(insert.identifying());
        }
    }

    static List<TableWriter.Prepared> statementsFor(Map<TableWriter, List<RowChange>> tables) {
        List<TableWriter.Prepared> prepared = new ArrayList<>();
        tables.forEach((table, changes) -> prepared.add(table.current().prepare(changes)));
        // The same tables then make the same text, which stays prepared. Confined ones go last, since their code could
        // alter a table whose guard has been checked.
        prepared.sort(Comparator.comparing(
                        (TableWriter.Prepared table) -> table.code().isConfined())
                .thenComparingLong(TableWriter.Prepared::tableOid));
        return prepared;
    }

    /** Adds what must precede these tables' statements. */
    static void addPreamble(Pipeline pipeline, List<TableWriter.Prepared> tables) {
        pipeline.add(FIXED_PLANS);
        NewCodeGuard.addAll(
                pipeline,
                tables.stream().flatMap(table -> table.code().guard().stream()).toList());
    }

    /** After one table's rejection, the others' earlier transactions are still tried, so that the first is reported. */
    private void writeByTable(Map<TableWriter, List<RowChange>> changes, boolean sourceWins) {
        BatchRejectedException first = null;
        for (Map.Entry<TableWriter, List<RowChange>> table : changes.entrySet()) {
            Lsn limit = first == null ? Lsn.GREATEST : first.conflict().commit();
            List<RowChange> earlier = table.getValue().stream()
                    .filter(change -> limit.isAfter(change.commit()))
                    .toList();
            try {
                writeInParts(table.getKey(), earlier, sourceWins);
            } catch (BatchRejectedException rejection) {
                first = rejection;
            }
        }
        if (first != null) {
            throw first;
        }
    }

    private void writeInParts(TableWriter table, List<RowChange> changes, boolean sourceWins) {
        TableWriter writer = table.current();
        Optional<RuntimeException> refusal = tryWrite(List.of(writer.prepare(changes)), () -> {});
        if (refusal.isEmpty()) {
            return;
        }
        if (!refreshed(table).equals(writer)) {
            writeInParts(table, changes, sourceWins);
            return;
        }
        if (changes.size() > 1) {
            writeInParts(table, changes.subList(0, changes.size() / 2), sourceWins);
            writeInParts(table, changes.subList(changes.size() / 2, changes.size()), sourceWins);
            return;
        }
        RowChange change = changes.get(0);
        if (setsAsideCauseOf(refusal.get(), writer, change)) {
            writeInParts(table, changes, sourceWins);
            return;
        }
        if (writer.isBinary()) {
            // The next session reads text, in which the rows can be shown.
            throw new BatchRejectedException(ConflictDetail.of(
                    writer.table().name(), change.verb(), change.commit(), change.place(), refusal.get()));
        }
        ConflictResolver resolver = new ConflictResolver(pipeline, writer, change);
        if (!sourceWins) {
            throw resolver.reject(refusal.get());
        }
        resolver.overrule(
                refusal.get(), conflictCounts, (failure, changed) -> setsAsideCauseOf(failure, writer, changed));
    }

    /** Returns whether a constraint of the source's has refused the change, and no longer does. */
    private boolean setsAsideCauseOf(RuntimeException refusal, TableWriter writer, RowChange change) {
        PgConnection target = connection();
        return refusal instanceof DatabaseException failure
                && checks.setAsideCauseOf(
                        failure, List.of(writer.table().name().sql()), false, () -> repeat(target, writer, change));
    }

    /** A writer of its own sees the table as it is now. A row that is missing or too many is no matter of constraints. */
    private void repeat(PgConnection target, TableWriter writer, RowChange change) {
        TableWriter fresh = TableWriter.open(target, writer.mapping());
        Optional<RuntimeException> refusal =
                tryWrite(List.of((writer.isBinary() ? fresh.forBinary() : fresh).prepare(List.of(change))), () -> {});
        pipeline.send();
        if (refusal.orElse(null) instanceof DatabaseException failure) {
            throw failure;
        }
    }

    /** A table that is gone, or that we may no longer lock, is left to be reported as a conflict. */
    private TableWriter refreshed(TableWriter table) {
        PgConnection target = connection();
        ConflictResolver.refusalOf(() -> target.inSavepoint(() -> table.refresh(target)));
        return table.current();
    }

    /** Writes all of the changes, or none and says why. */
    private Optional<RuntimeException> tryWrite(List<TableWriter.Prepared> tables, Runnable trailer) {
        Map<TableName, Long> missing = new HashMap<>();
        Pipeline free = pipeline();
        Optional<RuntimeException> refusal =
                ConflictResolver.refusalOf(() -> free.inSavepoint(() -> add(tables, missing, trailer)));
        if (refusal.isEmpty()) {
            missing.forEach(this::countMissingDeletes);
        }
        return refusal;
    }

    private void add(List<TableWriter.Prepared> tables, Map<TableName, Long> missing, Runnable trailer) {
        boolean allFixed = tables.stream().allMatch(TableWriter.Prepared::hasFixedPlans);
        addPreamble(pipeline, tables);
        for (TableWriter.Prepared table : tables) {
            if (table.hasFixedPlans()) {
                table.addTo(pipeline, missing);
            }
        }
        if (allFixed) {
            trailer.run();
        }
        pipeline.add(FREE_PLANS);
        for (TableWriter.Prepared table : tables) {
            if (!table.hasFixedPlans()) {
                table.addTo(pipeline, missing);
            }
        }
        if (!allFixed) {
            trailer.run();
        }
    }

    private void countMissingDeletes(TableName table, long count) {
        LOG.warn("{} rows that were deleted from {} on the source were not on the target", count, table);
        conflictCounts.addMissingDeletes(table, count);
    }
}
