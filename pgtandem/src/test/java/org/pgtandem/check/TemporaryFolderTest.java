package org.pgtandem.check;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TemporaryFolderTest {
    @Test
    void oneThatTakesNoFileIsAnObstacleAndTheProbeLeavesNothing(@TempDir Path folder) {
        Findings findings = new Findings();
        TemporaryFolder.check(findings, folder);
        assertThat(findings.obstacles()).isEmpty();
        assertThat(folder).isEmptyDirectory();

        TemporaryFolder.check(findings, folder.resolve("absent"));
        assertThat(findings.obstacles())
                .singleElement()
                .satisfies(obstacle ->
                        assertThat(obstacle.message()).contains("absent (java.io.tmpdir), cannot be written to"));
    }
}
