package org.pgtandem.benchmark;

/** Drives one tool that copies or replicates a source's rows to a target. */
interface ToolDriver {
    /** Does what need not be timed. */
    default void prepare() {}

    /** From an empty target until it has all rows and indexes. A tool that can replicate is replicating by then. */
    void copy();

    /** Stops replicating, and returns once the tool has disconnected from the source. */
    default void stop() {}

    /** Resumes replication, and returns at once. */
    default void resume() {
        throw new UnsupportedOperationException("it only copies");
    }

    /** Ends what runs outside the servers. */
    default void close() {}
}
