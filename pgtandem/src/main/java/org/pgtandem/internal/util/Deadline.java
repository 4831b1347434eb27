package org.pgtandem.internal.util;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/** A point in time on the monotonic clock, which a change of the system's time does not move. Immutable. */
public final class Deadline {
    private final LongSupplier clock;
    private final long startNanos;
    private final long lengthNanos;

    Deadline(LongSupplier clock, Duration length) {
        this.clock = clock;
        this.startNanos = clock.getAsLong();
        // Unlike Duration.toNanos, this conversion saturates, so a user's limit of centuries is no error.
        this.lengthNanos = Math.max(0, TimeUnit.NANOSECONDS.convert(length));
    }

    public static Deadline after(Duration length) {
        return new Deadline(System::nanoTime, length);
    }

    public static Deadline afterMillis(long millis) {
        return after(Duration.ofMillis(millis));
    }

    /** A deadline that has passed already, for work that is due at once. */
    public static Deadline now() {
        return after(Duration.ZERO);
    }

    public boolean hasPassed() {
        return clock.getAsLong() - startNanos >= lengthNanos;
    }
}
