package org.pgtandem.cli;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.Replication;
import org.pgtandem.cli.terminal.Log;

/**
 * Stops a run cleanly on SIGTERM or SIGINT, and chooses the exit code.
 *
 * <p>Java exposes a signal only as a shutdown hook, after which the exit code is 128 plus the signal's number unless
 * the hook halts the JVM. The hook therefore closes the run and halts. Closing wakes the main thread, which then blocks
 * in {@code System.exit} and has no effect on the exit code. Starting and stopping both hold this object's monitor. A
 * signal during the start thus waits for the run that it must close, and no run starts after a signal.
 */
final class StopSignal implements AutoCloseable {
    // The limit is short because service managers send SIGKILL soon after SIGTERM. A run that is cut off loses no data.
    private static final int SECONDS_TO_STOP = 12;

    private final Thread hook = new Thread(this::stopAndHalt, "pgtandem-stop");
    private final boolean once;
    private final Runnable onSignal;
    private @Nullable Replication replication;
    private boolean stopped;

    private StopSignal(boolean once, Runnable onSignal) {
        this.once = once;
        this.onSignal = onSignal;
    }

    /**
     * Registers the shutdown hook.
     *
     * @param onSignal runs as soon as a signal arrives, before the run is closed
     */
    static StopSignal listen(boolean once, Runnable onSignal) {
        StopSignal signal = new StopSignal(once, onSignal);
        Runtime.getRuntime().addShutdownHook(signal.hook);
        return signal;
    }

    /** Starts the run that a signal will close. */
    synchronized Replication start(Supplier<Replication> start) throws InterruptedException {
        while (stopped) {
            wait(); // until the hook halts the JVM
        }
        replication = start.get();
        return replication;
    }

    private void stopAndHalt() {
        onSignal.run();
        Runtime.getRuntime().halt(stop());
    }

    private int stop() {
        try {
            CompletableFuture.runAsync(this::closeRun)
                    .orTimeout(SECONDS_TO_STOP, TimeUnit.SECONDS)
                    .join();
        } catch (CompletionException e) {
            Log.failure(
                    "could not stop cleanly: " + e.getCause()
                            + "\n  hint: Nothing is lost. Run the same command to resume.",
                    e);
            return ExitCode.FAILED;
        }
        if (once) {
            Log.failure("stopped before it had caught up\n  hint: Run the same command to resume.", null);
            return ExitCode.FAILED;
        }
        return ExitCode.DONE;
    }

    private synchronized void closeRun() {
        stopped = true;
        if (replication != null) {
            replication.close();
        }
    }

    @Override
    public void close() {
        try {
            Runtime.getRuntime().removeShutdownHook(hook);
        } catch (IllegalStateException signalled) {
            // The hook is running, and will end the process.
        }
    }
}
