package org.pgtandem.internal.source.dump;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PgDumpProgramTest {
    @Test
    void choosesTheNewestThatFitsAmongThoseBesideTheOneOnThePath(@TempDir Path temporary) throws IOException {
        Path root = temporary.toRealPath();
        for (String version : List.of("13", "15.4", "17", "19")) {
            Path bin = Files.createDirectories(root.resolve("pg-" + version + "/bin"));
            Path program =
                    Files.writeString(bin.resolve("pg_dump"), "#!/bin/sh\necho 'pg_dump (PostgreSQL) " + version + "'");
            assertThat(program.toFile().setExecutable(true)).isTrue();
        }
        List<Path> found = PgDumpSearch.installed(root.resolve("pg-13/bin").toString()).stream()
                .filter(program -> program.startsWith(root))
                .toList();

        assertThat(majorFor(found, 13, 13)).isEqualTo(13);
        assertThat(majorFor(found, 13, 16)).isEqualTo(15);
        assertThat(majorFor(found, 13, 18)).isEqualTo(17);
        assertThat(majorFor(found, 16, 16)).isEqualTo(17);
        assertThat(majorFor(found, 18, 13)).isEqualTo(19);
        assertThat(majorFor(found, 13, 19)).isEqualTo(19);
        assertThatThrownBy(() -> majorFor(found, 20, 20)).hasMessageContaining("no pg_dump of version 20");
    }

    private static int majorFor(List<Path> found, int source, int target) {
        return PgDumpProgram.choose(found, null, source, target, List.of()).major();
    }
}
