package org.pgtandem.model;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * What to replicate, and how. Immutable.
 *
 * <p>The selection and the choices about the schema are stored when the subscription is created. A later run may leave
 * them out, and is refused if it gives different ones.
 */
public final class RunOptions {
    /** What to do with a table whose rows the stream cannot identify. */
    public enum Keyless {
        /** Set REPLICA IDENTITY FULL on the source, and undo that when the subscription is dropped. */
        FULL,
        /** Refuse to start. */
        REFUSE
    }

    /** Whether changes to the schema are carried after the first copy. */
    public enum Ddl {
        /** By event triggers on the source, or where those are not allowed, as far as its catalog shows. */
        ON,
        /** The source gets no triggers. A table whose definition changes blocks until the target's matches. */
        OFF
    }

    /** What to do when the target's rows are in the way of a change. */
    public enum OnConflict {
        /** Block at that transaction, with all before it applied. */
        STOP,
        /** Make the target's rows give way, and log them. A constraint or a missing privilege still blocks. */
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

    /** Everything, or for an existing subscription what it has stored. */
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

    /** In bytes a second; zero for no limit. */
    public long maxCopyRate() {
        return maxCopyRate;
    }

    /** In bytes, as compressed; zero for no limit. */
    public long maxParked() {
        return maxParked;
    }

    /** Empty unless set; a new subscription then uses {@link Keyless#FULL}. */
    public Optional<Keyless> keyless() {
        return Optional.ofNullable(keyless);
    }

    /** Empty unless set; a new subscription then uses {@link Ddl#ON}. */
    public Optional<Ddl> ddl() {
        return Optional.ofNullable(ddl);
    }

    /** Empty unless set; the stored choice then stays, and a new subscription uses {@link OnConflict#STOP}. */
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

    /** Empty unless set; the stored limit, if any, then stays. */
    public OptionalLong maxRetainedWal() {
        return maxRetainedWal;
    }

    /** Collects options. A bad value is refused at once with a {@link PgtandemException}. */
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

        /** Selects the tables that match a pattern of pg_dump's kind. With none, all are selected. */
        public Builder table(String pattern) {
            tables.add(pattern);
            return this;
        }

        /** Leaves out the tables that match a pattern. */
        public Builder exclude(String pattern) {
            excludes.add(pattern);
            return this;
        }

        /** Limits a table's rows or columns. A later run may leave filters out, and is refused if it gives other ones. */
        public Builder filter(TableFilter filter) {
            filters.add(filter);
            return this;
        }

        /** How many copies and index builds run at once. The default is this machine's processors, from 2 to 8. */
        public Builder jobs(int jobs) {
            this.jobs = requireJobs("jobs", jobs);
            return this;
        }

        /**
         * Over how many connections a backlog is applied. With more than the default of one, readers of the target can see
         * part of a transaction.
         */
        public Builder applyJobs(int applyJobs) {
            this.applyJobs = requireJobs("apply-jobs", applyJobs);
            return this;
        }

        /** Limits how fast all copies together read rows from the source. Zero, the default, is no limit. */
        public Builder maxCopyRate(long bytesPerSecond) {
            if (bytesPerSecond < 0) {
                throw PgtandemException.refused("max-copy-rate cannot be negative", null, null);
            }
            maxCopyRate = bytesPerSecond;
            return this;
        }

        /**
         * Limits the changes that wait on the target while they cannot be applied. Past that, the source keeps its WAL. The
         * default is 10 GB, and zero is no limit.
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

        /** Follows the selected sequences and nothing else. It needs no slot, and changes nothing on the source. */
        public Builder onlySequences(boolean onlySequences) {
            this.onlySequences = onlySequences;
            return this;
        }

        /** Ends the run when the target has caught up, or when it is blocked. */
        public Builder once(boolean once) {
            this.once = once;
            return this;
        }

        /** Uses the empty tables that the target already has, matching columns by name. */
        public Builder noSchema(boolean noSchema) {
            this.noSchema = noSchema;
            return this;
        }

        /** Leaves every object owned by the role that connects to the target. */
        public Builder noOwner(boolean noOwner) {
            this.noOwner = noOwner;
            return this;
        }

        /** Carries no grants. */
        public Builder noPrivileges(boolean noPrivileges) {
            this.noPrivileges = noPrivileges;
            return this;
        }

        /** Gives the slot up once it holds more WAL than this on the source. Zero turns the limit off. */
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
