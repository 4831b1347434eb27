package org.pgtandem.model;

import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;

/** A subscription at one moment. Only the library implements this, and later releases may add methods. */
public interface Status {
    /** Later releases may add states. */
    enum State {
        COPYING,
        STREAMING,
        PAUSED,
        BLOCKED,
        STOPPED,
        /** The target has become the primary. With a way back, this stands in place of {@link #STREAMING}. */
        CUT_OVER;

        /** The name as the command line prints it. */
        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT).replace('_', '-');
        }
    }

    String name();

    State state();

    /** Whether this describes the way back of a cutover, which runs from the given target to the given source. */
    default boolean reversed() {
        return false;
    }

    /** The LSN up to which the source's transactions are on the target. Empty until the slot exists. */
    Optional<String> position();

    /** How much of the source's WAL lies past the position. Empty when the source does not answer. */
    OptionalLong lagBytes();

    /** How far the target is behind, by the source's clock. Empty when the source does not answer. */
    Optional<Duration> lag();

    /** The WAL that the source keeps for this subscription. Empty when the source does not answer. */
    OptionalLong retainedWalBytes();

    /** The size of the changes that are parked on the target and wait to be applied, as compressed. Zero for a stream. */
    default long parkedBytes() {
        return 0;
    }

    /** The last error, until an attempt gets past it. */
    Optional<Problem> error();

    /** What the run is waiting for, such as a lock or an open transaction, with the process ids. */
    List<String> waitingFor();

    /** What deserves a look, though replication goes on. */
    List<String> warnings();

    /** The replicated tables, by name. */
    List<TableStatus> tables();

    /** How many conflicts of each kind there have been. A kind that never came is absent. */
    Map<Conflict.Kind, Long> conflicts();

    /** The tables that may differ from the source's, as after a skip, until they are verified or copied again. */
    List<String> needingVerify();

    /** How many sequences are followed. */
    int sequenceCount();

    /** How long ago all of them were last read from the source. Empty if there are none, or they never were. */
    Optional<Duration> sequenceAge();

    /** What does not stream, and is refreshed only by a wait or a cutover: unlogged tables and large objects. */
    List<String> copiedOnce();

    /** How many indexes, foreign keys and other parts of the schema are still to be made. */
    int pendingSchemaSteps();
}
