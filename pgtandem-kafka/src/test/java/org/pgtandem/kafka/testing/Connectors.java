package org.pgtandem.kafka.testing;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;

/** Connectors' configurations, made from the manual's examples. Each topic has the name of its target database. */
public final class Connectors {
    private Connectors() {}

    public static Map<String, String> source(List<Pair> pairs) {
        Map<String, String> settings = example("PgtandemSourceConnector");
        settings.keySet().removeIf(name -> name.startsWith("database."));
        pairs.forEach(pair -> settings.put("database." + pair.target.name() + ".source", pair.source.uri()));
        settings.put("databases", topics(pairs));
        settings.put("topic", "{database}");
        settings.put("tasks.max", String.valueOf(pairs.size()));
        return settings;
    }

    /** The targets must be on one server. */
    public static Map<String, String> sink(List<Pair> pairs, int tasks) {
        Db first = pairs.get(0).target;
        Map<String, String> settings = example("PgtandemSinkConnector");
        settings.put("topics", topics(pairs));
        settings.put("target", new Db(first.server(), "{topic}", first.user()).uri());
        settings.put("tasks.max", String.valueOf(tasks));
        return settings;
    }

    private static String topics(List<Pair> pairs) {
        return pairs.stream().map(pair -> pair.target.name()).collect(Collectors.joining(","));
    }

    private static Map<String, String> example(String connector) {
        try {
            Path root = Files.exists(Path.of("docs")) ? Path.of(".") : Path.of("..");
            String manual = Files.readString(root.resolve("docs/guides/kafka.md"));
            int start = manual.lastIndexOf('{', manual.indexOf(connector));
            Map<String, String> settings = new HashMap<>();
            new ObjectMapper()
                    .readTree(manual.substring(start, manual.indexOf("```", start)))
                    .forEachEntry((name, value) -> settings.put(name, value.asText()));
            return settings;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
