package org.pgtandem.sandbox;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * The folder that holds the PostgreSQL versions that the sandbox installed, each as {@code <version>/bin}.
 *
 * <p>Installed programs have their path built in, so an installation cannot be made elsewhere and then renamed.
 * Instead, a marker file {@code <version>.unfinished} exists for the whole time of the installation. Readers take no
 * lock, and check for the programs first and for the marker second. Installers exclude each other with a monitor within
 * a JVM and a file lock between JVMs. If the lock's holder finds a marker, that installation was interrupted and is
 * redone.
 */
final class Cache {
    static final String VARIABLE = "PGTANDEM_POSTGRES_CACHE";

    private static final Object INSTALLING = new Object();

    interface Installation<T> {
        T run() throws IOException;
    }

    private final Path root;

    Cache(Path root) {
        this.root = root.toAbsolutePath();
    }

    static Cache standard() {
        return new Cache(variable(VARIABLE).orElseGet(Cache::defaultRoot));
    }

    private static Path defaultRoot() {
        // The servers' user cannot read root's home.
        Path parent = Account.IS_ROOT ? Path.of("/var/cache") : userCache();
        Path root = parent.resolve("pgtandem/postgres");
        return parent.isAbsolute() && Files.isWritable(nearestExisting(root))
                ? root
                : Path.of(System.getProperty("java.io.tmpdir"), "pgtandem-postgres-" + Account.CURRENT_UID);
    }

    private static Path userCache() {
        Path home = variable("HOME").orElse(Path.of(System.getProperty("user.home")));
        return variable("XDG_CACHE_HOME").orElse(home.resolve(".cache"));
    }

    private static Optional<Path> variable(String name) {
        return Optional.ofNullable(System.getenv(name))
                .filter(value -> !value.isEmpty())
                .map(Path::of);
    }

    private static Path nearestExisting(Path path) {
        Path parent = path.getParent();
        return parent == null || Files.exists(path) ? path : nearestExisting(parent);
    }

    /** Returns the {@code bin} folder of each finished installation. */
    List<Path> binFolders() {
        if (!Files.exists(root)) {
            return List.of();
        }
        requireTrusted();
        return Folders.entries(root).stream()
                .filter(Cache::isFinished)
                .map(home -> home.resolve("bin"))
                .toList();
    }

    /**
     * Runs the installer on the version's folder, unless that version has been installed meanwhile. Returns its
     * {@code bin} folder.
     */
    Path install(String version, Consumer<Path> installer) {
        Path home = root.resolve(version);
        return exclusively(() -> {
            if (!isFinished(home)) {
                Files.writeString(unfinishedMarker(home), "");
                Folders.delete(home);
                installer.accept(home);
                Files.delete(unfinishedMarker(home));
            }
            return home.resolve("bin");
        });
    }

    /**
     * Runs the work while no other thread or process is installing. Package managers fail when they run concurrently.
     */
    <T> T exclusively(Installation<T> work) {
        synchronized (INSTALLING) {
            try {
                createReadable(root);
                requireTrusted();
                return underFileLock(work);
            } catch (IOException e) {
                throw new SandboxException("could not install PostgreSQL in " + root, e);
            }
        }
    }

    private <T> T underFileLock(Installation<T> work) throws IOException {
        try (FileChannel lock = FileChannel.open(root.resolve(".lock"), CREATE, WRITE)) {
            if (lock.tryLock() == null) {
                System.err.println("Waiting for another process that is installing PostgreSQL in " + root);
                lock.lock();
            }
            return work.run();
        }
    }

    private static boolean isFinished(Path home) {
        return Files.exists(home.resolve("bin/postgres")) && !Files.exists(unfinishedMarker(home));
    }

    private static Path unfinishedMarker(Path home) {
        return home.resolveSibling(home.getFileName() + ".unfinished");
    }

    private static void createReadable(Path folder) throws IOException {
        Path parent = folder.getParent();
        if (parent != null && !Files.exists(folder)) {
            createReadable(parent);
            Files.createDirectories(folder);
            Files.setPosixFilePermissions(folder, PosixFilePermissions.fromString("rwxr-xr-x"));
        }
    }

    /**
     * Refuses a cache that another user owns or that all users can write to, because the programs in it are executed.
     */
    private void requireTrusted() {
        try {
            boolean open = Files.getPosixFilePermissions(root).contains(PosixFilePermission.OTHERS_WRITE);
            if (open || !isOwnedByUsOrRoot(root) || !isOwnedByUsOrRoot(root.toRealPath())) {
                throw new SandboxException("cannot trust the programs in " + root
                        + ", which another user owns or can write to; set " + VARIABLE + " to a folder of your own");
            }
        } catch (IOException e) {
            throw new SandboxException("could not examine " + root, e);
        }
    }

    private static boolean isOwnedByUsOrRoot(Path path) throws IOException {
        int owner = (Integer) Files.getAttribute(path, "unix:uid", LinkOption.NOFOLLOW_LINKS);
        return owner == 0 || owner == Account.CURRENT_UID;
    }
}
