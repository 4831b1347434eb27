package org.pgtandem.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import org.pgtandem.cli.terminal.ChildErrors;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Runs the user's shell command that prints a password. Neither the command's text nor its output appears in any
 * message.
 */
record PasswordCommand(String text, Duration timeLimit) implements Supplier<String> {
    private static final int LONGEST_BYTES = 64 << 10;

    PasswordCommand(String text) {
        this(text, Duration.ofMinutes(1));
    }

    @Override
    public String get() {
        try (ChildErrors errors = new ChildErrors()) {
            // Pass the command in an environment variable, which keeps its text out of the process list.
            ProcessBuilder builder = new ProcessBuilder("sh", "-c", "eval \"$PGTANDEM_COMMAND\"");
            builder.environment().put("PGTANDEM_COMMAND", text);
            Process process = errors.start(builder);
            try {
                process.getOutputStream().close();
                return outputOf(process).lines().findFirst().orElse("");
            } finally {
                process.descendants().forEach(ProcessHandle::destroyForcibly);
                process.destroyForcibly();
            }
        } catch (IOException | ExecutionException notRun) {
            throw failure("could not be run");
        } catch (TimeoutException late) {
            throw failure("did not end in " + timeLimit.toSeconds() + " s");
        } catch (InterruptedException stopping) {
            Thread.currentThread().interrupt();
            throw new CancellationException("stopping");
        }
    }

    private String outputOf(Process process) throws InterruptedException, ExecutionException, TimeoutException {
        FutureTask<byte[]> reading = new FutureTask<>(() -> {
            byte[] output = process.getInputStream().readNBytes(LONGEST_BYTES + 1);
            if (output.length <= LONGEST_BYTES) {
                process.waitFor();
            }
            return output;
        });
        Thread reader = new Thread(reading, "pgtandem-password");
        reader.setDaemon(true);
        reader.start();
        byte[] output = reading.get(timeLimit.toMillis(), TimeUnit.MILLISECONDS);
        if (output.length > LONGEST_BYTES) {
            throw failure("printed more than 64 kB");
        }
        if (process.exitValue() != 0) {
            throw failure("exited with " + process.exitValue());
        }
        return new String(output, UTF_8);
    }

    private static PgtandemException failure(String what) {
        return new PgtandemException(
                PgtandemException.Kind.FAILED, Problem.of("the command " + what, null, null), null);
    }
}
