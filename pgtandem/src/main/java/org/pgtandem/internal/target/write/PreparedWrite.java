package org.pgtandem.internal.target.write;

/**
 * A batch that is ready to be written in one particular way. Each implementation is one such way.
 *
 * <p>Any thread may create one, and does there the work that needs no connection, such as collapsing the changes. The
 * object then passes to the thread that has the connection, which runs it once. A way that the target refuses undoes its
 * attempt and runs a slower way in its stead, down to {@link HalvingWrite}, which finds the change at fault.
 */
public interface PreparedWrite {
    /** The state in which a write leaves the transaction. */
    enum Outcome {
        /** It is still open, and has the batch and the position. Some of the statements may wait in the pipeline. */
        WRITTEN,
        COMMITTED
    }

    /**
     * Writes the batch inside the writer's open transaction, and has the position added after it.
     *
     * @throws BatchRejectedException if a change conflicts with the target's rows
     */
    Outcome run(BatchWriter writer, TransactionEnd end);
}
