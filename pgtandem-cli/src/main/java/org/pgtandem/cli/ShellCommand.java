package org.pgtandem.cli;

import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.ToIntFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.cli.terminal.ChildErrors;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * A hook that the user gave as a shell command. It runs unchanged, with its output redirected to stderr so that stdout
 * holds only results.
 */
record ShellCommand(String text) {
    private static final int SECONDS_TO_STOP = 2;

    /** The exit codes of a process that was ended by SIGINT or SIGTERM. */
    private static final Set<Integer> SIGNALLED = Set.of(130, 143);

    /** Runs the command. If the calling thread is interrupted, this ends the command and all its descendants. */
    void runInterruptibly() {
        requireSuccess(run(process -> {
            try {
                return process.waitFor();
            } catch (InterruptedException interruption) {
                terminate(process);
                Thread.currentThread().interrupt();
                throw new CancellationException("stopping");
            }
        }));
    }

    /**
     * Runs the command, ignoring interrupts. Ctrl-C and service managers also signal child processes, so a command that
     * a signal has ended is run once more.
     */
    void runUninterruptibly() {
        ToIntFunction<Process> exit = process -> process.onExit().join().exitValue();
        int exitCode = run(exit);
        requireSuccess(SIGNALLED.contains(exitCode) ? run(exit) : exitCode);
    }

    private int run(ToIntFunction<Process> awaitExit) {
        try (ChildErrors errors = new ChildErrors()) {
            return awaitExit.applyAsInt(
                    errors.start(new ProcessBuilder("sh", "-c", "exec sh -c \"$0\" >&2", text).inheritIO()));
        } catch (IOException notStarted) {
            throw failure("The shell could not be started: " + notStarted.getMessage() + ".", notStarted);
        }
    }

    /**
     * Ends a process and its descendants. The shell is signalled first, because it would otherwise start its next
     * command.
     */
    private static void terminate(Process process) {
        List<ProcessHandle> all = withDescendants(process.toHandle()).toList();
        all.forEach(ProcessHandle::destroy);
        CompletableFuture.allOf(all.stream().map(ProcessHandle::onExit).toArray(CompletableFuture[]::new))
                .thenApply(unused -> true)
                .completeOnTimeout(false, SECONDS_TO_STOP, TimeUnit.SECONDS)
                .join();
        all.stream()
                .filter(ProcessHandle::isAlive)
                .flatMap(ShellCommand::withDescendants)
                .toList()
                .forEach(ProcessHandle::destroyForcibly);
    }

    private static Stream<ProcessHandle> withDescendants(ProcessHandle process) {
        return Stream.concat(Stream.of(process), process.descendants());
    }

    private static void requireSuccess(int exitCode) {
        if (exitCode != 0) {
            throw failure("The command exited with " + exitCode + ".", null);
        }
    }

    private static PgtandemException failure(String detail, @Nullable Throwable cause) {
        return new PgtandemException(
                PgtandemException.Kind.FAILED, Problem.of("the command failed", detail, null), cause);
    }
}
