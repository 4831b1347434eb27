package org.pgtandem.sandbox;

import java.nio.file.Path;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Provides a version of PostgreSQL. It prefers an existing installation, then conda-forge, then the system's packages.
 *
 * <p>Every request holds this object's monitor, so threads that want the same version search, install and warn only
 * once.
 */
final class Installer {
    private final Cache cache;
    private final Map<Version, Postgres> exact = new HashMap<>();
    private final Map<Version, Postgres> closest = new HashMap<>();

    Installer(Cache cache) {
        this.cache = cache;
    }

    synchronized Postgres exactly(Version wanted) {
        return exact.computeIfAbsent(wanted, version -> find(version).orElseGet(() -> install(version)));
    }

    synchronized Postgres closestTo(Version wanted) {
        return closest.computeIfAbsent(wanted, this::exactlyOrSubstitute);
    }

    synchronized Postgres newest() {
        Version newest = Version.parse(Integer.toString(Version.NEWEST_MAJOR));
        return nearestFound(newest)
                .orElseGet(() -> Programs.find("micromamba").isPresent() ? exactly(newest) : systemDefault(newest));
    }

    /**
     * Returns an installation with these modules. Even the search holds the install lock, because a module's file
     * appears before another process has finished installing it.
     */
    synchronized Postgres with(List<ServerModule> modules) {
        return cache.exclusively(() -> findWith(modules)
                .or(() -> {
                    PackageManager.ofThisSystem().ifPresent(manager -> manager.installWith(modules));
                    return findWith(modules);
                })
                .orElseThrow(() -> new SandboxException("found no PostgreSQL with " + modules + ", and can install "
                        + "that only with apt; install them, and put the server's programs on PATH")));
    }

    synchronized Postgres withPgvector(Version wanted) {
        return Finder.all(cache).stream()
                .filter(found -> wanted.includes(found.release()) && Finder.hasLibrary(found, "vector"))
                .findFirst()
                .orElseGet(() -> {
                    if (Programs.find("micromamba").isEmpty()) {
                        throw new SandboxException("found no PostgreSQL " + wanted + " with pgvector; put its programs"
                                + " on PATH, or micromamba to have both installed from conda-forge");
                    }
                    return fromCondaForge(wanted, wanted + "-pgvector", List.of("pgvector"));
                });
    }

    private Optional<Postgres> findWith(List<ServerModule> modules) {
        return Finder.all(cache).stream()
                .filter(found -> found.release().isSupported())
                .filter(found -> modules.stream().allMatch(module -> module.isIn(found)))
                .max(Comparator.comparing(Postgres::release, Version.OLDEST_FIRST));
    }

    private Postgres exactlyOrSubstitute(Version wanted) {
        try {
            return exactly(wanted);
        } catch (SandboxException unavailable) {
            Postgres substitute = nearestFound(wanted).orElseGet(() -> systemDefault(wanted));
            System.err.println("Using " + substitute + " in place of " + wanted + ": " + unavailable.getMessage());
            return substitute;
        }
    }

    private Optional<Postgres> find(Version wanted) {
        return Finder.all(cache).stream()
                .filter(found -> wanted.includes(found.release()))
                .max(Comparator.comparing(Postgres::release, Version.OLDEST_FIRST));
    }

    private Optional<Postgres> nearestFound(Version wanted) {
        return Finder.all(cache).stream()
                .filter(found -> found.release().isSupported())
                .min(Comparator.comparingInt((Postgres found) -> Math.abs(found.major() - wanted.major()))
                        .thenComparing(Postgres::release, Version.OLDEST_FIRST.reversed()));
    }

    private Postgres install(Version wanted) {
        if (Programs.find("micromamba").isPresent()) {
            return fromCondaForge(wanted, wanted.toString(), List.of());
        }
        return cache.exclusively(() -> find(wanted).or(() -> fromSystem(wanted)))
                .orElseThrow(() -> new SandboxException("the system's packages do not include PostgreSQL " + wanted
                        + "; with micromamba on PATH it would be installed from conda-forge"));
    }

    private Optional<Postgres> fromSystem(Version wanted) {
        // A package manager offers only one release of each major version, so it cannot provide an exact release.
        if (wanted.minor().isEmpty()) {
            PackageManager.ofThisSystem()
                    .filter(manager -> manager.offers(wanted.major()))
                    .ifPresent(manager -> manager.install(wanted.major()));
        }
        return find(wanted);
    }

    private Postgres fromCondaForge(Version wanted, String folder, List<String> extensions) {
        Path bin = cache.install(folder, home -> {
            System.err.println("Installing PostgreSQL " + wanted + " from conda-forge:");
            List<String> create =
                    List.of("micromamba", "create", "-q", "-y", "-p", home.toString(), "-c", "conda-forge");
            Programs.runShowingOutput(
                    Programs.concat(create, Programs.concat(List.of("postgresql=" + wanted), extensions)));
        });
        return Finder.examine(bin)
                .filter(found -> wanted.includes(found.release()))
                .orElseThrow(() -> new SandboxException("the servers' user cannot run PostgreSQL " + wanted + " from "
                        + bin + "; set " + Cache.VARIABLE + " to a folder that all users can read"));
    }

    private Postgres systemDefault(Version wanted) {
        return cache.exclusively(() -> nearestFound(wanted).or(() -> {
                    PackageManager.ofThisSystem().ifPresent(PackageManager::installDefault);
                    return nearestFound(wanted);
                }))
                .orElseThrow(() -> new SandboxException("could not find or install PostgreSQL " + Version.OLDEST_MAJOR
                        + " to " + Version.NEWEST_MAJOR + "; put its programs or micromamba on PATH"));
    }
}
