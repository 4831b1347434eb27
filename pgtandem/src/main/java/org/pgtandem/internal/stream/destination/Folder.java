package org.pgtandem.internal.stream.destination;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * The files of a {@link FolderDestination}: their names, the stored state, and the lock that keeps other streams out.
 */
final class Folder implements Closeable {
    private static final String STATE = ".pgtandem-state";
    private static final Pattern HIDDEN = Pattern.compile("\\.(\\d{12})\\..*\\.partial");

    private final Path path;
    private @Nullable FileChannel lock;

    Folder(Path path) {
        this.path = path;
    }

    /** Locks the folder, recovers what the last process left, and returns the state to resume from. */
    FolderState open(String extension, boolean streamIsNew) throws IOException {
        if (!extension.matches("[A-Za-z0-9][A-Za-z0-9._-]*")) {
            throw PgtandemException.refused(
                    "the plugin's files cannot end in \"" + extension + "\"", null, "Override fileExtension().");
        }
        lock();
        if (!Files.exists(path.resolve(STATE))) {
            requireNewStreamAndNoFiles(streamIsNew);
            return new FolderState(extension, "", 1, 0);
        }
        FolderState state = recover();
        if (!state.extension().equals(extension)) {
            throw PgtandemException.refused(
                    "folder " + path + " holds ." + state.extension() + " files, and this format writes ." + extension,
                    null,
                    "Give the same --format as before.");
        }
        return state;
    }

    /**
     * Deletes or truncates the data that the stored state does not cover, and gives the remaining files their final
     * names.
     */
    FolderState recover() throws IOException {
        if (!Files.exists(path.resolve(STATE))) {
            return FolderState.EMPTY;
        }
        FolderState state = FolderState.read(path.resolve(STATE));
        for (long number : hiddenNumbers()) {
            if (number > state.number() || (number == state.number() && state.length() == 0)) {
                Files.delete(hiddenPath(number, state.extension()));
            }
        }
        if (state.length() > 0) {
            truncate(hiddenPath(state.number(), state.extension()), state.length());
            state = new FolderState(state.extension(), state.position(), state.number() + 1, 0);
            store(state);
        }
        publish(hiddenNumbers().stream().findFirst().orElse(state.number()), state);
        return state;
    }

    FileChannel create(long number, String extension) throws IOException {
        FileChannel file = FileChannel.open(
                hiddenPath(number, extension),
                StandardOpenOption.CREATE,
                StandardOpenOption.WRITE,
                StandardOpenOption.TRUNCATE_EXISTING);
        forceFolder();
        return file;
    }

    void store(FolderState state) throws IOException {
        Path next = Files.writeString(path.resolve(STATE + ".next"), state.text());
        try (FileChannel written = FileChannel.open(next, StandardOpenOption.WRITE)) {
            written.force(false);
        }
        Files.move(next, path.resolve(STATE), StandardCopyOption.ATOMIC_MOVE);
        forceFolder();
    }

    /**
     * Renames the finished files from {@code first} on to their final names, in order. Call only with a state that has
     * been stored.
     */
    void publish(long first, FolderState state) throws IOException {
        for (long number = first; number < state.number(); number++) {
            Files.move(
                    hiddenPath(number, state.extension()),
                    path.resolve(name(number, state.extension())),
                    StandardCopyOption.ATOMIC_MOVE);
            forceFolder();
        }
    }

    @Override
    public void close() throws IOException {
        if (lock != null) {
            lock.close();
        }
    }

    private void lock() throws IOException {
        try {
            Files.createDirectories(path);
            lock = FileChannel.open(
                    path.resolve(".pgtandem-lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
            if (lock.tryLock() == null) {
                throw new OverlappingFileLockException();
            }
        } catch (OverlappingFileLockException alreadyLocked) {
            throw PgtandemException.refused(
                    "another stream is writing to folder " + path, null, "Give each stream a folder of its own.");
        } catch (FileSystemException unusable) {
            throw PgtandemException.refused(
                    "cannot write to folder " + path,
                    unusable.toString(),
                    "Give --to a folder that this user may write to.");
        }
    }

    private void requireNewStreamAndNoFiles(boolean streamIsNew) throws IOException {
        if (!streamIsNew) {
            throw PgtandemException.refused(
                    "the stream has delivered changes already, and folder " + path + " has none of them",
                    "Its files would begin after a gap.",
                    "Use another --name for a new stream. To move a stream, stop it and move the file " + STATE
                            + " from its folder to this one.");
        }
        if (names().stream().anyMatch(name -> name.matches("\\d{12}\\..*"))) {
            throw PgtandemException.refused(
                    "folder " + path + " holds another stream's files", null, "Use an empty folder.");
        }
    }

    private static void truncate(Path file, long length) throws IOException {
        if (!Files.exists(file) || Files.size(file) < length) {
            throw PgtandemException.blocked(
                    Problem.of(
                            "the unfinished file " + file + " is missing or too short",
                            "The source has discarded the changes that it held.",
                            "Put it back. If that cannot be done, run `pgtandem drop --yes` and start again in an empty folder."));
        }
        try (FileChannel channel = FileChannel.open(file, StandardOpenOption.WRITE)) {
            channel.truncate(length).force(true);
        }
    }

    private List<Long> hiddenNumbers() throws IOException {
        return names().stream()
                .map(HIDDEN::matcher)
                .filter(Matcher::matches)
                .map(name -> Long.valueOf(name.group(1)))
                .sorted()
                .toList();
    }

    private List<String> names() throws IOException {
        try (Stream<Path> entries = Files.list(path)) {
            return entries.map(entry -> String.valueOf(entry.getFileName())).toList();
        }
    }

    private Path hiddenPath(long number, String extension) {
        return path.resolve("." + name(number, extension) + ".partial");
    }

    private static String name(long number, String extension) {
        return String.format(Locale.ROOT, "%012d.%s", number, extension);
    }

    private void forceFolder() throws IOException {
        try (FileChannel folder = FileChannel.open(path, StandardOpenOption.READ)) {
            folder.force(true);
        }
    }
}
