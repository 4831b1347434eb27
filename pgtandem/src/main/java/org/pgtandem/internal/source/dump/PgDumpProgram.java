package org.pgtandem.internal.source.dump;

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
import org.pgtandem.internal.pg.conninfo.LibpqFeature;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;

/** An installed pg_dump, and the choice of one that suits the servers and the connection's settings. */
record PgDumpProgram(Path path, int major) {
    private static final Pattern VERSION = Pattern.compile("\\(PostgreSQL\\) (\\d+)");

    /** By major version, a connection option that libpq gained in that version. */
    private static final Map<Integer, String> NEW_OPTIONS =
            Map.of(14, "sslsni=1", 16, "sslcertmode=allow", 17, "sslnegotiation=postgres");

    static PgDumpProgram find(@Nullable Path pgBin, int sourceMajor, int targetMajor, List<LibpqFeature> features) {
        List<Path> candidates = pgBin == null
                ? PgDumpSearch.installed(System.getenv().getOrDefault("PATH", ""))
                : List.of(Files.isRegularFile(pgBin) ? pgBin : pgBin.resolve("pg_dump"));
        return choose(candidates, pgBin, sourceMajor, targetMajor, features);
    }

    /**
     * Chooses the newest usable pg_dump that is no newer than the target, because it knows the most about what the
     * target expects and writes nothing that the target lacks. If there is none, chooses the oldest of the newer ones.
     */
    static PgDumpProgram choose(
            List<Path> candidates,
            @Nullable Path pgBin,
            int sourceMajor,
            int targetMajor,
            List<LibpqFeature> features) {
        List<PgDumpProgram> tooOld = new ArrayList<>();
        List<PgDumpProgram> usable = new ArrayList<>();
        List<PgtandemException> unfit = new ArrayList<>();
        for (Path candidate : candidates) {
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
            } else if (program.major == targetMajor) {
                return program;
            } else {
                usable.add(program);
            }
        }
        return usable.stream()
                .min(Comparator.comparing((PgDumpProgram program) -> program.major > targetMajor)
                        .thenComparingInt(program -> Math.abs(program.major - targetMajor)))
                .orElseThrow(() -> !unfit.isEmpty()
                        ? unfit.get(0)
                        : PgtandemException.refused(
                                "found no pg_dump of version " + sourceMajor + " or later"
                                        + (pgBin == null ? "" : " in " + pgBin),
                                tooOld.isEmpty() ? null : "Too old: " + Lists.abbreviate(tooOld) + ".",
                                "Install PostgreSQL's client programs, version " + Math.max(sourceMajor, targetMajor)
                                        + ", and name their folder with --pg-bin."));
    }

    /**
     * Returns whether the program's libpq is of this version or later. Distributions package libpq separately, so
     * pg_dump's own version does not tell. The test passes a new option and an invalid port: libpq rejects an unknown
     * option before it parses the port, and the invalid port prevents any connection.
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
                        + " or later, and name their folder with --pg-bin; or " + feature.alternative() + ".");
    }

    private static Optional<PgDumpProgram> at(Path path) {
        Matcher version = VERSION.matcher(Files.isExecutable(path) ? output(path, "--version") : "");
        return version.find()
                ? Optional.of(new PgDumpProgram(path, Integer.parseInt(version.group(1))))
                : Optional.empty();
    }

    /**
     * Runs a program with one argument, and returns its output in English. Returns an empty string if the program
     * cannot be run.
     */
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
