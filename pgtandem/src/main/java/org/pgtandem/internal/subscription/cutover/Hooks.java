package org.pgtandem.internal.subscription.cutover;

import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs the user's --before-fence, --on-ready and --on-abort commands.
 *
 * <p>The {@link CutoverPreparation}'s thread calls {@link #beforeFence}, which runs the hook on a separate thread, so
 * that a hook that hangs cannot block the rollback. The command's thread calls the other methods. After
 * {@link #stopBeforeFence}, --before-fence can no longer start, and {@link #onAbort} waits a few seconds for it to end.
 * Otherwise a connection pooler could be paused after it was resumed, and would stay paused.
 *
 * <p>If the process is killed, the claim in the target's fence records that a hook is due. The claim is raised before
 * --before-fence starts, and an aborted cutover releases it only after --on-abort has succeeded. The commands
 * themselves are never stored: they may contain passwords, and anyone who could write to our tables could have commands
 * run.
 */
final class Hooks {
    private static final Logger LOG = LoggerFactory.getLogger(Hooks.class);
    private static final int SECONDS_TO_STOP = 5;

    private final CutoverOptions options;
    private final CompletableFuture<Boolean> ended = new CompletableFuture<>();
    private boolean pauseBegun;
    private boolean stopped;
    private @Nullable Thread beforeFence;

    /**
     * Prepares the hooks of one command.
     *
     * @param pauseBegun whether an earlier command got as far as --before-fence
     */
    Hooks(CutoverOptions options, boolean pauseBegun) {
        this.options = options;
        this.pauseBegun = pauseBegun;
    }

    void beforeFence() {
        FutureTask<Boolean> task = new FutureTask<>(() -> run("--before-fence", options.beforeFence()), true);
        Runnable work = () -> {
            task.run();
            ended.complete(true);
        };
        synchronized (this) {
            if (stopped) {
                throw new CancellationException("stopping");
            }
            pauseBegun = true;
            beforeFence = new Thread(work, "pgtandem-before-fence");
            beforeFence.setDaemon(true);
            beforeFence.start();
        }
        Waits.result(task);
    }

    synchronized void stopBeforeFence() {
        stopped = true;
        if (beforeFence != null) {
            beforeFence.interrupt();
        }
    }

    /** Returns whether --before-fence may have started, in which case --on-ready or --on-abort is due. */
    synchronized boolean hasPauseBegun() {
        return pauseBegun;
    }

    void onReady() {
        runWithInterruptCleared(() -> run("--on-ready", options.onReady()));
    }

    /** Runs --on-abort, unless the cutover never got as far as --before-fence. */
    void onAbort() {
        if (hasPauseBegun()) {
            awaitBeforeFence();
            runWithInterruptCleared(() -> run("--on-abort", options.onAbort()));
        }
    }

    private void awaitBeforeFence() {
        if (!beforeFenceEnded()
                .completeOnTimeout(false, SECONDS_TO_STOP, TimeUnit.SECONDS)
                .join()) {
            LOG.warn("--before-fence was interrupted and is still running; running --on-abort beside it");
        }
    }

    private synchronized CompletableFuture<Boolean> beforeFenceEnded() {
        return beforeFence == null ? CompletableFuture.completedFuture(true) : ended;
    }

    /**
     * Runs the work with the thread's interrupt flag cleared, and restores the flag afterwards. The interruption that
     * stopped the cutover must not also stop the hook that ends the pause.
     */
    private static void runWithInterruptCleared(Runnable work) {
        boolean interrupted = Thread.interrupted();
        try {
            work.run();
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private static void run(String name, Optional<Runnable> hook) {
        try {
            hook.ifPresent(Runnable::run);
        } catch (RuntimeException failure) {
            String detail = failure instanceof PgtandemException ours
                    ? ours.problem().detail().orElse(ours.problem().message())
                    : Objects.toString(failure);
            throw new PgtandemException(
                    PgtandemException.Kind.FAILED, Problem.of("could not run " + name, detail, null), failure);
        }
    }
}
