package org.pgtandem.internal.stream.format;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import org.jspecify.annotations.Nullable;

/**
 * Buffers bytes until the text that precedes them can be written. Beyond 4 MB they spill to a temporary file, which
 * disappears with the process.
 */
final class SpillBuffer extends OutputStream {
    private static final int MAX_MEMORY_BYTES = 4 << 20;

    private final ByteArrayOutputStream memory = new ByteArrayOutputStream();
    private @Nullable FileChannel file;

    @Override
    public void write(int oneByte) {
        memory.write(oneByte);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        memory.write(bytes, offset, length);
        if (memory.size() < MAX_MEMORY_BYTES) {
            return;
        }
        if (file == null) {
            file = FileChannel.open(
                    Files.createTempFile("pgtandem", ".held"),
                    StandardOpenOption.READ,
                    StandardOpenOption.WRITE,
                    StandardOpenOption.DELETE_ON_CLOSE);
        }
        memory.writeTo(Channels.newOutputStream(file));
        memory.reset();
    }

    /**
     * Returns whether more than so many bytes are buffered.
     *
     * @param bytes a number below the 4 MB that are kept in memory
     */
    boolean exceeds(int bytes) {
        return file != null || memory.size() > bytes;
    }

    void drainTo(OutputStream output) throws IOException {
        if (file != null) {
            Channels.newInputStream(file.position(0)).transferTo(output);
            close();
        }
        memory.writeTo(output);
        memory.reset();
    }

    @Override
    public void close() throws IOException {
        if (file != null) {
            file.close();
            file = null;
        }
    }
}
