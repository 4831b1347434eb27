package org.pgtandem.model;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * Options that say what a subscription replicates, and how. Instances are immutable.
 *
 * <p>The table selection and the schema options are stored when the subscription is created. A later run may omit them,
 * and is refused if it gives different ones.
 */
public final class RunOptions {
    /**
     * What to do with a table that has no replica identity, so that its updated and deleted rows cannot be identified.
     */
    public enum Keyless {
        /** Set REPLICA IDENTITY FULL on the source, and undo that when the subscription is dropped. */
        FULL,
        /** Refuse to start. */
        REFUSE
    }

    /** Whether schema changes are replicated after the initial copy. */
    public enum Ddl {
        /**
         * Capture DDL with event triggers on the source. Where those are not allowed, replicate the changes that the
         * source's catalog shows.
         */
        ON,
        /**
         * Create no event triggers on the source. A table whose definition changes is blocked until the target's
         * definition matches.
         */
        OFF
    }

    /** What to do when a change conflicts with the target's rows. */
    public enum OnConflict {
        /** Apply all earlier transactions, and block at the one that conflicts. */
        STOP,
        /**
         * Let the source's change override the target's rows, and log those rows. A constraint violation or a missing
         * privilege still blocks.
         */
        SOURCE_WINS
    }

    private static final int MOST_JOBS = 64;
    private static final long DEFAULT_MAX_PARKED = 10L << 30;

    private final List<String> tables;
    private final List<String> excludes;
    private final List<TableFilter> filters;
    private final int jobs;
    private final int applyJobs;
    private final long maxCopyRate;
    private final long maxParked;
    private final @Nullable Keyless keyless;
    private final boolean once;
    private final boolean noSchema;
    private final boolean noOwner;
    private final boolean noPrivileges;
    private final OptionalLong maxRetainedWal;
    private final @Nullable Ddl ddl;
    private final @Nullable OnConflict onConflict;
    private final boolean onlySequences;

    private RunOptions(Builder builder) {
        tables = List.copyOf(builder.tables);
        excludes = List.copyOf(builder.excludes);
        filters = List.copyOf(builder.filters);
        jobs = builder.jobs;
        applyJobs = builder.applyJobs;
        maxCopyRate = builder.maxCopyRate;
        maxParked = builder.maxParked;
        keyless = builder.keyless;
        once = builder.once;
        noSchema = builder.noSchema;
        noOwner = builder.noOwner;
        noPrivileges = builder.noPrivileges;
        maxRetainedWal = builder.maxRetainedWal;
        ddl = builder.ddl;
        onConflict = builder.onConflict;
        onlySequences = builder.onlySequences;
    }

    /** Returns options that replicate everything. An existing subscription uses its stored options. */
    public static RunOptions defaults() {
        return builder().build();
    }

    public static Builder builder() {
        return new Builder();
    }

    public List<String> tables() {
        return tables;
    }

    public List<String> excludes() {
        return excludes;
    }

    public List<TableFilter> filters() {
        return filters;
    }

    public int jobs() {
        return jobs;
    }

    public int applyJobs() {
        return applyJobs;
    }

    /** Returns the limit on the copy rate in bytes per second, or zero for no limit. */
    public long maxCopyRate() {
        return maxCopyRate;
    }

    /** Returns the limit on parked changes in compressed bytes, or zero for no limit. */
    public long maxParked() {
        return maxParked;
    }

    /**
     * Returns the choice for keyless tables, or empty if it was not set. A new subscription then uses
     * {@link Keyless#FULL}.
     */
    public Optional<Keyless> keyless() {
        return Optional.ofNullable(keyless);
    }

    /** Returns the choice for DDL, or empty if it was not set. A new subscription then uses {@link Ddl#ON}. */
    public Optional<Ddl> ddl() {
        return Optional.ofNullable(ddl);
    }

    /**
     * Returns the choice for conflicts, or empty if it was not set. An existing subscription then keeps its stored
     * choice, and a new one uses {@link OnConflict#STOP}.
     */
    public Optional<OnConflict> onConflict() {
        return Optional.ofNullable(onConflict);
    }

    public boolean onlySequences() {
        return onlySequences;
    }

    public boolean once() {
        return once;
    }

    public boolean noSchema() {
        return noSchema;
    }

    public boolean noOwner() {
        return noOwner;
    }

    public boolean noPrivileges() {
        return noPrivileges;
    }

    /** Returns the limit on retained WAL in bytes, or empty if it was not set. Any stored limit then stays in force. */
    public OptionalLong maxRetainedWal() {
        return maxRetainedWal;
    }

