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
 * Runs the user's --before-fence, --on-ready and --on-abort.
 *
 * <p>The {@link CutoverPreparation}'s thread calls {@link #beforeFence}, which runs the hook on a thread of its own, so that one that
 * hangs holds up nothing else. The command's thread calls the rest. After {@link #stopBeforeFence} that hook cannot
 * start, and {@link #onAbort} waits for its end: a pooler that was paused after its resume would stay paused.
 *
 * <p>What survives a kill is the claim on the target's fence. It is raised before --before-fence starts, and an aborted
 * cutover gives it up only once --on-abort has succeeded. The commands are never stored, since they may hold passwords
 * and whoever could write to our tables could have them run.
 */
final class Hooks {
    private static final Logger LOG = LoggerFactory.getLogger(Hooks.class);
    private static final int SECONDS_TO_STOP = 5;

    private final CutoverOptions options;
    private final CompletableFuture<Boolean> ended = new CompletableFuture<>();
    private boolean pauseBegun;
    private boolean stopped;
    private @Nullable Thread beforeFence;

    /** @param pauseBegun whether an earlier command has got as far as --before-fence */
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

    /** Whether --on-ready or --on-abort is due. */
    synchronized boolean hasPauseBegun() {
        return pauseBegun;
    }

    void onReady() {
        uninterrupted(() -> run("--on-ready", options.onReady()));
    }

    /** Does nothing if the cutover has not got as far as --before-fence. */
    void onAbort() {
        if (hasPauseBegun()) {
            awaitBeforeFence();
            uninterrupted(() -> run("--on-abort", options.onAbort()));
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

    /** The interruption that has stopped the cutover is not meant for the hook that ends the pause. */
    private static void uninterrupted(Runnable work) {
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
