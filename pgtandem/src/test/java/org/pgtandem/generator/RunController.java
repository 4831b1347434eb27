package org.pgtandem.generator;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Starts and kills a script's run, and fails the script if the run ends without an injected fault to explain it. */
final class RunController {
    private final Map<String, String> settings =
            new HashMap<>(Map.of("jobs", "2", "apply-jobs", "1", "exclude", "", "process", "shared", "triggers", "on"));
    private final String source;
    private final String target;
    private final Path programs;
    private final Breakpoint breakpoint;
    private final List<Path> patches;
    private @Nullable Run run;
    private boolean faultSinceStart;

    RunController(String source, String target, Path programs, Breakpoint breakpoint, List<Path> patches) {
        this.source = source;
        this.target = target;
        this.programs = programs;
        this.breakpoint = breakpoint;
        this.patches = patches;
    }

    void set(String name, String value) {
        if (settings.replace(name, value) == null) {
            throw new IllegalArgumentException("a script cannot set " + name);
        }
    }

    int applyJobs() {
        return Integer.parseInt(settings.get("apply-jobs"));
    }

    void noteFault() {
        faultSinceStart = true;
    }

    boolean isRunning() {
        return run != null && run.endReason().isEmpty();
    }

    /** Starts a run unless one is running. A run may end by itself only if it lost a connection before the subscription existed. */
    void ensureRunning() {
        if (isRunning()) {
            return;
        }
        if (run != null && !faultSinceStart) {
            throw new Divergence(
                    Divergence.Kind.FAILED, "the run ended: " + run.endReason().orElseThrow());
        }
        Run.Arguments arguments = new Run.Arguments(
                source,
                target,
                programs.toString(),
                Integer.parseInt(settings.get("jobs")),
                applyJobs(),
                settings.get("exclude"));
        run = patches.isEmpty() && !settings.get("process").equals("own")
                ? Run.inThisJvm(arguments, breakpoint)
                : new ChildRun(arguments, breakpoint, patches);
        faultSinceStart = false;
    }

    /** Returns what kind of fault that was, if a run was up. */
    Optional<String> kill() {
        Optional<String> kind = Optional.of(run instanceof ChildRun ? "kill -9" : "abrupt close")
                .filter(unused -> isRunning());
        if (run != null) {
            run.kill();
        }
        run = null;
        return kind;
    }
}
