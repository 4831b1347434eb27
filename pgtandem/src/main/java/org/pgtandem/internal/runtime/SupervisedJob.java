package org.pgtandem.internal.runtime;

import java.util.Optional;
import org.pgtandem.model.PgtandemException;

/**
 * The work of a subscription's run or of a stream. A {@link Supervisor} calls these methods on the job's thread, except
 * where noted.
 */
public interface SupervisedJob {
    /**
     * Does the work, and returns when nothing is left to do. Cancellation interrupts the thread and closes the
     * connections of the supervisor's scope.
     */
    void run();

    /**
     * Converts a failure to the exception that {@link Supervisor#join} throws. Any of the scope's threads may call
     * this.
     */
    PgtandemException toException(Throwable failure);

    /**
     * Returns whether {@link #run} will soon return by itself once {@link Supervisor#isStopping} is true. Any thread
     * may call this.
     */
    default boolean canStopGracefully() {
        return false;
    }

    /**
     * Called after {@link #run}, however that ended, and before the scope is closed. Closing the scope releases the
     * leader lock.
     */
    default void beforeRelease() {}

    /**
     * Called last, after the scope has been closed.
     *
     * @param failure what ended the job; empty if the job succeeded or was cancelled
     */
    default void afterRelease(Optional<PgtandemException> failure) {}
}
