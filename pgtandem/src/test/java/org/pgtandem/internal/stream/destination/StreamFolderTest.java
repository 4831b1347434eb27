package org.pgtandem.internal.stream.destination;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.pgtandem.ChangeStream;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.Change;
import org.pgtandem.output.Commit;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.PluginContext;
import org.pgtandem.testing.Jvm;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Streams;

/** A folder holds each change exactly once, in files that appear only when complete. */
@Timeout(120)
class StreamFolderTest {
    private static final String ITEMS = "CREATE TABLE item (id serial PRIMARY KEY);";
    private static final int ROTATE_BYTES = 4000;

    @TempDir
    Path folder;

    /** A header, a line for each row, and one for each commit. */
    static final class Ids implements OutputPlugin {
        private OutputStream output = OutputStream.nullOutputStream();

        /** Arguments: the source, the folder, and the size at which files end. */
        public static void main(String[] arguments) throws InterruptedException {
            StreamOptions options = StreamOptions.builder()
                    .to(Path.of(arguments[1]))
                    .rotateBytes(Long.parseLong(arguments[2]))
                    .build();
            ChangeStream.from(arguments[0]).start(options, new Ids()).join();
        }

        @Override
        public Optional<String> start(PluginContext context) {
            output = context.output();
            return Optional.empty();
        }

        @Override
        public void beginFile() throws IOException {
            write("header");
        }

        @Override
        public void row(Change change) throws IOException {
            write("row " + change.after().orElseThrow().text(0) + " ".repeat(100));
        }

        @Override
        public void commit(Commit commit) throws IOException {
            write("commit");
        }

        private void write(String line) throws IOException {
            output.write((line + "\n").getBytes(StandardCharsets.UTF_8));
        }
    }

    @Test
    void outlastsKills() throws IOException {
        try (Streams streams = new Streams(ITEMS + insertion(30_000))) {
            try (RepeatingStatement traffic = new RepeatingStatement(streams.source, insertion(3))) {
                traffic.awaitMore(1);
                killOnceItHas(streams, name -> name.endsWith(".partial"));
                for (int round = 0; round < 2; round++) {
                    String wanted = String.format(Locale.ROOT, "%012d.ids", files().size() + 12);
                    killOnceItHas(streams, wanted::equals);
                }
            }
            streams.catchUp(options(), new Ids());
            assertHoldsEachRowOnce(streams);
        }
    }

    /** A limit on a file's size fails a write just as a full disk does, and needs no privilege. */
    @Test
    void outlastsAFullDisk() throws IOException {
        try (Streams streams = new Streams(ITEMS + insertion(10))) {
            streams.catchUp(options(), new Ids());
            streams.source.sql(insertion(10) + insertion(5000));
            Process process =
                    launch(streams, "ulimit -f 200", Integer.MAX_VALUE).start();
            assertThat(new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8))
                    .contains("could not write the output");
            assertThat(process.onExit().join().exitValue()).isEqualTo(1);
            streams.catchUp(options(), new Ids());
            assertHoldsEachRowOnce(streams);
        }
    }

    @Test
    void filesEndAtTheFirstCommitAfterTheirSize() throws IOException {
        try (Streams streams = new Streams(ITEMS)) {
            streams.catchUp(options(), new Ids());
            streams.source.sql(insertion(20).repeat(4) + insertion(100) + insertion(1));
            streams.catchUp(options().rotateBytes(ROTATE_BYTES), new Ids());
            assertThat(files())
                    .map(file -> Files.readAllLines(file).stream()
                            .filter(line -> line.startsWith("row"))
                            .count())
                    .filteredOn(rows -> rows > 0)
                    .containsExactly(40L, 40L, 100L, 1L);
            assertHoldsEachRowOnce(streams);
        }
    }

    @Test
    void aFileEndsAtItsAgeThoughNothingMoreComes() throws IOException {
        try (Streams streams = new Streams("CREATE TABLE item AS SELECT 1 AS id")) {
            streams.start(options().rotateAge(Duration.ofMillis(300)), new Ids());
            eventually(() -> assertThat(folder.resolve("000000000001.ids")).exists());
            assertHoldsEachRowOnce(streams);
        }
    }

    @Test
    void aFolderThatWouldHaveAGapIsRefused(@TempDir Path empty) throws IOException {
        try (Streams streams = new Streams(ITEMS + insertion(1))) {
            streams.catchUp(options(), new Ids());
            assertThatThrownBy(() -> streams.catchUp(StreamOptions.builder().to(empty), new Ids()))
                    .hasMessageContaining("has none of them");
            assertThatThrownBy(streams.stream.named("other").start(options().build(), new Ids())::join)
                    .hasMessageContaining("does not belong to stream 'other'");
            assertHoldsEachRowOnce(streams);
        }
    }

    private static String insertion(int rows) {
        return "INSERT INTO item SELECT FROM generate_series(1, " + rows + ");";
    }

    private StreamOptions.Builder options() {
        return StreamOptions.builder().to(folder);
    }

    private void killOnceItHas(Streams streams, Predicate<String> fileName) throws IOException {
        Process process = launch(streams, "true", ROTATE_BYTES)
                .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                .start();
        try {
            eventually(() -> assertThat(folder)
                    .isDirectoryContaining(file -> fileName.test(String.valueOf(file.getFileName()))));
        } finally {
            process.destroyForcibly().onExit().join();
        }
    }

    private ProcessBuilder launch(Streams streams, String preparation, int rotateBytes) {
        List<String> command = new ArrayList<>(List.of("sh", "-c", preparation + " && exec \"$@\"", "sh"));
        command.addAll(Jvm.command(Ids.class, streams.source.uri(), folder.toString(), String.valueOf(rotateBytes)));
        return new ProcessBuilder(command).redirectErrorStream(true);
    }

    private void assertHoldsEachRowOnce(Streams streams) throws IOException {
        List<String> ids = new ArrayList<>();
        for (Path file : files()) {
            List<String> lines = Files.readAllLines(file);
            assertThat(lines).as("%s", file).startsWith("header").containsOnlyOnce("header");
            assertThat(lines.get(lines.size() - 1)).as("the end of %s", file).isIn("commit", "header");
            lines.stream()
                    .filter(line -> line.startsWith("row "))
                    .forEach(line -> ids.add(line.substring(4).strip()));
        }
        ids.sort(Comparator.comparing(Integer::valueOf));
        assertThat(ids)
                .isEqualTo(streams.source
                        .sql("SELECT id FROM item ORDER BY id")
                        .lines()
                        .toList());
    }

    private List<Path> files() throws IOException {
        try (Stream<Path> all = Files.list(folder)) {
            return all.filter(file -> file.toString().endsWith(".ids")).sorted().toList();
        }
    }
}
