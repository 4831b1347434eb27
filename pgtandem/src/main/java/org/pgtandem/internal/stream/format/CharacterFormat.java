package org.pgtandem.internal.stream.format;

import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.util.Optional;
import org.pgtandem.output.Commit;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.PluginContext;

/** The base class of the formats that write characters, which it encodes in UTF-8. */
abstract class CharacterFormat implements OutputPlugin {
    private Writer writer = Writer.nullWriter();

    @Override
    public Optional<String> start(PluginContext context) {
        writer = new BufferedWriter(new OutputStreamWriter(context.output(), StandardCharsets.UTF_8));
        return Optional.empty();
    }

    @Override
    public void commit(Commit commit) throws IOException {
        writer.flush();
    }

    @Override
    public void flush(String position) throws IOException {
        writer.flush();
    }

    final void write(CharSequence text) throws IOException {
        writer.append(text);
    }
}
