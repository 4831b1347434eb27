package org.pgtandem.testing;

import static org.awaitility.Awaitility.await;

import java.time.Duration;
import java.util.IllegalFormatException;
import java.util.regex.PatternSyntaxException;

/** Waits for conditions. */
public final class Conditions {
    private Conditions() {}

    /** Repeats the assertions until they hold, for up to 90 s. Fails at once on an error that waiting cannot cure. */
    public static void eventually(Runnable assertions) {
        await().pollInSameThread()
                // Most polls start a psql, which takes processor time from the work that is awaited.
                .pollDelay(Duration.ZERO)
                .pollInterval((count, last) -> Duration.ofMillis(Math.min(150, 25L * count)))
                .atMost(Duration.ofSeconds(90))
                .ignoreExceptionsMatching(failure -> !isPermanent(failure))
                .untilAsserted(assertions::run);
    }

    private static boolean isPermanent(Throwable failure) {
        return failure instanceof InvalidSql
                || failure instanceof IllegalFormatException
                || failure instanceof PatternSyntaxException
                || failure instanceof LinkageError
                || failure instanceof VirtualMachineError;
    }
}
