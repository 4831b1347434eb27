package org.pgtandem.sandbox;

import java.nio.file.Path;
import java.util.List;

/**
 * The programs of one PostgreSQL release.
 *
 * <p>They are looked for in our cache (the folder that {@code PGTANDEM_POSTGRES_CACHE} names, if set), on PATH and in
 * the usual install folders. Missing ones are installed, after a notice on stderr: from conda-forge if {@code micromamba}
 * is on PATH, else by the system's package manager. Every failure is a {@link SandboxException}.
 */
public final class Postgres {
    private static final Installer INSTALLER = new Installer(Cache.standard());

    private final Path bin;
    private final Version release;

    Postgres(Path bin, Version release) {
        this.bin = bin;
        this.release = release;
    }

    /** A major version, such as {@code "18"}, or an exact release, such as {@code "16.4"}. */
    public static Postgres install(String version) {
        return INSTALLER.exactly(Version.parse(version));
    }

    /**
     * As {@link #install}, but where that version cannot be had, says so and gives the nearest that the system offers.
     * With {@code CI=true} it never substitutes, so that a green build means the versions that it names.
     */
    public static Postgres closestTo(String version) {
        return Boolean.parseBoolean(System.getenv("CI"))
                ? install(version)
                : INSTALLER.closestTo(Version.parse(version));
    }

    /** The newest supported version that the machine has, or else whichever can be installed. */
    public static Postgres any() {
        return INSTALLER.newest();
    }

    /** A server that can load these modules. If the machine has none, apt installs the distribution's own. */
    public static Postgres with(ServerModule... modules) {
        return INSTALLER.with(List.of(modules));
    }

    /** That version with pgvector, which Debian 12 lacks. If the machine has none, it comes from conda-forge. */
    public static Postgres withPgvector(String version) {
        return INSTALLER.withPgvector(Version.parse(version));
    }

    /** The folder with {@code postgres}, {@code pg_dump} and the rest. */
    public Path bin() {
        return bin;
    }

    public int major() {
        return release.major();
    }

    Version release() {
        return release;
    }

    /** Such as {@code PostgreSQL 16.4}. */
    @Override
    public String toString() {
        return "PostgreSQL " + release;
    }
}
