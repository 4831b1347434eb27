package org.pgtandem.output;

import java.io.IOException;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;

/**
 * Receives a database's existing rows and then its changes. Only {@link #row} must be implemented.
 *
 * <p><b>Threads.</b> All callbacks run on one thread, one at a time. While a callback blocks, the stream waits and the
 * source retains its WAL. Events are immutable, and may be kept or passed to other threads.
 *
 * <p><b>Order.</b> {@link #start} comes first and {@link #close} last. Between them come committed transactions,
 * complete and in commit order: {@link #begin}, one or more of {@link #row}, {@link #truncate}, {@link #ddl} and
 * {@link #message}, then {@link #commit}. {@link #sequence}, {@link #flush} and non-transactional messages come only
 * between transactions. Existing rows come in separate snapshot transactions, which fit into the same order: their rows
 * reflect every change delivered before them and none delivered after. A lost connection causes no event to be
 * repeated.
 *
 * <p><b>Crashes.</b> After a crash, or an exception from any callback, the stream resumes from a position that was
 * passed to {@link #flush}, and delivers all later events again. Existing rows that are delivered again are read
 * afresh, and follow a {@link Truncation} that discards the earlier ones. For exactly-once delivery, store the position
 * atomically with the events before it. In {@link #start}, discard whatever came after the stored position, and return
 * that position.
 *
 * <p><b>Takeover.</b> If a waiting process takes the stream over, the process that was cut off from the source may
 * still receive events, and then fails before its next flush. A flush that is already under way is not stopped. A
 * plugin that stores the position should therefore do so only if the stored position is still the one that it last read
 * or wrote.
 */
@FunctionalInterface
public interface OutputPlugin extends AutoCloseable {
    /** Returns the name by which {@link Plugins#named} and {@code --format} find this plugin. */
    default String name() {
        return getClass().getSimpleName().toLowerCase(Locale.ROOT);
    }

    /**
     * Returns the names of the options that this plugin accepts. Any other option is refused before the stream starts.
     */
    default Set<String> optionNames() {
        return Set.of();
    }

    /** Returns the extension of this plugin's output files, without the dot. */
    default String fileExtension() {
        return name();
    }

    /**
     * Returns how long events may wait for a {@link #flush} when no further events are arriving. Under load, they may
     * wait up to a second longer.
     */
    default Duration flushDelay() {
        return Duration.ZERO;
    }

    /**
     * Prepares the plugin to receive events. Nothing has been changed on the source yet.
     *
     * @return the position that {@link #flush} last stored, or empty to resume from the position that the source has
     *     recorded
     */
    default Optional<String> start(PluginContext context) throws IOException {
        return Optional.empty();
    }

    /**
     * Signals that the next bytes written to {@link PluginContext#output} begin a new file, so that a format can write
     * its header.
     */
    default void beginFile() throws IOException {}

    /** Returns whether a new stream is to read the source's schema for {@link #schema}. This is asked after {@link #start}. */
    default boolean wantsSchema() {
        return false;
    }

    /**
     * Receives a part of the schema's description, if the plugin {@linkplain #wantsSchema wants} it. The parts come before
     * all other events of a new stream that is not temporary.
     */
    default void schema(SchemaDescription part) throws IOException {}

    default void begin(Transaction transaction) throws IOException {}

    /** Receives an existing, inserted, updated or deleted row. */
    void row(Change change) throws IOException;

    default void truncate(Truncation truncation) throws IOException {}

    /** Receives a DDL command. This needs pgtandem's event triggers on the source. */
    default void ddl(SchemaChange change) throws IOException {}

    /**
     * Receives a sequence's state. Sequences are sampled every few seconds. All are delivered after each start and
     * after DDL, and otherwise only those that have changed.
     */
    default void sequence(SequenceState sequence) throws IOException {}

    /** Receives a message from {@code pg_logical_emit_message}. This needs PostgreSQL 14 or later on the source. */
    default void message(LogicalMessage message) throws IOException {}

    default void commit(Commit commit) throws IOException {}

    /**
     * Makes all events so far durable, or writes them to {@link PluginContext#output}. Once this has returned, the
     * source may discard them. While the source is reachable, this is called about once a second even if there are no
     * events.
     *
     * @param position ASCII text of at most 100 characters, to be stored unchanged. {@link ResumePosition} can parse it
     */
    default void flush(String position) throws IOException {}

    /**
     * Releases the plugin's resources. If {@link #start} was called, this is called once, even after a failure or in
     * the middle of a transaction. Anything that it writes to {@link PluginContext#output} is discarded.
     */
    @Override
    default void close() throws IOException {}
}
