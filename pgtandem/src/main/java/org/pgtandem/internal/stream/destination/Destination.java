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
import org.pgtandem.output.SequenceState;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Truncation;

/** A plugin together with the place that its bytes go to. It passes every callback on, and says when a file begins. */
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

    /** For the plugin's context. */
    public final OutputStream output() {
        return buffer;
    }

    /** How many bytes have been handed to an output that may lose them until its reader has taken them. */
    public long bytesSent() {
        return 0;
    }

    /** How many of {@link #bytesSent} are safe with the reader. */
    public long bytesTaken() throws IOException {
        return 0;
    }

    abstract void write(byte[] bytes, int offset, int length) throws IOException;

    /** Has all that the plugin has been given {@linkplain #write written}. */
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
    public final void begin(Transaction transaction) throws IOException {
        inFile().begin(transaction);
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
        inFile().sequence(sequence);
    }

    @Override
    public final void message(LogicalMessage message) throws IOException {
        inFile().message(message);
    }

    @Override
    public void commit(Commit commit) throws IOException {
        plugin.commit(commit);
    }

    @Override
    public void close() throws IOException {
        plugin.close();
    }

    private OutputPlugin inFile() throws IOException {
        if (!fileBegun) {
            fileBegun = true;
            plugin.beginFile();
        }
        return plugin;
    }
}
