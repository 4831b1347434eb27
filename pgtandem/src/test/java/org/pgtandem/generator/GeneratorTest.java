package org.pgtandem.generator;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.EdgeCasesMode;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.ShrinkingMode;

/** A few of the scripts of which {@code bin/soak} plays many. */
class GeneratorTest {
    private static final int SCENARIOS = 7;

    /** jqwik would shrink the seed, which gives other scripts and no shorter ones. */
    @Property(tries = 2, seed = "8", shrinking = ShrinkingMode.OFF, edgeCases = EdgeCasesMode.NONE)
    void noScriptBreaksAGuarantee(@ForAll("scripts") Script script) {
        ScriptServers servers = ScriptServers.shared();
        Tally tally = new Tally();
        assertThat(servers.play(script, tally)
                        .map(failure -> Shrinker.shrink(
                                failure, fewer -> servers.play(fewer, new Tally()), Duration.ofMinutes(2))))
                .as("a failure; save it in a file for bin/soak --replay")
                .isEmpty();
        assertThat(tally.total(Tally.Heading.SAMPLES)).as("samples").isPositive();
    }

    @Property(tries = 100, seed = "8")
    void aScriptCanBeReadBack(@ForAll("scripts") Script script) {
        assertThat(Script.parse("# a comment\n" + script)).isEqualTo(script);
    }

    @Property(tries = 20, seed = "8")
    void shrinkingKeepsJustTheStepsThatMatter(@ForAll("scripts") Script script) {
        List<Step> causes = List.of(Step.parse("resync cause"), Step.parse("remove cause"));
        List<Step> steps = new ArrayList<>(script.steps());
        steps.add(steps.size() / 3, causes.get(0));
        steps.add(steps.size() - 1, causes.get(1));
        Function<Script, Optional<ScriptServers.Failure>> play = played -> Optional.of(new ScriptServers.Failure(
                played,
                new Divergence(played.steps().containsAll(causes) ? Divergence.Kind.ROWS : Divergence.Kind.STUCK, "")));
        assertThat(Shrinker.shrink(play.apply(script.with(steps)).orElseThrow(), play, Duration.ofDays(1))
                        .script()
                        .steps())
                .isEqualTo(causes);
    }

    @Provide
    Arbitrary<Script> scripts() {
        return Arbitraries.randomValue(
                random -> ScriptGenerator.write(random.nextLong(), List.of("13", "18"), SCENARIOS));
    }
}
