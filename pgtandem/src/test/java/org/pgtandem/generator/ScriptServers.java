package org.pgtandem.generator;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.pgtandem.generator.Tally.Heading;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Servers;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The servers on which scripts are played.
 *
 * @param sources gives the server of a version; never one of the targets, so each side can crash alone
 * @param patches folders of classes that replace the library's in the run
 */
record ScriptServers(Function<String, Server> sources, Function<String, Server> targets, List<Path> patches) {
    private static final Logger LOG = LoggerFactory.getLogger(ScriptServers.class);

    /** @param script up to the step at which it failed */
    record Failure(Script script, Divergence divergence) {
        @Override
        public String toString() {
            return divergence
                            .getMessage()
                            .lines()
                            .map(line -> "# " + line + "\n")
                            .collect(Collectors.joining())
                    + script;
        }
    }

    static ScriptServers shared() {
        return new ScriptServers(
                version -> (version.equals("13") ? Servers.OLDEST_SOURCE : Servers.NEWEST_SOURCE).get(),
                version -> (version.equals("13") ? Servers.OLDEST_TARGET : Servers.NEWEST_TARGET).get(),
                List.of());
    }

    /** Each server starts when it is first needed. A target is slow to write its WAL, so a crash loses what was not flushed. */
    static ScriptServers dedicated() {
        Map<String, Server> sources = new HashMap<>();
        Map<String, Server> targets = new HashMap<>();
        return new ScriptServers(
                version -> sources.computeIfAbsent(
                        version, unused -> Servers.start(version, Map.of("max_wal_size", "128MB"))),
                version -> targets.computeIfAbsent(
                        version,
                        unused -> Servers.start(version, Map.of("max_wal_size", "128MB", "wal_writer_delay", "10s"))),
                List.of());
    }

    ScriptServers patchedBy(Path classes) {
        return new ScriptServers(sources, targets, List.of(classes));
    }

    Optional<Failure> play(Script script, Tally tally) {
        tally.count(Heading.SCRIPTS, script.sourceVersion() + " to " + script.targetVersion());
        List<Step> played = new ArrayList<>();
        try (ScriptPlayer player = new ScriptPlayer(
                sources.apply(script.sourceVersion()),
                targets.apply(script.targetVersion()),
                script.hasTriggers(),
                patches,
                tally)) {
            for (Step step : script.steps()) {
                played.add(step);
                player.play(step);
            }
            player.finish();
            return Optional.empty();
        } catch (Divergence divergence) {
            return Optional.of(new Failure(script.with(played), divergence));
        } catch (IllegalArgumentException badScript) {
            throw badScript;
        } catch (RuntimeException | AssertionError failure) {
            LOG.error("the script could not go on", failure);
            return Optional.of(
                    new Failure(script.with(played), new Divergence(Divergence.Kind.FAILED, failure.toString())));
        }
    }
}
