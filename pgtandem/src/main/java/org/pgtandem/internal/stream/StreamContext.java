package org.pgtandem.internal.stream;

import java.io.OutputStream;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.output.PluginContext;

/**
 * The context that a plugin receives when it starts.
 *
 * @param streamId empty if the stream has not been created yet
 */
record StreamContext(
        String streamName,
        Optional<String> streamId,
        String database,
        boolean isNew,
        Map<String, String> options,
        OutputStream output)
        implements PluginContext {}
