package org.pgtandem.internal.target.write;

/**
 * The ordinary way to write, which suits any batch: each table's net changes and the position go in one round trip,
 * under a savepoint. If the target refuses them, {@link HalvingWrite} takes over.
 */
public final class PipelinedWrite implements PreparedWrite {
    private final WriteBatch batch;
    private final BatchStatements statements;

    public PipelinedWrite(WriteBatch batch) {
        this.batch = batch;
        this.statements = BatchStatements.of(batch);
    }

    @Override
    public Outcome run(BatchWriter writer, TransactionEnd end) {
        if (batch.tables().isEmpty()) {
            end.addPosition();
            return Outcome.WRITTEN;
        }
        return writer.tryWrite(statements, end).isEmpty() ? Outcome.WRITTEN : new HalvingWrite(batch).run(writer, end);
    }
}
