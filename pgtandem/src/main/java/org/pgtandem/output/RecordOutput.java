package org.pgtandem.output;

import java.io.IOException;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * An output that consists of records, such as a Kafka topic. By default, the bytes that a plugin writes to
 * {@link PluginContext#output} for one event form one record, and a row's record has the row's key. A plugin needs this
 * interface only to form records differently.
 *
 * <p>Only the library implements this interface, and later releases may add methods.
 */
public interface RecordOutput {
    /**
     * Turns the bytes written to {@link PluginContext#output} since the last record into a record without a key.
     *
     * @param table the table that the record is about, which may determine its topic
     */
    void end(@Nullable TableDefinition table) throws IOException;

    /**
     * Adds a record that the plugin has built itself. The arrays must not be changed afterwards.
     *
     * @param value the record's value, or null for a tombstone
     */
    void add(
            @Nullable TableDefinition table,
            byte @Nullable [] key,
            byte @Nullable [] value,
            Map<String, String> headers)
            throws IOException;
}
