package org.pgtandem.generator;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.pgtandem.generator.Tally.Heading;

/** What {@code bin/soak} runs. */
public final class Soak {
    static final int SCENARIOS = 12;

    private static final List<String> VERSIONS = List.of("13", "14", "15", "16", "17", "18");
    private static final Duration SHRINK_TIME = Duration.ofSeconds(Long.getLong("soak.shrink", 180));
    private static final int MOST_SEEDS_FOR_A_PLANT = 30;
    private static final Path FOLDER = Path.of("target", "soak");
    private static final String USAGE =
            "usage: bin/soak [DURATION, such as 90s, 10m or 1h] [SEED] | --replay FILE | --shrink FILE | --planted [NAME]";

    private final ScriptServers servers = ScriptServers.dedicated();
    private final Tally tally = new Tally();

    private Soak() {}

    public static void main(String[] arguments) throws IOException {
        PrintStream errors = System.err;
        Files.createDirectories(FOLDER);
        int code;
        try {
            code = new Soak().run(List.of(arguments)) ? 0 : 1;
        } catch (IllegalArgumentException | NoSuchFileException wrong) {
            errors.println(wrong + "\n" + USAGE);
            code = 2;
        } catch (RuntimeException | Error failure) {
            failure.printStackTrace(errors);
            code = 3;
        }
        System.exit(code);
    }

    private boolean run(List<String> arguments) throws IOException {
        String first = arguments.isEmpty() ? "10m" : arguments.get(0);
        if (arguments.size() > 2) {
            throw new IllegalArgumentException("too many arguments");
        }
        if (first.equals("--planted")) {
            return findPlanted(
                    arguments.size() == 2 ? List.of(Plant.valueOf(arguments.get(1))) : List.of(Plant.values()));
        }
        if (arguments.size() == 2 && (first.equals("--replay") || first.equals("--shrink"))) {
            play(
                    servers,
                    "replay",
                    Script.parse(Files.readString(Path.of(arguments.get(1)))),
                    first.equals("--shrink") ? SHRINK_TIME : Duration.ZERO);
        } else {
            search(
                    duration(first),
                    arguments.size() == 2 ? Long.parseLong(arguments.get(1)) : System.currentTimeMillis());
        }
        System.out.println(tally);
        return tally.total(Heading.DIVERGENCES) == 0;
    }

    private void search(Duration duration, long firstSeed) throws IOException {
        long deadline = System.nanoTime() + duration.toNanos();
        long seed = firstSeed;
        do {
            play(servers, "seed-" + seed, ScriptGenerator.write(seed, VERSIONS, SCENARIOS), SHRINK_TIME);
            seed++;
        } while (deadline - System.nanoTime() > 0);
    }

    /** Searches for a script that detects each planted fault. It counts only if the unchanged library passes it. */
    private boolean findPlanted(List<Plant> plants) throws IOException {
        List<String> verdicts = new ArrayList<>();
        boolean allFound = true;
        for (Plant plant : plants) {
            ScriptServers faulty = servers.patchedBy(plant.compileInto(Files.createTempDirectory(FOLDER, "planted")));
            long seed = 1;
            while (seed <= MOST_SEEDS_FOR_A_PLANT
                    && play(faulty, plant + "-" + seed, withoutVerify(seed), SHRINK_TIME.dividedBy(2))) {
                seed++;
            }
            boolean found = seed <= MOST_SEEDS_FOR_A_PLANT
                    && play(servers, "unchanged-" + seed, withoutVerify(seed), Duration.ZERO);
            verdicts.add(plant + (found ? ": found by seed " + seed : ": NOT FOUND"));
            allFound &= found;
        }
        verdicts.forEach(System.out::println);
        return allFound;
    }

    /** Leaves out the library's verify, since the generator's own checks must find a planted fault. */
    private static Script withoutVerify(long seed) {
        Script script = ScriptGenerator.write(seed, VERSIONS, SCENARIOS);
        return script.with(script.steps().stream()
                .filter(step -> step.verb() != Step.Verb.VERIFY && step.verb() != Step.Verb.REPAIR)
                .toList());
    }

    /** Returns whether all guarantees held. */
    private boolean play(ScriptServers servers, String name, Script script, Duration shrinking) throws IOException {
        long began = System.nanoTime();
        Path log = FOLDER.resolve(name + ".log");
        Optional<ScriptServers.Failure> failure = logged(log, () -> servers.play(script, tally));
        System.out.printf(
                "%s, %s to %s, %d steps, %.1f s: %s%n",
                name,
                script.sourceVersion(),
                script.targetVersion(),
                script.steps().size(),
                (System.nanoTime() - began) / 1e9,
                failure.map(found -> found.divergence().getMessage()).orElse("equal"));
        if (failure.isEmpty()) {
            Files.delete(log);
            return true;
        }
        tally.count(Heading.DIVERGENCES, failure.get().divergence().kind.name());
        Path file = Files.writeString(
                FOLDER.resolve(name + ".script"), failure.get().toString());
        if (!shrinking.isZero()) {
            ScriptServers.Failure shrunk = logged(
                    FOLDER.resolve("shrinking.log"),
                    () -> Shrinker.shrink(failure.get(), fewer -> servers.play(fewer, new Tally()), shrinking));
            file = Files.writeString(FOLDER.resolve(name + ".short.script"), shrunk.toString());
            System.out.print(shrunk);
        }
        System.out.println("# The log is " + log + ". Play it again: bin/soak --replay " + file.toAbsolutePath());
        return false;
    }

    /** The steps and the run's own log go to one file, in order. */
    private static <T> T logged(Path log, Supplier<T> work) throws IOException {
        PrintStream errors = System.err;
        try (PrintStream file = new PrintStream(Files.newOutputStream(log), true, UTF_8)) {
            System.setErr(file);
            return work.get();
        } finally {
            System.setErr(errors);
        }
    }

    private static Duration duration(String text) {
        if (!text.matches("\\d{1,6}[smh]")) {
            throw new IllegalArgumentException(text + " is not a duration");
        }
        return Duration.parse("PT" + text);
    }
}
