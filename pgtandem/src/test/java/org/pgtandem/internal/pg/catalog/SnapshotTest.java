package org.pgtandem.internal.pg.catalog;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class SnapshotTest {
    @Test
    void seesWhatHadEndedWhenItWasTaken() {
        Snapshot snapshot = new Snapshot("100:105:100,103");
        assertThat(IntStream.rangeClosed(99, 106).filter(snapshot::isVisible)).containsExactly(99, 101, 102, 104);
    }

    @Test
    void widensIdsAcrossAWraparound() {
        long epoch = 1L << 32;
        Snapshot snapshot = new Snapshot((epoch - 2) + ":" + (epoch + 5) + ":" + (epoch - 2) + "," + (epoch + 3));
        assertThat(IntStream.of(-3, -2, -1, 3, 4, 5).filter(snapshot::isVisible))
                .containsExactly(-3, -1, 4);
    }
}
