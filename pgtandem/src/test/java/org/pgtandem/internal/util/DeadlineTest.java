package org.pgtandem.internal.util;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DeadlineTest {
    @ParameterizedTest
    @ValueSource(longs = {Long.MIN_VALUE, -5, 0, Long.MAX_VALUE - 5})
    void passesAfterItsLengthWhereverTheClockStarts(long start) {
        AtomicLong clock = new AtomicLong(start);
        Deadline deadline = new Deadline(clock::get, Duration.ofNanos(10));

        clock.addAndGet(9);
        assertThat(deadline.hasPassed()).isFalse();

        clock.addAndGet(1);
        assertThat(deadline.hasPassed()).isTrue();

        clock.addAndGet(1000);
        assertThat(deadline.hasPassed()).isTrue();
    }

    @Test
    void acceptsAnyLength() {
        assertThat(Deadline.now().hasPassed()).isTrue();
        assertThat(Deadline.afterMillis(Long.MIN_VALUE).hasPassed()).isTrue();
        assertThat(Deadline.after(ChronoUnit.FOREVER.getDuration()).hasPassed()).isFalse();
    }
}
