package org.pgtandem;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.Plugins;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.ReleasedLibrary;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** What the released library has stored opens whole. */
class ReleasedFormatsTest {
    @ParameterizedTest
    @EnumSource(names = {"OLDEST_SOURCE", "NEWEST_SOURCE"})
    void aBacklogWithRowsOfTheDdlLogIsApplied(Servers source) {
        try (Pair pair = new Pair(source)) {
            pair.source.sql("CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE keyless (n int)");
            ReleasedLibrary.run(pair, "default", "run");
            pair.source.sql("""
                    INSERT INTO t DEFAULT VALUES; ALTER TABLE t ADD at timestamptz DEFAULT now();
                    CREATE TABLE earlier (n int); INSERT INTO earlier VALUES (1); UPDATE earlier SET n = 2
                    """);
            pair.start();
            pair.await();
            pair.source.sql("CREATE TABLE later (n int); INSERT INTO later VALUES (1); CREATE INDEX ON t (at)");
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
            assertThat(pair.source.leftovers() + pair.target.leftovers()).isEmpty();
        }
    }

    @Test
    void nothingIsMigratedUnderARunningReleaseAndOtherStoppedSubscribersContinueLater(@TempDir Path folder)
            throws IOException {
        try (Pair pair = new Pair()) {
            pair.source.sql(
                    "CREATE TABLE t (id int PRIMARY KEY, email text); INSERT INTO t VALUES (1, 'a@example.com')");
            ReleasedLibrary.stream(pair.source, "masked", folder, "t.email=hash");
            ChangeStream stream = ChangeStream.from(pair.source.uri()).named("masked");
            StreamOptions options =
                    StreamOptions.builder().to(folder).once(true).build();
            Process released = ReleasedLibrary.start(pair, "default", "follow");
            try {
                eventually(() ->
                        assertThat(pair.target.sql("SELECT count(*) FROM t")).isEqualTo("1"));
                assertThatThrownBy(() -> Streams.join(stream.start(options, Plugins.named("jsonl"))))
                        .hasMessageContaining("could not migrate");
                assertThat(pair.source.sql("TABLE pgtandem.source_format; TABLE pgtandem.stream_format"))
                        .isEqualTo("1\n1");
            } finally {
                released.destroyForcibly().onExit().join();
            }

            // The stream migrates the source. The subscription then has DDL of both kinds in its backlog.
            pair.source.sql("ALTER TABLE t ADD earlier int; INSERT INTO t VALUES (2, 'a@example.com')");
            Streams.join(stream.start(options, Plugins.named("jsonl")));
            pair.source.sql("ALTER TABLE t ADD later int; INSERT INTO t VALUES (3, 'a@example.com')");
            Streams.join(stream.start(options, Plugins.named("jsonl")));
            pair.start();
            pair.assertCatchesUp();

            StringBuilder lines = new StringBuilder();
            try (Stream<Path> files = Files.list(folder)) {
                for (Path file :
                        files.filter(each -> each.toString().endsWith(".jsonl")).toList()) {
                    lines.append(Files.readString(file));
                }
            }
            List<String> emails = Pattern.compile("\"email\":\"([^\"]+)\"")
                    .matcher(lines)
                    .results()
                    .map(found -> found.group(1))
                    .toList();
            assertThat(emails).hasSize(3).containsOnly(emails.get(0)).doesNotContain("a@example.com");
            assertThat(lines).contains("ADD earlier", "ADD later");
            stream.drop();
            pair.assertSameSchemaAfterDrop();
            assertThat(pair.source.leftovers()).isEmpty();
        }
    }
}
