package org.pgtandem.schema;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.pgtandem.catalog.Lists;
import org.pgtandem.connect.LibpqFeature;
import org.pgtandem.model.PgtandemException;

/** An installed pg_dump, and the search for one that suits the servers and the connection's settings. */
record PgDumpProgram(Path path, int major) {
    private static final Pattern VERSION = Pattern.compile("\\(PostgreSQL\\) (\\d+)");
    private static final int NEWEST_KNOWN = 18;
    private static final List<String> INSTALL_FOLDERS = List.of(
            "/usr/lib/postgresql/%d/bin",
            "/usr/pgsql-%d/bin",
            "/usr/libexec/postgresql%d",
            "/opt/homebrew/opt/postgresql@%d/bin",
            "/usr/local/opt/postgresql@%d/bin",
            "/Applications/Postgres.app/Contents/Versions/%d/bin");

    /** By major version, an option that its libpq was the first to have. */
    private static final Map<Integer, String> NEW_OPTIONS =
            Map.of(14, "sslsni=1", 16, "sslcertmode=allow", 17, "sslnegotiation=postgres");

    /** Prefers one that is no newer than the target, since that cannot write what the target does not know. */
    static PgDumpProgram find(@Nullable Path pgBin, int sourceMajor, int targetMajor, List<LibpqFeature> features) {
        List<PgDumpProgram> tooOld = new ArrayList<>();
        List<PgDumpProgram> tooNew = new ArrayList<>();
        List<PgtandemException> unfit = new ArrayList<>();
        for (Path candidate : candidates(pgBin)) {
            PgDumpProgram program = at(candidate).orElse(null);
            if (program == null) {
                continue;
            }
            if (program.major < sourceMajor) {
                tooOld.add(program);
                continue;
            }
            Optional<LibpqFeature> lacking = features.stream()
                    .filter(feature -> !program.hasLibpq(feature.since()))
                    .max(Comparator.comparingInt(LibpqFeature::since));
            if (lacking.isPresent()) {
                unfit.add(program.refusal(lacking.get()));
            } else if (program.major > targetMajor) {
                tooNew.add(program);
            } else {
                return program;
            }
        }
        return tooNew.stream()
                .min(Comparator.comparingInt(PgDumpProgram::major))
                .orElseThrow(() -> !unfit.isEmpty()
                        ? unfit.get(0)
                        : PgtandemException.refused(
                                "found no pg_dump of version " + sourceMajor + " or later"
                                        + (pgBin == null ? "" : " in " + pgBin),
                                tooOld.isEmpty() ? null : "Too old: " + Lists.some(tooOld) + ".",
                                "Install PostgreSQL's client programs, version " + targetMajor
                                        + ", and name their folder with --pg-bin."));
    }

    /**
     * Whether its libpq is of this version or later. Distributions package that apart, so pg_dump's own version does not
     * tell. libpq objects to an unknown option before it reads the port, and with this port it connects nowhere.
     */
    boolean hasLibpq(int version) {
        return output(path, "--dbname=host=/ port=none " + NEW_OPTIONS.get(version))
                .contains("for connection option \"port\"");
    }

    @Override
    public String toString() {
        return path + " (" + major + ")";
    }

    private PgtandemException refusal(LibpqFeature feature) {
        return PgtandemException.refused(
                "pg_dump cannot follow " + feature.setting() + " in the source's connection settings",
                "That takes libpq " + feature.since() + " or later, and " + this + " has an older one.",
                "Install PostgreSQL's client programs, version " + feature.since()
                        + " or later, and name their folder with --pg-bin; or " + feature.instead() + ".");
    }

    private static List<Path> candidates(@Nullable Path pgBin) {
        if (pgBin != null) {
            return List.of(Files.isRegularFile(pgBin) ? pgBin : pgBin.resolve("pg_dump"));
        }
        List<String> folders =
                new ArrayList<>(List.of(System.getenv().getOrDefault("PATH", "").split(File.pathSeparator, -1)));
        for (int version = NEWEST_KNOWN; version >= 13; version--) {
            for (String folder : INSTALL_FOLDERS) {
                folders.add(folder.replace("%d", String.valueOf(version)));
            }
        }
        folders.addAll(List.of("/usr/local/pgsql/bin", "/opt/homebrew/opt/libpq/bin"));
        return folders.stream()
                .filter(folder -> !folder.isEmpty())
                .distinct()
                .map(folder -> Path.of(folder, "pg_dump"))
                .toList();
    }

    private static Optional<PgDumpProgram> at(Path path) {
        Matcher version = VERSION.matcher(Files.isExecutable(path) ? output(path, "--version") : "");
        return version.find()
                ? Optional.of(new PgDumpProgram(path, Integer.parseInt(version.group(1))))
                : Optional.empty();
    }

    /** What it prints, in English. Empty if it cannot be run. */
    private static String output(Path path, String argument) {
        ProcessBuilder builder = new ProcessBuilder(path.toString(), argument).redirectErrorStream(true);
        builder.environment().keySet().removeIf(variable -> variable.startsWith("PG"));
        builder.environment().put("LC_ALL", "C");
        try (InputStream output = builder.start().getInputStream()) {
            return new String(output.readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException unusable) {
            return "";
        }
    }
}
