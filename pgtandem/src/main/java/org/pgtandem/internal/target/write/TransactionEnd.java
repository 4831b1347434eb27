package org.pgtandem.internal.target.write;

/**
 * Supplies the statements that follow a transaction's last batch. A {@link PreparedWrite} decides when they are added
 * to the writer's pipeline, so that they can share a round trip with the rows. After a failed attempt they are added
 * again.
 */
public interface TransactionEnd {
    /** Adds nothing. It is for a batch that is not the last of its transaction. */
    TransactionEnd NONE = new TransactionEnd() {
        @Override
        public void addPosition() {}

        @Override
        public void addCommit() {
            throw new IllegalStateException("a transaction cannot commit before its last batch");
        }
    };

    /** Adds the statement that stores how far the stream has been applied. */
    void addPosition();

    /** Adds the COMMIT. A write that calls this must send it, and return {@link PreparedWrite.Outcome#COMMITTED}. */
    void addCommit();
}
