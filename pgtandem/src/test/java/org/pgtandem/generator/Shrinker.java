package org.pgtandem.generator;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Leaves out ever smaller stretches of a script, for as long as it still fails in the same way and time remains. */
final class Shrinker {
    private static final List<Set<Step.Verb>> SLOW = List.of(
            verbsOf(Step.Kind.FAULT),
            verbsOf(Step.Kind.COMMAND),
            Set.of(Step.Verb.HOLD, Step.Verb.REACH, Step.Verb.RELEASE, Step.Verb.SLEEP),
            Set.of(Step.Verb.TELLER));

    private Shrinker() {}

    private static Set<Step.Verb> verbsOf(Step.Kind kind) {
        return Stream.of(Step.Verb.values()).filter(verb -> verb.kind == kind).collect(Collectors.toSet());
    }

    static ScriptServers.Failure shrink(
            ScriptServers.Failure failure, Function<Script, Optional<ScriptServers.Failure>> play, Duration allowed) {
        long deadline = System.nanoTime() + allowed.toNanos();
        ScriptServers.Failure best = failure;
        // Faults, commands and waits take the most time, so each kind of them is tried without first.
        for (Set<Step.Verb> verbs : SLOW) {
            List<Step> fewer = best.script().steps().stream()
                    .filter(step -> !verbs.contains(step.verb()))
                    .toList();
            if (fewer.size() < best.script().steps().size() && deadline - System.nanoTime() > 0) {
                best = tryWith(fewer, best, play);
            }
        }
        for (int size = best.script().steps().size() / 2; size > 0; size /= 2) {
            // From the end, since later steps depend on earlier ones.
            for (int end = best.script().steps().size();
                    end > 0 && deadline - System.nanoTime() > 0;
                    end = Math.min(end - size, best.script().steps().size())) {
                List<Step> fewer = new ArrayList<>(best.script().steps());
                fewer.subList(Math.max(0, end - size), end).clear();
                best = tryWith(fewer, best, play);
            }
        }
        return best;
    }

    private static ScriptServers.Failure tryWith(
            List<Step> fewer, ScriptServers.Failure best, Function<Script, Optional<ScriptServers.Failure>> play) {
        return play.apply(best.script().with(fewer))
                .filter(again -> again.divergence().kind == best.divergence().kind)
                .orElse(best);
    }
}
