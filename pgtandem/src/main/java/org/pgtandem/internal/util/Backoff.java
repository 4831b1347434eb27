package org.pgtandem.internal.util;

/** The pauses between attempts that keep failing: 100 ms at first, doubled each time up to 5 s. For one thread. */
public final class Backoff {
    public static final long SHORTEST_MILLIS = 100;
    public static final long LONGEST_MILLIS = 5000;

    private long nextMillis = SHORTEST_MILLIS;

    /** Returns the pause to make now, and lengthens the next one. */
    public long nextMillis() {
        long pause = nextMillis;
        nextMillis = Math.min(LONGEST_MILLIS, 2 * pause);
        return pause;
    }

    /** Starts again from the shortest pause. */
    public void reset() {
        nextMillis = SHORTEST_MILLIS;
    }

    /** Whether no pause has been made since the start or the last reset. */
    public boolean isAtShortest() {
        return nextMillis == SHORTEST_MILLIS;
    }

    /** Whether the pauses have stopped growing, which means that attempts have been failing for several seconds. */
    public boolean isAtLongest() {
        return nextMillis == LONGEST_MILLIS;
    }
}
