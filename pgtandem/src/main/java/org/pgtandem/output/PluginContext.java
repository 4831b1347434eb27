package org.pgtandem.output;

import java.io.OutputStream;
import java.util.Map;
import java.util.Optional;

/**
 * What a plugin starts with. The library implements this, and so may a plugin that wraps another to give it a different
 * {@link #output}. Later releases may add methods.
 */
public interface PluginContext {
    String streamName();

    /**
     * Identifies the stream: it stays the same across restarts, and differs for one that was dropped and created again
     * under the same name. It is empty if the stream does not exist yet; the first {@link ResumePosition} then has it.
     */
    default Optional<String> streamId() {
        return Optional.empty();
    }

    /** The source database's name. */
    String database();

    /** Whether nothing has ever been delivered under this stream's name. */
    boolean isNew();

    /** The options given, all of them among {@link OutputPlugin#optionNames}. */
    Map<String, String> options();

    /**
     * Where a format writes. It is buffered, and the library flushes and closes it. If it leads to a folder, the folder
     * stores the position, and what is written appears there exactly once.
     */
    OutputStream output();

    /**
     * Present if the output is made of records. Then a truncation comes table by table, {@link OutputPlugin#flush} is also
     * called after each event, and after a crash {@link OutputPlugin#beginFile} may come inside a transaction.
     */
    default Optional<RecordOutput> records() {
        return Optional.empty();
    }
}
