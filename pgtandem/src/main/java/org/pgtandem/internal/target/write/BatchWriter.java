package org.pgtandem.internal.target.write;

import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.constraints.ViolatedChecks;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Wraps a connection through which batches are written, and holds the state of its open transaction: the statements not
 * yet sent, any COPY that is still open, and the conflicts so far. A {@link PreparedWrite} runs on it.
 *
 * <p>Only one thread at a time may use it. As a {@link BatchBuilder.Output}, it writes each batch immediately on the
 * calling thread.
 */
public final class BatchWriter implements BatchBuilder.Output {
    private static final Logger LOG = LoggerFactory.getLogger(BatchWriter.class);

    private final Pipeline pipeline;
    private final RunOptions.OnConflict onConflict;
    private final boolean defersConstraints;
    private final ViolatedChecks checks;
    private ConflictCounts conflictCounts = new ConflictCounts();
    private @Nullable CopyIn openCopy;

    /**
     * Creates a writer.
     *
     * @param id identifies the subscription or sink for which {@link ViolatedChecks} bypasses constraints
     */
    public BatchWriter(PgConnection target, String id, RunOptions.OnConflict onConflict) {
        this.checks = new ViolatedChecks(target, id);
        this.pipeline = new Pipeline(target);
        this.onConflict = onConflict;
        this.defersConstraints = target.queryBoolean("SELECT current_setting('session_replication_role') <> 'replica'");
    }

    /** Adds the start of a transaction to the pipeline. */
    public void begin() {
        pipeline().add("BEGIN");
        if (defersConstraints) {
            pipeline.add(SuspendedConstraints.DEFER);
        }
    }

    /** Returns the pipeline for more statements, after ending any COPY that is still open. */
    public Pipeline pipeline() {
        if (openCopy != null) {
            openCopy.finish();
            openCopy = null;
        }
        return pipeline;
    }

    /** Returns the connection, after sending all statements that wait in the pipeline. */
    public PgConnection connection() {
        return pipeline().flushedConnection();
    }

    public ConflictCounts conflictCounts() {
        return conflictCounts;
    }

    public void rollBack() {
        pipeline().rollBack();
        conflictCounts = new ConflictCounts();
    }

    @Override
    public void write(WriteBatch batch) {
        new PipelinedWrite(batch).run(this, TransactionEnd.NONE);
    }

    @Override
    public void truncate(TruncateCommand truncation) {
        truncation.run(connection());
    }

    /**
     * Writes a batch without resolving conflicts. Returns false on any conflict, even a missing row to delete, and the
     * caller must then roll the transaction back.
     */
    public boolean writeIfNoConflict(WriteBatch batch) {
        BatchStatements statements = BatchStatements.of(batch);
        Map<TableName, Long> missing = new HashMap<>();
        try {
            statements.addTo(pipeline, missing, TransactionEnd.NONE);
            pipeline.send();
            return missing.isEmpty();
        } catch (RowCountException | DatabaseException refusal) {
            if (refusal instanceof DatabaseException failure && failure.hasState("08", "57P")) {
                throw failure;
            }
            LOG.debug("a part of a parallel batch was refused", refusal);
            return false;
        }
    }

    /**
     * Runs the statements under a savepoint. If the target refuses any of them, it rolls back to the savepoint and
     * returns the cause.
     */
    Optional<RuntimeException> tryWrite(BatchStatements statements, TransactionEnd end) {
        Map<TableName, Long> missing = new HashMap<>();
        Pipeline idlePipeline = pipeline();
        Optional<RuntimeException> refusal = ConflictResolver.refusalOf(
                () -> idlePipeline.inSavepoint(() -> statements.addTo(idlePipeline, missing, end)));
        if (refusal.isEmpty()) {
            missing.forEach(this::countMissingDeletes);
        }
        return refusal;
    }

    /** Returns the open COPY if it is into this table, and otherwise begins a new COPY. */
    CopyIn copyInto(TableWriter table) {
        if (openCopy == null || !openCopy.isInto(table.binding())) {
            table.binding()
                    .code
                    .sandbox(connection())
                    .requireCurrent(table.layout().writtenColumns());
            openCopy = new CopyIn(connection(), table.binding());
        }
        return openCopy;
    }

    boolean sourceWins() {
        return onConflict == RunOptions.OnConflict.SOURCE_WINS;
    }

    ViolatedChecks checks() {
        return checks;
    }

    private void countMissingDeletes(TableName table, long count) {
        LOG.warn("{} rows that were deleted from {} on the source were not on the target", count, table);
        conflictCounts.addMissingDeletes(table, count);
    }
}
