package org.pgtandem.cli.terminal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.OutputStream;

/** Turns each line that other code prints, such as a plugin or an installer, into a log entry. Any thread may write. */
final class LoggedLines extends OutputStream {
    private static final int LONGEST_LINE = 64 << 10;

    private final ByteArrayOutputStream line = new ByteArrayOutputStream();

    @Override
    public synchronized void write(int next) {
        if (next != '\n') {
            line.write(next);
        }
        if (next == '\n' || line.size() >= LONGEST_LINE) {
            endLine();
        }
    }

    @Override
    public synchronized void write(byte[] bytes, int offset, int length) {
        for (int index = offset; index < offset + length; index++) {
            write(bytes[index]);
        }
    }

    @Override
    public synchronized void close() {
        endLine();
    }

    private void endLine() {
        String text = line.toString(UTF_8).stripTrailing();
        line.reset();
        if (!text.isEmpty()) {
            Log.note(text);
        }
    }
}
