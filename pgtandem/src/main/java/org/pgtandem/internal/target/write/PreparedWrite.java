package org.pgtandem.internal.target.write;

/**
 * A batch that is ready to be written by one particular strategy. Each implementation is one strategy.
 *
 * <p>Any thread may create an instance, and that thread does the work that needs no connection, such as collapsing the
 * changes. The instance then passes to the thread that has the connection, which runs it once. If the target refuses
 * the write, the strategy undoes its attempt and falls back to a slower one. The last is {@link HalvingWrite}, which
 * finds the change at fault.
 */
public interface PreparedWrite {
    /** The state in which a write leaves the transaction. */
    enum Outcome {
        /**
         * The transaction is still open, and contains the batch and the position. Some statements may still be waiting
         * in the pipeline.
         */
        WRITTEN,
        COMMITTED
    }

    /**
     * Writes the batch inside the writer's open transaction, followed by the position.
     *
     * @throws BatchRejectedException if a change conflicts with the target's rows
     */
    Outcome run(BatchWriter writer, TransactionEnd end);
}
