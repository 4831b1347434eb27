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
 * What to stream, and where a format's bytes go. Immutable.
 *
 * <p>The selection and the masks are stored when the stream is created. A later start may leave them out. It is refused
 * if it gives another selection, and may add masks.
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

    /** The existing rows of every table and then their changes, or for an existing stream what it has stored. */
    public static StreamOptions defaults() {
        return builder().build();
    }

    public static Builder builder() {
        return new Builder();
    }

    /** The choices that a stream shares with a run. */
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

    /** Collects options. A bad value is refused at once with a {@link PgtandemException}. */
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

        /** Selects the tables that match a pattern of pg_dump's kind. With none, all are selected. */
        public Builder table(String pattern) {
            source.table(pattern);
            return this;
        }

        /** Leaves out the tables that match a pattern. */
        public Builder exclude(String pattern) {
            source.exclude(pattern);
            return this;
        }

        public Builder keyless(RunOptions.Keyless keyless) {
            source.keyless(keyless);
            return this;
        }

        /** Whether DDL is delivered, by event triggers on the source. New tables are streamed either way. */
        public Builder ddl(RunOptions.Ddl ddl) {
            source.ddl(ddl);
            return this;
        }

        /** Gives the slot up once it holds more WAL than this on the source. Zero turns the limit off. */
        public Builder maxRetainedWal(long bytes) {
            source.maxRetainedWal(bytes);
            return this;
        }

        /** Ends the stream once all that was committed before its start has been flushed. */
        public Builder once(boolean once) {
            source.once(once);
            return this;
        }

        /** Whether a new stream begins with the existing rows, as it does by default. */
        public Builder snapshot(boolean snapshot) {
            this.snapshot = snapshot;
            return this;
        }

        /** A stream that cannot be resumed, has no DDL, and removes what it made on the source when it ends. */
        public Builder temporary(boolean temporary) {
            this.temporary = temporary;
            return this;
        }

        public Builder mask(Mask mask) {
            masks.add(mask);
            return this;
        }

        /**
         * Lets new tables that match a pattern be sent although they were made from a masked one. Masks that name their
         * columns still hold. It is not stored, and a table that has been sent needs it no more.
         */
        public Builder allowClear(String pattern) {
            allowedClear.add(pattern);
            return this;
        }

        /** Leaves the literals and comments in the text of DDL, which a stream with masks takes out. It is not stored. */
        public Builder allowClearDdl(boolean allowed) {
            allowsClearDdl = allowed;
            return this;
        }

        /** An option of the plugin's. */
        public Builder option(String name, String value) {
            pluginOptions.put(name, value);
            return this;
        }

        /**
         * Has a format write here, at least once. The stream is not closed. The default is {@code System.out}. What it has
         * flushed counts as delivered, unless it implements {@code org.pgtandem.output.UnreadBytes}.
         */
        public Builder to(OutputStream output) {
            this.output = output;
            this.folder = null;
            return this;
        }

        /** Has a format write files in this folder, exactly once. */
        public Builder to(Path folder) {
            this.folder = folder;
            this.output = null;
            return this;
        }

        /** A file is finished at the first commit after it has this size. The default is 64 MB. */
        public Builder rotateBytes(long bytes) {
            if (bytes <= 0) {
                throw PgtandemException.refused("rotate-size must be more than zero", null, null);
            }
            rotateBytes = bytes;
            return this;
        }

        /** A file is finished once its first event is this old. The default is a minute. */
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