    /** Builds {@link RunOptions}. A method that is given an invalid value throws {@link PgtandemException} at once. */
    public static final class Builder {
        private final List<String> tables = new ArrayList<>();
        private final List<String> excludes = new ArrayList<>();
        private final List<TableFilter> filters = new ArrayList<>();
        private int jobs = Math.max(2, Math.min(8, Runtime.getRuntime().availableProcessors()));
        private int applyJobs = 1;
        private long maxCopyRate;
        private long maxParked = DEFAULT_MAX_PARKED;
        private @Nullable Keyless keyless;
        private boolean once;
        private boolean noSchema;
        private boolean noOwner;
        private boolean noPrivileges;
        private OptionalLong maxRetainedWal = OptionalLong.empty();

        private @Nullable Ddl ddl;
        private @Nullable OnConflict onConflict;
        private boolean onlySequences;

        private Builder() {}

        /**
         * Selects the tables that match a pattern in pg_dump's syntax. If no pattern is given, all tables are selected.
         */
        public Builder table(String pattern) {
            tables.add(pattern);
            return this;
        }

        /** Excludes the tables that match a pattern. */
        public Builder exclude(String pattern) {
            excludes.add(pattern);
            return this;
        }

        /**
         * Restricts a table's rows or columns. A later run may omit the filters, and is refused if it gives different
         * ones.
         */
        public Builder filter(TableFilter filter) {
            filters.add(filter);
            return this;
        }

        /**
         * Sets how many copies and index builds run at once. The default is this machine's number of processors, but at
         * least 2 and at most 8.
         */
        public Builder jobs(int jobs) {
            this.jobs = requireJobs("jobs", jobs);
            return this;
        }

        /**
         * Sets how many connections apply a backlog in parallel. The default is one. With more, readers of the target
         * can see part of a transaction.
         */
        public Builder applyJobs(int applyJobs) {
            this.applyJobs = requireJobs("apply-jobs", applyJobs);
            return this;
        }

        /**
         * Limits the combined rate at which all copies read rows from the source. Zero, the default, means no limit.
         */
        public Builder maxCopyRate(long bytesPerSecond) {
            if (bytesPerSecond < 0) {
                throw PgtandemException.refused("max-copy-rate cannot be negative", null, null);
            }
            maxCopyRate = bytesPerSecond;
            return this;
        }

        /**
         * Limits the size of the changes that are parked on the target while they cannot be applied. Beyond the limit,
         * the source retains its WAL instead. The default is 10 GB, and zero means no limit.
         */
        public Builder maxParked(long bytes) {
            if (bytes < 0) {
                throw PgtandemException.refused("max-parked cannot be negative", null, null);
            }
            maxParked = bytes;
            return this;
        }

        private static int requireJobs(String option, int jobs) {
            if (jobs < 1 || jobs > MOST_JOBS) {
                throw PgtandemException.refused(
                        option + " must be between 1 and " + MOST_JOBS + ", but is " + jobs, null, null);
            }
            return jobs;
        }

        public Builder keyless(Keyless keyless) {
            this.keyless = keyless;
            return this;
        }

        public Builder onConflict(OnConflict onConflict) {
            this.onConflict = onConflict;
            return this;
        }

        public Builder ddl(Ddl ddl) {
            this.ddl = ddl;
            return this;
        }

        /**
         * Sets whether to replicate only the selected sequences. That needs no slot, and changes nothing on the source.
         */
        public Builder onlySequences(boolean onlySequences) {
            this.onlySequences = onlySequences;
            return this;
        }

        /** Sets whether the run ends as soon as the target has caught up or replication is blocked. */
        public Builder once(boolean once) {
            this.once = once;
            return this;
        }

        /**
         * Sets whether to use empty tables that already exist on the target instead of copying the schema. Columns are
         * matched by name.
         */
        public Builder noSchema(boolean noSchema) {
            this.noSchema = noSchema;
            return this;
        }

        /**
         * Sets whether to ignore the source's owners, so that the role that connects to the target owns every object.
         */
        public Builder noOwner(boolean noOwner) {
            this.noOwner = noOwner;
            return this;
        }

        /** Sets whether to leave out the source's grants. */
        public Builder noPrivileges(boolean noPrivileges) {
            this.noPrivileges = noPrivileges;
            return this;
        }

        /** Sets how much WAL the slot may retain on the source before the slot is dropped. Zero turns the limit off. */
        public Builder maxRetainedWal(long bytes) {
            if (bytes < 0) {
                throw PgtandemException.refused("max-retained-wal cannot be negative", null, null);
            }
            maxRetainedWal = OptionalLong.of(bytes);
            return this;
        }

        public RunOptions build() {
            return new RunOptions(this);
        }
    }
}
