package org.pgtandem.model;

import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** A finished cutover. Only the library implements this, and later releases may add methods. */
public interface CutoverResult {
    /** The database that takes the writes now, as {@code user@host:port/database}. */
    String primary();

    /** Whether an earlier call had finished the cutover, so that this one changed nothing. */
    boolean wasFinished();

    /** For how long neither side took writes. Empty if an earlier call had decided the cutover. */
    Optional<Duration> pause();

    /** Whether the run replicates back to the old primary. */
    boolean hasWayBack();

    /** What was not carried over, or may surprise. */
    List<Problem> warnings();
}
