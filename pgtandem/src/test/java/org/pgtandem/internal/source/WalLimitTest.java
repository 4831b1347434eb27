package org.pgtandem.internal.source;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WalLimitTest {
    /** Sizes are in megabytes. The last column is the reading at which the slot is given up, or 0. */
    @ParameterizedTest
    @CsvSource({
        "0, 5 900000, 0",
        "1000, 900 1000 1001, 1001",
        "1000, 3000 3400 2000 900 1200 400 1000, 0",
        "1000, 3000 3501, 3501",
        "1000, 3000 2000 2501, 2501",
        "1000, 3000 400 1001, 1001",
        "10, 30 90 95, 95"
    })
    void aSlotThatStartsPastTheLimitIsGivenUpOnlyIfItKeepsGrowing(long limit, String readings, long fatal) {
        WalLimit walLimit = new WalLimit(limit << 20);
        assertThat(Stream.of(readings.split(" "))
                        .map(Long::valueOf)
                        .filter(retained -> walLimit.isExceededBy(retained << 20))
                        .findFirst()
                        .orElse(0L))
                .isEqualTo(fatal);
    }
}
