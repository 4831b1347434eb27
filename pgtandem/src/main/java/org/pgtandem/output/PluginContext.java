package org.pgtandem.output;

import java.io.OutputStream;
import java.util.Map;
import java.util.Optional;

/**
 * The information and the output that {@link OutputPlugin#start} receives. The library implements this interface, and
 * so may a plugin that wraps another plugin to give it a different {@link #output}. Later releases may add methods.
 */
public interface PluginContext {
    String streamName();

    /**
     * Returns the stream's id. The id stays the same across restarts, and changes if the stream is dropped and created
     * again under the same name. It is empty if the stream does not exist yet; the first {@link ResumePosition} then
     * has the id.
     */
    default Optional<String> streamId() {
        return Optional.empty();
    }

    /** Returns the source database's name. */
    String database();

    /** Returns whether nothing has ever been delivered under this stream's name. */
    boolean isNew();

    /** Returns the options that the user gave. All their names are in {@link OutputPlugin#optionNames}. */
    Map<String, String> options();

    /**
     * Returns the output to which a format writes. It is buffered, and the library flushes and closes it. If the output
     * goes to a folder, the position is stored in that folder, and what is written appears there exactly once.
     */
    OutputStream output();

    /**
     * Returns the record interface, if the output consists of records. With such an output, a truncation is delivered
     * one table at a time, {@link OutputPlugin#flush} is also called after each event, and after a crash
     * {@link OutputPlugin#beginFile} may be called inside a transaction.
     */
    default Optional<RecordOutput> records() {
        return Optional.empty();
    }
}
