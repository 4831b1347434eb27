package org.pgtandem.benchmark;

import java.nio.file.Path;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.testing.Db;

/** The tools that are timed for a copy alone. */
final class Copiers {
    private Copiers() {}

    static ToolDriver pgDump(Db source, Db target) {
        Path programs = target.server().postgres().bin();
        String folder =
                target.server().directory().resolve("dump-" + target.name()).toString();
        return () -> {
            Benchmarks.run(new ProcessBuilder(
                    programs.resolve("pg_dump").toString(),
                    "--format=directory",
                    "--compress=0",
                    "--jobs=2",
                    "--no-sync",
                    "--file=" + folder,
                    source.uri()));
            Benchmarks.run(new ProcessBuilder(
                    programs.resolve("pg_restore").toString(), "--jobs=2", "--dbname=" + target.uri(), folder));
        };
    }

    static ToolDriver pgcopydb(Db source, Db target) {
        String folder =
                target.server().directory().resolve("pgcopydb-" + target.name()).toString();
        ProcessBuilder clone = new ProcessBuilder(
                "pgcopydb", "clone", "--source", source.uri(), "--target", target.uri(), "--dir", folder);
        clone.environment()
                .merge("PATH", target.server().postgres().bin().toString(), (path, first) -> first + ":" + path);
        return () -> Benchmarks.run(clone);
    }

    /** It works only with the servers that its own version names. */
    static boolean hasPgcopydbFor(Postgres postgres) {
        String version = Benchmarks.run(new ProcessBuilder("sh", "-c", "pgcopydb --version 2>&1 || true"));
        return version.lines().anyMatch(line -> line.matches("compatible with .*\\b" + postgres.major() + "\\b.*"));
    }
}
