package org.pgtandem.internal.subscription;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.MatrixSampling;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/**
 * Runs each file in {@code cases}: the part before {@code -- changes} sets the source up, and the rest runs while it is
 * replicated. Both sides must end with equal rows, sequences and schemas.
 */
class CasesTest {
    static Stream<String> cases() throws IOException {
        try (Stream<Path> files = Files.list(Path.of("src/test/cases"))) {
            return files.map(file -> file.getFileName().toString()).sorted().toList().stream();
        }
    }

    static Stream<String> drainedAsOneBacklog() throws IOException {
        return MatrixSampling.everyThird(0, cases());
    }

    static Stream<String> madeDuringTheFirstCopy() throws IOException {
        return MatrixSampling.everyThird(1, cases());
    }

    @ParameterizedTest
    @MethodSource("cases")
    void streamedFromTheOldestVersion(String file) throws IOException {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate(parts(file)[0]);
            pair.source.sql(parts(file)[1]);
            pair.assertCatchesUp();
            pair.assertVerifies();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @ParameterizedTest
    @MethodSource
    void drainedAsOneBacklog(String file) throws IOException {
        try (Pair pair = new Pair()) {
            pair.replicate(parts(file)[0]);
            pair.stop();
            pair.source.sql(parts(file)[1]);
            pair.start();
            pair.assertCatchesUp();
            pair.assertVerifies();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @ParameterizedTest
    @MethodSource
    void madeDuringTheFirstCopy(String file) throws IOException {
        String[] parts = parts(file);
        try (Pair pair = new Pair()) {
            pair.source.sql(parts[0]);
            pair.once(FaultPoint.ROWS_LOADED, () -> pair.source.sql(parts[1]));
            pair.start(RunOptions.builder().jobs(1));
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    private static String[] parts(String file) throws IOException {
        return Files.readString(Path.of("src/test/cases", file)).split("(?m)^-- changes$", 2);
    }
}
