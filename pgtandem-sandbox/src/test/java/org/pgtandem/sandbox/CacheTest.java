package org.pgtandem.sandbox;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CacheTest {
    private static final String VERSION = "16.4";

    @TempDir
    Path root;

    @Test
    void anInterruptedInstallIsHiddenAndMadeAgain() {
        Cache cache = new Cache(root);
        assertThatThrownBy(() -> cache.install(VERSION, home -> {
                    create(home, "postgres");
                    create(home, "leftover");
                    throw new SandboxException("interrupted");
                }))
                .hasMessage("interrupted");
        assertThat(cache.binFolders()).isEmpty();

        Path bin = cache.install(VERSION, home -> create(home, "postgres"));

        assertThat(cache.binFolders()).containsExactly(root.resolve("16.4/bin"));
        assertThat(bin.resolve("leftover")).doesNotExist();
    }

    @Test
    void concurrentRequestsInstallOnce() {
        AtomicInteger installs = new AtomicInteger();
        IntStream.range(0, 8)
                .parallel()
                .forEach(request -> new Cache(root).install(VERSION, home -> {
                    installs.incrementAndGet();
                    create(home, "postgres");
                }));
        assertThat(installs).hasValue(1);
    }

    @Test
    void aFolderThatOthersCanWriteToIsRefused() throws IOException {
        Files.setPosixFilePermissions(root, PosixFilePermissions.fromString("rwxrwxrwx"));
        assertThatThrownBy(new Cache(root)::binFolders).hasMessageContaining("cannot trust");
    }

    private static void create(Path home, String program) {
        try {
            Files.createFile(Files.createDirectories(home.resolve("bin")).resolve(program));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
