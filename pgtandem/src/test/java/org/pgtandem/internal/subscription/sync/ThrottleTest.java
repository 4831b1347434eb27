package org.pgtandem.internal.subscription.sync;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class ThrottleTest {
    private static final long SECOND = 1_000_000_000;

    @Test
    void readersWaitForEachOthersBytesAndSaveLittleUp() {
        Throttle throttle = new Throttle(1000);
        long afterAnHour = System.nanoTime() + 3600 * SECOND;
        assertThat(throttle.nanosToWait(1100, afterAnHour)).isEqualTo(SECOND);
        assertThat(throttle.nanosToWait(2000, afterAnHour)).isEqualTo(3 * SECOND);
        assertThat(throttle.nanosToWait(1000, afterAnHour + 3 * SECOND)).isEqualTo(SECOND);
    }
}
