package org.pgtandem.cli;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/**
 * Turns SIGTERM and SIGINT into an interrupt of the calling thread, for work that must undo its changes before the
 * process exits.
 *
 * <p>A shutdown hook interrupts the thread, waits until the thread has reported its outcome, and halts the JVM with the
 * resulting exit code.
 */
final class Interruption {
    private static final int SECONDS_TO_STOP = 20;

    private Interruption() {}

    /** Runs the work, interrupting it if a signal arrives, and returns the exit code. */
    static int onSignal(Runnable work) {
        Thread worker = Thread.currentThread();
        CompletableFuture<Integer> exitCode = new CompletableFuture<>();
        Thread hook = new Thread(
                () -> {
                    worker.interrupt();
                    Runtime.getRuntime()
                            .halt(exitCode.completeOnTimeout(ExitCode.FAILED, SECONDS_TO_STOP, TimeUnit.SECONDS)
                                    .join());
                },
                "pgtandem-stop");
        Runtime.getRuntime().addShutdownHook(hook);
        try {
            work.run();
            exitCode.complete(ExitCode.DONE);
        } catch (RuntimeException failure) {
            exitCode.complete(Failures.report(failure));
        } finally {
            exitCode.complete(ExitCode.FAILED);
        }
        // The hook also runs at a normal exit, and then halts with this same code.
        return exitCode.join();
    }
}
