package org.pgtandem.testing;

import static org.awaitility.Awaitility.await;

import java.time.Duration;

/** Waits for conditions. */
public final class Conditions {
    private Conditions() {}

    public static void eventually(Runnable assertions) {
        await().pollInSameThread()
                .pollInterval(Duration.ofMillis(25))
                .atMost(Duration.ofSeconds(90))
                .ignoreExceptions()
                .untilAsserted(assertions::run);
    }
}
