package org.pgtandem.model;

import java.io.OutputStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Options that say what a stream delivers, and where a format writes its output. Instances are immutable.
 *
 * <p>The table selection and the masks are stored when the stream is created. A later start may omit them and may add
 * masks, but is refused if it gives a different selection.
 */
public final class StreamOptions {
    private final RunOptions source;
    private final boolean snapshot;
    private final boolean temporary;
    private final List<Mask> masks;
    private final List<String> allowedClear;
    private final boolean allowsClearDdl;
    private final Map<String, String> pluginOptions;
    private final @Nullable OutputStream output;
    private final @Nullable Path folder;
    private final long rotateBytes;
    private final Duration rotateAge;

    private StreamOptions(Builder builder) {
        source = builder.source.build();
        snapshot = builder.snapshot;
        temporary = builder.temporary;
        masks = List.copyOf(builder.masks);
        allowedClear = List.copyOf(builder.allowedClear);
        allowsClearDdl = builder.allowsClearDdl;
        pluginOptions = Map.copyOf(builder.pluginOptions);
        output = builder.output;
        folder = builder.folder;
        rotateBytes = builder.rotateBytes;
        rotateAge = builder.rotateAge;
    }

    /**
     * Returns options that deliver the existing rows of every table and then their changes. An existing stream uses its
     * stored options.
     */
    public static StreamOptions defaults() {
        return builder().build();
    }

    public static Builder builder() {
        return new Builder();
    }

    /** Returns the options that streams have in common with subscriptions, such as the table selection. */
    public RunOptions source() {
        return source;
    }

    public boolean snapshot() {
        return snapshot;
    }

    public boolean temporary() {
        return temporary;
    }

    public List<Mask> masks() {
        return masks;
    }

    public List<String> allowedClear() {
        return allowedClear;
    }

    public boolean allowsClearDdl() {
        return allowsClearDdl;
    }

    public Map<String, String> pluginOptions() {
        return pluginOptions;
    }

    public Optional<OutputStream> output() {
        return Optional.ofNullable(output);
    }

    public Optional<Path> folder() {
        return Optional.ofNullable(folder);
    }

    public long rotateBytes() {
        return rotateBytes;
    }

    public Duration rotateAge() {
        return rotateAge;
    }

    /**
     * Builds {@link StreamOptions}. A method that is given an invalid value throws {@link PgtandemException} at once.
     */
    public static final class Builder {
        private final RunOptions.Builder source = RunOptions.builder();
        private final List<Mask> masks = new ArrayList<>();
        private final List<String> allowedClear = new ArrayList<>();
        private boolean allowsClearDdl;
        private final Map<String, String> pluginOptions = new HashMap<>();
        private boolean snapshot = true;
        private boolean temporary;
        private @Nullable OutputStream output;
        private @Nullable Path folder;
        private long rotateBytes = 64 << 20;
        private Duration rotateAge = Duration.ofMinutes(1);

        private Builder() {}

        /**
         * Selects the tables that match a pattern in pg_dump's syntax. If no pattern is given, all tables are selected.
         */
        public Builder table(String pattern) {
            source.table(pattern);
            return this;
        }

        /** Excludes the tables that match a pattern. */
        public Builder exclude(String pattern) {
            source.exclude(pattern);
            return this;
        }

        public Builder keyless(RunOptions.Keyless keyless) {
            source.keyless(keyless);
            return this;
        }

        /**
         * Sets whether DDL is delivered, which takes event triggers on the source. New tables are streamed either way.
         */
        public Builder ddl(RunOptions.Ddl ddl) {
            source.ddl(ddl);
            return this;
        }

        /** Sets how much WAL the slot may retain on the source before the slot is dropped. Zero turns the limit off. */
        public Builder maxRetainedWal(long bytes) {
            source.maxRetainedWal(bytes);
            return this;
        }

        /** Sets whether the stream ends once everything that was committed before its start has been flushed. */
        public Builder once(boolean once) {
            source.once(once);
            return this;
        }

        /** Sets whether a new stream begins with the existing rows. By default it does. */
        public Builder snapshot(boolean snapshot) {
            this.snapshot = snapshot;
            return this;
        }

        /**
         * Sets whether the stream is temporary. A temporary stream cannot be resumed, delivers no DDL, and removes its
         * objects from the source when it ends.
         */
        public Builder temporary(boolean temporary) {
            this.temporary = temporary;
            return this;
        }

        public Builder mask(Mask mask) {
            masks.add(mask);
            return this;
        }

        /**
         * Allows new tables that match a pattern to be delivered although they were created from a masked table. Masks
         * that name their columns still apply. This option is not stored, and is no longer needed for a table once that
         * table has been delivered.
         */
        public Builder allowClear(String pattern) {
            allowedClear.add(pattern);
            return this;
        }

        /**
         * Sets whether the text of DDL keeps its literals and comments, which a stream with masks otherwise removes.
         * This option is not stored.
         */
        public Builder allowClearDdl(boolean allowed) {
            allowsClearDdl = allowed;
            return this;
        }

        /** Sets an option of the output plugin. */
        public Builder option(String name, String value) {
            pluginOptions.put(name, value);
            return this;
        }

        /**
         * Sends a format's output to an output stream, with at-least-once delivery. The default is {@code System.out}.
         * The library does not close the output stream. Flushed bytes count as delivered, unless the output stream
         * implements {@code org.pgtandem.output.UnreadBytes}.
         */
        public Builder to(OutputStream output) {
            this.output = output;
            this.folder = null;
            return this;
        }

        /** Sends a format's output to files in this folder, with exactly-once delivery. */
        public Builder to(Path folder) {
            this.folder = folder;
            this.output = null;
            return this;
        }

        /**
         * Sets the size at which output files are rotated. A file is finished at the first commit after it reaches this
         * size. The default is 64 MB.
         */
        public Builder rotateBytes(long bytes) {
            if (bytes <= 0) {
                throw PgtandemException.refused("rotate-size must be more than zero", null, null);
            }
            rotateBytes = bytes;
            return this;
        }

        /**
         * Sets the age at which output files are rotated. A file is finished once its first event is this old. The
         * default is one minute.
         */
        public Builder rotateAge(Duration age) {
            if (age.isNegative() || age.isZero()) {
                throw PgtandemException.refused("rotate-age must be more than zero", null, null);
            }
            rotateAge = age;
            return this;
        }

        public StreamOptions build() {
            if (temporary && folder != null) {
                throw PgtandemException.refused(
                        "a temporary stream cannot write to a folder",
                        "A folder's files go on with no gap, and a temporary stream cannot be resumed.",
                        "Leave out --temporary, or redirect standard output.");
            }
            return new StreamOptions(this);
        }
    }
}
