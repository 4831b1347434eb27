package org.pgtandem.cli;

import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileChannel;
import java.nio.channels.SelectableChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import jdk.nio.Channels;
import org.pgtandem.output.UnreadBytes;
import org.slf4j.LoggerFactory;

/**
 * Unbuffered standard output that reports which bytes could still be lost: those that are unread in a pipe, and those
 * of a file that are not yet on disk. It also distinguishes a reader that has exited from other write errors, such as a
 * full disk.
 */
final class StandardOutput extends OutputStream implements UnreadBytes {
    /**
     * The interval at which a file is synced to disk, and at which a pipe with unread bytes is checked for a reader.
     */
    private static final long CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private enum Kind {
        PIPE,
        FILE,
        SOCKET,
        /** A terminal, or another device. */
        OTHER
    }

    private static final class KeepOpen implements Channels.SelectableChannelCloser {
        @Override
        public void implCloseChannel(SelectableChannel channel) {}

        @Override
        public void implReleaseChannel(SelectableChannel channel) {}
    }

    /** A channel is used because, unlike a stream, it lets an interrupt end a write to a full pipe. */
    private final FileChannel channel = new FileOutputStream(FileDescriptor.out).getChannel();

    /**
     * Used only for {@code available()}, which on Linux returns the number of bytes in a pipe, even at its write end.
     */
    private final FileInputStream pipeInput = new FileInputStream(FileDescriptor.out);

    private final Kind kind = kind();
    private final Runnable onReaderExit;
    private volatile boolean readerExited;
    private boolean written;
    private long unsyncedBytes;
    private long checkedAt = System.nanoTime();

    StandardOutput(Runnable onReaderExit) {
        this.onReaderExit = onReaderExit;
    }

    @Override
    public void write(int oneByte) throws IOException {
        write(new byte[] {(byte) oneByte}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        if (!written && kind == Kind.SOCKET) {
            LoggerFactory.getLogger(StandardOutput.class)
                    .warn(
                            "stdout is a socket, which does not report what its reader has read, so what is written counts as"
                                    + " delivered; a pipe or --to loses nothing when the reader ends");
        }
        written = true;
        try {
            for (ByteBuffer rest = ByteBuffer.wrap(bytes, offset, length); rest.hasRemaining(); ) {
                if (channel.write(rest) == 0) {
                    // Another process that shares the descriptor has made it non-blocking, and it is full. Wait, then
                    // retry.
                    LockSupport.parkNanos(1_000_000);
                }
            }
        } catch (ClosedByInterruptException stopping) {
            throw stopping;
        } catch (IOException failure) {
            // Java reports the cause only as localized text, so assume that an error on a pipe or socket means that the
            // reader has exited.
            throw kind == Kind.PIPE || kind == Kind.SOCKET ? reportReaderExit(failure) : failure;
        }
        unsyncedBytes += length;
    }

    @Override
    public long unreadBytes() throws IOException {
        return switch (kind) {
            case PIPE -> unreadInPipe();
            case FILE -> notOnDisk();
            case SOCKET, OTHER -> 0;
        };
    }

    boolean hasReaderExited() {
        return readerExited;
    }

    /**
     * Returns the unread bytes, or throws if the reader has exited without reading them. The reader may have emptied
     * the pipe just before it exited, so the bytes are counted after the check for a reader.
     */
    private long unreadInPipe() throws IOException {
        boolean broken = pipeInput.available() > 0 && isCheckDue() && isPipeBroken();
        int unread = pipeInput.available();
        if (broken && unread > 0) {
            throw reportReaderExit(new IOException("the pipe's reader has exited"));
        }
        return unread;
    }

    private long notOnDisk() throws IOException {
        if (unsyncedBytes > 0 && isCheckDue()) {
            channel.force(false);
            unsyncedBytes = 0;
        }
        return unsyncedBytes;
    }

    private boolean isCheckDue() {
        boolean due = System.nanoTime() - checkedAt >= CHECK_NANOS;
        checkedAt = due ? System.nanoTime() : checkedAt;
        return due;
    }

    private IOException reportReaderExit(IOException failure) {
        readerExited = true;
        onReaderExit.run();
        return failure;
    }

    /**
     * Returns whether the pipe has no reader. A pipe's write end is never readable, so a selector reports it only on an
     * error. The exception is a named pipe that was also opened for reading, which is readable and cannot break.
     */
    private static boolean isPipeBroken() throws IOException {
        if (isOpenForReading()) {
            return false;
        }
        try (SelectableChannel pipe = Channels.readWriteSelectableChannel(FileDescriptor.out, new KeepOpen())) {
            try (Selector selector = Selector.open()) {
                pipe.configureBlocking(false).register(selector, SelectionKey.OP_READ);
                return selector.selectNow() > 0;
            } finally {
                pipe.configureBlocking(true);
            }
        }
    }

    /**
     * Returns whether stdout was also opened for reading. On Linux, the permissions of a descriptor's link in /proc
     * show its open mode.
     */
    private static boolean isOpenForReading() throws IOException {
        Path link = Path.of("/proc/self/fd/1");
        return Files.isSymbolicLink(link)
                && Files.getPosixFilePermissions(link, LinkOption.NOFOLLOW_LINKS)
                        .contains(PosixFilePermission.OWNER_READ);
    }

    private static Kind kind() {
        try {
            return switch ((Integer) Files.getAttribute(Path.of("/dev/stdout"), "unix:mode") & 0xF000) {
                case 0x1000 -> Kind.PIPE;
                case 0x8000 -> Kind.FILE;
                case 0xC000 -> Kind.SOCKET;
                default -> Kind.OTHER;
            };
        } catch (IOException | UnsupportedOperationException unknown) {
            return Kind.OTHER;
        }
    }
}
