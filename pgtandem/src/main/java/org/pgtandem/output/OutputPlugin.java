package org.pgtandem.output;

import java.io.IOException;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;

/**
 * Receives a database's existing rows and then its changes. Only {@link #row} must be written.
 *
 * <p><b>Threads.</b> All callbacks run on one thread, one at a time. While a callback blocks, the stream waits and the
 * source keeps its WAL. Events are immutable, and may be kept or passed to other threads.
 *
 * <p><b>Order.</b> {@link #start} comes first and {@link #close} last. Between them come committed transactions, whole
 * and in commit order: {@link #begin}, one or more of {@link #row}, {@link #truncate}, {@link #ddl} and
 * {@link #message}, then {@link #commit}. {@link #sequence}, {@link #flush} and messages that are not transactional come
 * only between transactions. Existing rows come in transactions of their own, at their place in that order: they hold
 * every change before them and none after. A lost connection repeats nothing.
 *
 * <p><b>After a crash</b>, or an exception from any callback, the stream goes on from a position that was passed to
 * {@link #flush}, so all that came after it comes again. Existing rows that come again are read anew, after a
 * {@link Truncation} that says to discard the earlier ones. For exactly-once delivery, store the position atomically
 * with the events before it, return it from {@link #start}, and discard there whatever came after it.
 *
 * <p><b>With a standby</b>, a process that has been cut off from the source may still get events after the standby has
 * started, and then fails before its next flush. A flush that was under way is not stopped, so one that stores the
 * position should do so only if the stored one is still the last that it knew.
 */
@FunctionalInterface
public interface OutputPlugin extends AutoCloseable {
    /** What {@link Plugins#named} and {@code --format} find it by. */
    default String name() {
        return getClass().getSimpleName().toLowerCase(Locale.ROOT);
    }

    /** The options that it takes. Any other is refused before the stream starts. */
    default Set<String> optionNames() {
        return Set.of();
    }

    /** How the names of its files end, without the dot. */
    default String fileExtension() {
        return name();
    }

    /** How long events may wait for a {@link #flush} when no more are on their way. Under load, up to a second more. */
    default Duration flushDelay() {
        return Duration.ZERO;
    }

    /**
     * Prepares for events. Nothing has been changed on the source yet.
     *
     * @return the position that was last stored by {@link #flush}; if empty, the stream goes on where the source has it
     */
    default Optional<String> start(PluginContext context) throws IOException {
        return Optional.empty();
    }

    /** What is written to {@link PluginContext#output} next begins a file, and may need a header. */
    default void beginFile() throws IOException {}

    default void begin(Transaction transaction) throws IOException {}

    void row(Change change) throws IOException;

    default void truncate(Truncation truncation) throws IOException {}

    /** Needs our event triggers on the source. */
    default void ddl(SchemaChange change) throws IOException {}

    /** Sequences are sampled every few seconds: all after each start and after DDL, and otherwise those that have moved. */
    default void sequence(SequenceState sequence) throws IOException {}

    /** From {@code pg_logical_emit_message}. Needs a source of version 14 or later. */
    default void message(LogicalMessage message) throws IOException {}

    default void commit(Commit commit) throws IOException {}

    /**
     * Makes all events so far durable, or writes them to {@link PluginContext#output}. The source may discard them once
     * this has returned. While the source can be reached, it is called about once a second even if nothing has happened.
     *
     * @param position ASCII text of at most 100 characters, to be stored as it is. {@link ResumePosition} can read it
     */
    default void flush(String position) throws IOException {}

    /**
     * Called once if {@link #start} was, also after a failure or in the middle of a transaction. What it writes to
     * {@link PluginContext#output} is discarded.
     */
    @Override
    default void close() throws IOException {}
}
