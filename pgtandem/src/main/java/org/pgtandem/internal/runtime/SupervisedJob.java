package org.pgtandem.internal.runtime;

import java.util.Optional;
import org.pgtandem.model.PgtandemException;

/** The work of a subscription's run or of a stream. A {@link Supervisor} calls it on its one thread, except where noted. */
public interface SupervisedJob {
    /** Returns when nothing is left to do. Cancellation interrupts it and closes the connections of the supervisor's scope. */
    void run();

    /** What the caller of {@link Supervisor#join} gets for a failure. Any of the scope's threads may call this. */
    PgtandemException describe(Throwable failure);

    /** Whether {@link #run} will soon return by itself once {@link Supervisor#isStopping}. Any thread may call this. */
    default boolean canStopInGoodOrder() {
        return false;
    }

    /** Called after {@link #run}, however it ended, and before the scope is closed, which releases the leader lock. */
    default void beforeRelease() {}

    /**
     * Called last, when the scope is closed.
     *
     * @param failure what ended the job, unless it succeeded or was cancelled
     */
    default void afterRelease(Optional<PgtandemException> failure) {}
}
