package org.pgtandem.model;

import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * The status of a subscription or stream at the time when it was read. Only the library implements this interface, and
 * later releases may add methods.
 */
public interface Status {
    /** The overall state. Later releases may add states. */
    enum State {
        COPYING,
        STREAMING,
        PAUSED,
        BLOCKED,
        STOPPED,
        /**
         * The target has become the primary. With reverse replication, this state is reported instead of
         * {@link #STREAMING}.
         */
        CUT_OVER;

        /** Returns the name as the command line prints it, such as {@code cut-over}. */
        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT).replace('_', '-');
        }
    }

    String name();

    State state();

    /**
     * Returns whether this status describes a cutover's reverse subscription, which replicates from the given target to
     * the given source.
     */
    default boolean reversed() {
        return false;
    }

    /** Returns the LSN up to which the source's transactions are on the target, or empty until the slot exists. */
    Optional<String> position();

    /**
     * Returns how many bytes of the source's WAL lie past {@link #position}, or empty if the source does not respond.
     */
    OptionalLong lagBytes();

    /** Returns how far the target is behind by the source's clock, or empty if the source does not respond. */
    Optional<Duration> lag();

    /**
     * Returns how many bytes of WAL the source retains for this subscription, or empty if the source does not respond.
     */
    OptionalLong retainedWalBytes();

    /**
     * Returns the compressed size of the changes that are parked on the target until they can be applied. It is zero
     * for a stream.
     */
    default long parkedBytes() {
        return 0;
    }

    /** Returns the last error. It is reported until a later attempt gets past it. */
    Optional<Problem> error();

    /** Returns what the run is waiting for, such as a lock or an open transaction, with the process ids involved. */
    List<String> waitingFor();

    /** Returns conditions that need attention but do not stop replication. */
    List<String> warnings();

    /** Returns the replicated tables, ordered by name. */
    List<TableStatus> tables();

    /** Returns how many conflicts of each kind have occurred. Kinds that have not occurred are absent. */
    Map<Conflict.Kind, Long> conflicts();

    /**
     * Returns the tables that may differ from the source's, for example after a skip. A table is listed until it is
     * verified or copied again.
     */
    List<String> needingVerify();

    /** Returns how many sequences are replicated. */
    int sequenceCount();

    /**
     * Returns how long ago all sequences were last read from the source, or empty if there are none or they have never
     * been read.
     */
    Optional<Duration> sequenceAge();

    /**
     * Returns the data that is not streamed, and is refreshed only by a wait or a cutover: unlogged tables and large
     * objects.
     */
    List<String> copiedOnce();

    /** Returns how many indexes, foreign keys and other schema objects are still to be created on the target. */
    int pendingSchemaSteps();
}
