package org.pgtandem.internal.util;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class BackoffTest {
    private final Backoff backoff = new Backoff();

    @Test
    void doublesUpToFiveSeconds() {
        assertThat(Stream.generate(backoff::nextMillis).limit(8))
                .containsExactly(100L, 200L, 400L, 800L, 1600L, 3200L, 5000L, 5000L);
    }

    @Test
    void reachesTheLongestPauseAfterSixFailuresAndStartsAgainWhenReset() {
        for (int failures = 0; failures < 100; failures++) {
            assertThat(backoff.isAtShortest()).isEqualTo(failures == 0);
            assertThat(backoff.isAtLongest()).isEqualTo(failures >= 6);
            backoff.nextMillis();
        }
        backoff.reset();
        assertThat(backoff.nextMillis()).isEqualTo(100);
    }
}
