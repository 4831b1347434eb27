package org.pgtandem.internal.target.write;

/**
 * The default way to write, which works for any batch. Each table's net changes and the position are sent in one round
 * trip, under a savepoint. If the target refuses them, the batch is retried as a {@link HalvingWrite}.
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
