package org.pgtandem.sandbox;

import java.nio.file.Path;
import java.util.List;

/**
 * The programs of one PostgreSQL release.
 *
 * <p>They are searched for in the sandbox's cache (the folder that {@code PGTANDEM_POSTGRES_CACHE} names, if set), on
 * PATH and in the usual installation folders. A missing release is installed after a notice on stderr: from conda-forge
 * if {@code micromamba} is on PATH, and otherwise by the system's package manager. Every failure is a
 * {@link SandboxException}.
 */
public final class Postgres {
    private static final Installer INSTALLER = new Installer(Cache.standard());

    private final Path bin;
    private final Version release;

    Postgres(Path bin, Version release) {
        this.bin = bin;
        this.release = release;
    }

    /** Finds or installs a major version, such as {@code "18"}, or an exact release, such as {@code "16.4"}. */
    public static Postgres install(String version) {
        return INSTALLER.exactly(Version.parse(version));
    }

    /**
     * Acts like {@link #install}, but if that version is unavailable, prints a notice and returns the nearest available
     * one. With {@code CI=true} it never substitutes, so that a passing build has tested the versions that it names.
     */
    public static Postgres closestTo(String version) {
        return Boolean.parseBoolean(System.getenv("CI"))
                ? install(version)
                : INSTALLER.closestTo(Version.parse(version));
    }

    /** Returns the newest supported version on the machine, or installs one if there is none. */
    public static Postgres any() {
        return INSTALLER.newest();
    }

    /**
     * Returns an installation that can load these modules. If the machine has none, apt installs the distribution's
     * own.
     */
    public static Postgres with(ServerModule... modules) {
        return INSTALLER.with(List.of(modules));
    }

    /**
     * Returns that version with pgvector, which Debian 12 lacks. If the machine has none, it is installed from
     * conda-forge.
     */
    public static Postgres withPgvector(String version) {
        return INSTALLER.withPgvector(Version.parse(version));
    }

    /** Returns the folder that holds {@code postgres}, {@code pg_dump} and the other programs. */
    public Path bin() {
        return bin;
    }

    public int major() {
        return release.major();
    }

    Version release() {
        return release;
    }

    /** Returns the name and release, such as {@code PostgreSQL 16.4}. */
    @Override
    public String toString() {
        return "PostgreSQL " + release;
    }
}
