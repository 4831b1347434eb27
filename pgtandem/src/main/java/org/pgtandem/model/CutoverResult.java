package org.pgtandem.model;

import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** The result of a finished cutover. Only the library implements this interface, and later releases may add methods. */
public interface CutoverResult {
    /** Returns the database that now accepts writes, as {@code user@host:port/database}. */
    String primary();

    /** Returns whether an earlier call had already finished the cutover, so that this call changed nothing. */
    boolean wasFinished();

    /** Returns how long neither side accepted writes, or empty if an earlier call had already decided the switch. */
    Optional<Duration> pause();

    /** Returns whether the run replicates from the new primary back to the old one. */
    boolean hasWayBack();

    /** Returns warnings, such as about objects that were not copied to the new primary. */
    List<Problem> warnings();
}
