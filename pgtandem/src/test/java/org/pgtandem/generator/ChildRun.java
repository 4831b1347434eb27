package org.pgtandem.generator;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.junit.jupiter.params.provider.Arguments;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.subscription.SubscriptionRunner;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.testing.Jvm;

/**
 * A run in a JVM of its own, which ends by {@code kill -9}.
 *
 * <p>At each fault point the child prints a number and the point, and that thread waits until the parent has sent the number
 * back. The child ends when its input does, so it cannot outlive the parent.
 */
final class ChildRun implements Run {
    private final Process process;
    private final PrintStream answers;

    /** @param patches folders of classes that replace the library's */
    ChildRun(Arguments arguments, Breakpoint breakpoint, List<Path> patches) {
        List<String> command = new ArrayList<>(Jvm.command(ChildRun.class, arguments.words()));
        int classPath = command.indexOf("-cp") + 1;
        patches.forEach(patch -> command.set(classPath, patch + File.pathSeparator + command.get(classPath)));
        command.addAll(1, List.of("-Xmx256m", "-XX:+UseSerialGC"));
        try {
            process = new ProcessBuilder(command).start();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        answers = new PrintStream(process.getOutputStream(), true, UTF_8);
        readLines(process.getErrorStream(), line -> System.err.println(line), () -> {});
        readLines(
                process.getInputStream(),
                line -> {
                    String[] words = line.split(" ", 2);
                    var unused =
                            breakpoint.arriveAt(FaultPoint.valueOf(words[1])).thenRun(() -> answers.println(words[0]));
                },
                () -> {});
    }

    public static void main(String[] words) throws InterruptedException {
        Map<String, CompletableFuture<Boolean>> waiting = new ConcurrentHashMap<>();
        AtomicLong numbers = new AtomicLong();
        readLines(
                System.in,
                number -> waiting.remove(number).complete(true),
                () -> Runtime.getRuntime().halt(1));
        try (SubscriptionRunner runner = Arguments.of(words).runner(point -> {
            String number = String.valueOf(numbers.incrementAndGet());
            CompletableFuture<Boolean> released = new CompletableFuture<>();
            waiting.put(number, released);
            System.out.println(number + " " + point);
            Waits.result(released);
        })) {
            runner.start();
            runner.join();
        }
    }

    @Override
    public Optional<String> endReason() {
        return process.isAlive() ? Optional.empty() : Optional.of("exit code " + process.exitValue());
    }

    @Override
    public void kill() {
        process.destroyForcibly().onExit().join();
    }

    private static void readLines(InputStream stream, Consumer<String> onLine, Runnable onEnd) {
        Thread thread = new Thread(() -> {
            try (BufferedReader lines = new BufferedReader(new InputStreamReader(stream, UTF_8))) {
                lines.lines().forEach(onLine);
            } catch (IOException | UncheckedIOException killed) {
                // Killing a process closes its streams.
            } finally {
                onEnd.run();
            }
        });
        thread.setDaemon(true);
        thread.start();
    }
}
