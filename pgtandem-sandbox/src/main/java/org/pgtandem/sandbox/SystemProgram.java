package org.pgtandem.sandbox;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** Finds a program that is not part of PostgreSQL, and installs it from the system's packages if it is missing. */
public final class SystemProgram {
    private SystemProgram() {}

    /**
     * Returns the program's path. Even the search holds the install lock, because the file appears before another
     * process has finished installing it.
     */
    public static synchronized Path named(String name) {
        return Cache.standard()
                .exclusively(() -> find(name)
                        .or(() -> {
                            PackageManager.ofThisSystem().ifPresent(manager -> manager.installProgram(name));
                            return find(name);
                        })
                        .orElseThrow(
                                () -> new SandboxException("could not find or install " + name + "; put it on PATH")));
    }

    private static Optional<Path> find(String name) {
        return Programs.find(name)
                .or(() -> Optional.of(Path.of("/usr/sbin", name)).filter(Files::isExecutable));
    }
}
