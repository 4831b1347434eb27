package org.pgtandem.model;

import java.util.List;

/**
 * Options that say what to verify, and how. Instances are immutable, so each method that sets an option returns a copy.
 */
public final class VerifyOptions {
    private static final int MOST_KEYS = 10_000;

    private final List<String> tables;
    private final boolean repair;
    private final int jobs;
    private final int maxKeys;

    private VerifyOptions(List<String> tables, boolean repair, int jobs, int maxKeys) {
        this.tables = tables;
        this.repair = repair;
        this.jobs = jobs;
        this.maxKeys = maxKeys;
    }

    /** Returns options that compare everything, repair nothing, and list up to 100 differences for each table. */
    public static VerifyOptions defaults() {
        return new VerifyOptions(List.of(), false, RunOptions.defaults().jobs(), 100);
    }

    /**
     * Restricts the comparison to the rows of these tables, given as names or patterns. With an empty list, everything
     * is compared.
     */
    public VerifyOptions only(List<String> tables) {
        return new VerifyOptions(List.copyOf(tables), repair, jobs, maxKeys);
    }

    /** Sets whether the target's schema, rows, sequences and large objects are repaired and then compared again. */
    public VerifyOptions repairing(boolean repair) {
        return new VerifyOptions(tables, repair, jobs, maxKeys);
    }

    /**
     * Sets how many queries run at once on each side. The bounds and the default are those of
     * {@link RunOptions.Builder#jobs}.
     */
    public VerifyOptions withJobs(int jobs) {
        return new VerifyOptions(
                tables, repair, RunOptions.builder().jobs(jobs).build().jobs(), maxKeys);
    }

    /** Sets how many differences are listed for each table. All differences are counted regardless. */
    public VerifyOptions withMaxKeys(int maxKeys) {
        if (maxKeys < 0 || maxKeys > MOST_KEYS) {
            throw PgtandemException.refused(
                    "max-keys must be between 0 and " + MOST_KEYS + ", but is " + maxKeys, null, null);
        }
        return new VerifyOptions(tables, repair, jobs, maxKeys);
    }

    public List<String> tables() {
        return tables;
    }

    public boolean repair() {
        return repair;
    }

    public int jobs() {
        return jobs;
    }

    public int maxKeys() {
        return maxKeys;
    }
}
