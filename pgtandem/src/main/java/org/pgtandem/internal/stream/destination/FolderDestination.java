package org.pgtandem.internal.stream.destination;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.output.Commit;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.PluginContext;

/**
 * Writes numbered files to a folder, with each change in exactly one file.
 *
 * <p>A file is written under a hidden name. A flush makes the files durable, then replaces the folder's
 * {@link FolderState}, and only then renames the finished files. Any data on disk beyond the stored state belongs to
 * events that will be delivered again, and is removed at the next start.
 */
final class FolderDestination extends Destination {
    private final Folder folder;
    private final long rotateBytes;
    private final Duration rotateAge;
    private FolderState stored = FolderState.EMPTY;
    private @Nullable FileChannel file;
    private long number;
    private long length;
    private Deadline rotation = Deadline.now();
    private boolean opened;

    FolderDestination(OutputPlugin plugin, Path path, long rotateBytes, Duration rotateAge) {
        super(plugin);
        this.folder = new Folder(path);
        this.rotateBytes = rotateBytes;
        this.rotateAge = rotateAge;
    }

    /** Spaces the flushes out, because each one waits for the disk several times. */
    @Override
    public Duration flushDelay() {
        return Duration.ofMillis(500);
    }

    @Override
    public Optional<String> start(PluginContext context) throws IOException {
        if (super.start(context).isPresent()) {
            throw PgtandemException.refused(
                    "plugin " + name() + " stores its own position, and so cannot write to a folder",
                    null,
                    "Leave out --to.");
        }
        stored = folder.open(fileExtension(), context.isNew());
        opened = true;
        number = stored.number();
        return Optional.of(stored.position()).filter(position -> !position.isEmpty());
    }

    @Override
    void write(byte[] bytes, int offset, int count) throws IOException {
        if (file == null) {
            file = folder.create(number, stored.extension());
            rotation = Deadline.after(rotateAge);
        }
        for (ByteBuffer rest = ByteBuffer.wrap(bytes, offset, count); rest.hasRemaining(); ) {
            length += file.write(rest);
        }
    }

    /**
     * Finishes the file if it has reached its size limit. The file stays hidden until the next flush, which during a
     * snapshot comes only at the end.
     */
    @Override
    public void commit(Commit commit) throws IOException {
        super.commit(commit);
        if (length + bufferedBytes() >= rotateBytes) {
            drain(stored.position());
            finishFile();
        }
    }

    @Override
    public void flush(String position) throws IOException {
        drain(position);
        if (file != null && rotation.hasPassed()) {
            finishFile();
        }
        FolderState next = new FolderState(stored.extension(), position, number, length);
        if (next.equals(stored)) {
            return;
        }
        if (file != null && (number != stored.number() || length != stored.length())) {
            file.force(false);
        }
        folder.store(next);
        folder.publish(stored.number(), next);
        stored = next;
    }

    @Override
    public void close() throws IOException {
        try (folder;
                FileChannel unfinished = file) {
            super.close();
            if (opened) {
                folder.recover();
            }
        }
    }

    private void finishFile() throws IOException {
        if (file != null) {
            file.force(false);
            file.close();
            file = null;
            number++;
            length = 0;
            endFile();
        }
    }
}
