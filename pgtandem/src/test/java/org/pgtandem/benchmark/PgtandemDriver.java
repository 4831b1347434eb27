package org.pgtandem.benchmark;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import org.pgtandem.testing.Db;

/** pgtandem, through its launcher. */
final class PgtandemDriver implements ToolDriver {
    private final Db source;
    private final Db target;
    private List<String> flags = List.of();
    private Process run;

    PgtandemDriver(Db source, Db target) {
        this.source = source;
        this.target = target;
    }

    /** For each later {@code run}. */
    void setFlags(String... flags) {
        this.flags = List.of(flags);
    }

    @Override
    public void copy() {
        resume();
        command("wait", "--timeout", "30m");
    }

    @Override
    public void stop() {
        if (run != null) {
            run.destroy();
            run.onExit().join();
            run = null;
            Benchmarks.awaitIdleSlots(source);
        }
    }

    @Override
    public void resume() {
        ProcessBuilder builder = Benchmarks.pgtandem(source, target, "run");
        builder.command().addAll(flags);
        try {
            run = builder.redirectError(ProcessBuilder.Redirect.appendTo(
                            Benchmarks.RESULTS.resolve("pgtandem.log").toFile()))
                    .start();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    @Override
    public void close() {
        stop();
    }

    void command(String... arguments) {
        Benchmarks.run(Benchmarks.pgtandem(source, target, arguments));
    }

    /** The processor time that the running {@code run} has used. */
    Duration processorTime() {
        return run.info().totalCpuDuration().orElseThrow();
    }
}
