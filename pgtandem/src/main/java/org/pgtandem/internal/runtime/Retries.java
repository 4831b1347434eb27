package org.pgtandem.internal.runtime;

import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A run's back-off, and its log of failures, in which one that repeats stands once. For one thread. */
public final class Retries {
    private static final Logger LOG = LoggerFactory.getLogger(Retries.class);
    private static final long FIRST_PAUSE_MILLIS = 100;
    private static final long LONGEST_PAUSE_MILLIS = 5000;

    private long pauseMillis = FIRST_PAUSE_MILLIS;
    private String lastLogged = "";

    /** An attempt that lasted has got past what the earlier ones failed at. */
    public void noteAttemptSince(long began) {
        if (System.nanoTime() - began > 2 * LONGEST_PAUSE_MILLIS * 1_000_000) {
            reset();
        }
    }

    public void hurry() {
        pauseMillis = FIRST_PAUSE_MILLIS;
    }

    public void reset() {
        hurry();
        lastLogged = "";
    }

    public void log(Problem problem, boolean blocking, Throwable failure) {
        LOG.debug("the attempt failed", failure);
        if (!problem.toString().equals(lastLogged) && !Thread.currentThread().isInterrupted()) {
            lastLogged = problem.toString();
            LOG.error("{} {}", blocking ? "blocked:" : "will retry:", problem);
        }
    }

    /** Whether attempts have been failing for several seconds. */
    public boolean isPersistent() {
        return pauseMillis == LONGEST_PAUSE_MILLIS;
    }

    public long nextPause() {
        long pause = pauseMillis;
        pauseMillis = Math.min(LONGEST_PAUSE_MILLIS, pause * 2);
        return pause;
    }
}
