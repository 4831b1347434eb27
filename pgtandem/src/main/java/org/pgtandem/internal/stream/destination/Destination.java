package org.pgtandem.internal.stream.destination;

import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.Change;
import org.pgtandem.output.Commit;
import org.pgtandem.output.LogicalMessage;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.PluginContext;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.SchemaDescription;
import org.pgtandem.output.SequenceState;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Truncation;

/**
 * Wraps an output plugin, and sends its bytes to an output stream or a folder. It forwards every callback, and calls
 * {@code beginFile} before the first event of each file.
 */
public abstract class Destination implements OutputPlugin {
    private final OutputPlugin plugin;
    private final OutputBuffer buffer = new OutputBuffer(this::write);
    private boolean fileBegun;

    Destination(OutputPlugin plugin) {
        this.plugin = plugin;
    }

    public static Destination of(StreamOptions options, OutputPlugin plugin) {
        return options.folder().isPresent()
                ? new FolderDestination(plugin, options.folder().get(), options.rotateBytes(), options.rotateAge())
                : new OutputStreamDestination(plugin, options.output().orElse(System.out));
    }

    /** Returns the stream that the plugin writes to, for the plugin's context. */
    public final OutputStream output() {
        return buffer;
    }

    /**
     * Returns how many bytes have been written to an output, such as a pipe, that may lose them until its reader has
     * read them.
     */
    public long bytesSent() {
        return 0;
    }

    /** Returns how many of {@link #bytesSent} the reader has read. */
    public long bytesRead() throws IOException {
        return 0;
    }

    abstract void write(byte[] bytes, int offset, int length) throws IOException;

    /** Flushes the plugin and the buffer, so that all events so far are {@linkplain #write written}. */
    final void drain(String position) throws IOException {
        plugin.flush(position);
        buffer.drain();
    }

    final int bufferedBytes() {
        return buffer.size();
    }

    final void endFile() {
        fileBegun = false;
    }

    @Override
    public final String name() {
        return plugin.name();
    }

    @Override
    public final Set<String> optionNames() {
        return plugin.optionNames();
    }

    @Override
    public final String fileExtension() {
        return plugin.fileExtension();
    }

    @Override
    public Duration flushDelay() {
        return plugin.flushDelay();
    }

    @Override
    public Optional<String> start(PluginContext context) throws IOException {
        return plugin.start(context);
    }

    @Override
    public final boolean wantsSchema() {
        return plugin.wantsSchema();
    }

    @Override
    public final void schema(SchemaDescription part) throws IOException {
        beginFileIfNeeded().schema(part);
    }

    @Override
    public final void begin(Transaction transaction) throws IOException {
        beginFileIfNeeded().begin(transaction);
    }

    @Override
    public final void row(Change change) throws IOException {
        plugin.row(change);
    }

    @Override
    public final void truncate(Truncation truncation) throws IOException {
        plugin.truncate(truncation);
    }

    @Override
    public final void ddl(SchemaChange change) throws IOException {
        plugin.ddl(change);
    }

    @Override
    public final void sequence(SequenceState sequence) throws IOException {
        beginFileIfNeeded().sequence(sequence);
    }

    @Override
    public final void message(LogicalMessage message) throws IOException {
        beginFileIfNeeded().message(message);
    }

    @Override
    public void commit(Commit commit) throws IOException {
        plugin.commit(commit);
    }

    @Override
    public void close() throws IOException {
        plugin.close();
    }

    private OutputPlugin beginFileIfNeeded() throws IOException {
        if (!fileBegun) {
            fileBegun = true;
            plugin.beginFile();
        }
        return plugin;
    }
}
