package org.pgtandem.internal.check;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TemporaryFolderCheckTest {
    @Test
    void oneThatTakesNoFileIsAnObstacleAndTheProbeLeavesNothing(@TempDir Path folder) {
        CheckFindings findings = new CheckFindings();
        TemporaryFolderCheck.check(findings, folder);
        assertThat(findings.obstacles()).isEmpty();
        assertThat(folder).isEmptyDirectory();

        TemporaryFolderCheck.check(findings, folder.resolve("absent"));
        assertThat(findings.obstacles())
                .singleElement()
                .satisfies(obstacle ->
                        assertThat(obstacle.message()).contains("absent (java.io.tmpdir), cannot be written to"));
    }
}
