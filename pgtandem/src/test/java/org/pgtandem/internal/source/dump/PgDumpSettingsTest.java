package org.pgtandem.internal.source.dump;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** A connection setting holds for pg_dump too, or is refused before anything is made. */
class PgDumpSettingsTest {
    private final Pair pair = new Pair(Servers.OLDEST_SOURCE);
    private final Path oldest = pair.source.server().postgres().bin().resolve("pg_dump");
    private final Path newest = pair.target.server().postgres().bin().resolve("pg_dump");

    @AfterEach
    void close() {
        pair.close();
    }

    @Test
    void whatAnOldLibpqWouldIgnoreIsRefused() throws IOException {
        Process trial = new ProcessBuilder(oldest.toString(), "--dbname=port=none require_auth=none")
                .redirectErrorStream(true)
                .start();
        assumeTrue(
                new String(trial.getInputStream().readAllBytes(), UTF_8).contains("require_auth"),
                "this pg_dump 13 has a libpq of 16 or later");
        assertThat(obstacles("require_auth=none", oldest)).contains("cannot follow require_auth", "libpq 16");
        assertThat(obstacles("sslcertmode=disable", oldest)).contains("cannot follow sslcertmode=disable");
        assertThat(obstacles("require_auth=none", newest)).isEqualTo("[]");

        // An older libpq would look for a file of that name. This refusal comes before any connection.
        Endpoint systemRoots = Endpoint.parse(Side.SOURCE, pair.source.uri() + "?sslrootcert=system", Map.of());
        assertThatThrownBy(() -> PgDump.find(oldest, systemRoots, 13, 18))
                .hasMessageContaining("cannot follow sslrootcert=system");
        assertThat(PgDump.find(newest, systemRoots, 13, 18).toString()).endsWith("(18)");

        PgtandemException refusal = catchThrowableOfType(
                PgtandemException.class,
                () -> with("require_auth=none", oldest)
                        .start(RunOptions.defaults())
                        .join());
        assertThat(refusal.kind()).isEqualTo(PgtandemException.Kind.REFUSED);
        assertThat(pair.source.leftovers()).isEmpty();
    }

    @Test
    void theOldestPgDumpGetsByWithWhatWeCanDoForIt() {
        pair.source.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
        try (Replication unused = with("target_session_attrs=primary&load_balance_hosts=random&sslpassword=x", oldest)
                .start(RunOptions.defaults())) {
            pair.assertCatchesUp();
        }
    }

    @Test
    void aPgDumpThatCannotLogInIsAnObstacleAndGetsThePassphraseInNoFile(@TempDir Path folder) throws IOException {
        Path wrapper = Files.writeString(folder.resolve("pg_dump"), """
                #!/bin/sh
                [ -z "$PGUSER" ] || { echo "$@"; env; [ -p "$PGSERVICEFILE" ] && echo a pipe; } > "$0.seen"
                PGUSER=nobody_here exec '%s' "$@"
                """.formatted(newest));
        assertThat(wrapper.toFile().setExecutable(true)).isTrue();

        assertThat(obstacles("sslpassword=sesame", wrapper)).contains("pg_dump cannot connect", "nobody_here");
        assertThat(folder.resolve("pg_dump.seen")).content().contains("a pipe").doesNotContain("sesame");
        assertThat(obstacles("sslpassword=sesame%0Ahost", newest))
                .contains("has a line break")
                .doesNotContain("sesame");
    }

    private Subscription with(String settings, Path pgDump) {
        return Subscription.between(pair.source.uri() + "?" + settings, pair.target.uri())
                .withPgBin(pgDump);
    }

    private String obstacles(String settings, Path pgDump) {
        return with(settings, pgDump).check(RunOptions.defaults()).obstacles().toString();
    }
}
