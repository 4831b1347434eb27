package org.pgtandem.internal.stream;

import java.io.OutputStream;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.output.PluginContext;

/**
 * What a plugin starts with.
 *
 * @param streamId empty if the stream is still to be created
 */
record StreamContext(
        String streamName,
        Optional<String> streamId,
        String database,
        boolean isNew,
        Map<String, String> options,
        OutputStream output)
        implements PluginContext {}
