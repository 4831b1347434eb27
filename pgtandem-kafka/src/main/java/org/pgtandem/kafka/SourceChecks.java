package org.pgtandem.kafka;

import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.common.config.ConfigException;
import org.pgtandem.model.PgtandemException;

/** Validates a source connector's configuration without connecting. */
final class SourceChecks {
    static final String EXACTLY_ONCE = "Set transaction.boundary=connector and exactly.once.support=required on the"
            + " connector, and exactly.once.source.support=enabled on every worker of a distributed cluster.";
    private static final String BYTES = "org.apache.kafka.connect.converters.ByteArrayConverter";

    private SourceChecks() {}

    static List<String> databases(Map<String, String> connector) {
        String list = Objects.toString(connector.get(SourceSettings.DATABASES), "");
        return Arrays.stream(list.split(",", -1)).map(String::strip).toList();
    }

    /** Returns the error messages, by the name of the setting to correct. */
    static Map<String, String> problems(Map<String, String> connector) {
        Map<String, String> problems = new LinkedHashMap<>();
        if (!settingMatches(connector, "transaction.boundary", "connector")) {
            problems.put("transaction.boundary", "The slot may move only when Kafka has committed. " + EXACTLY_ONCE);
        }
        for (String converter : List.of("key.converter", "value.converter")) {
            if (!settingMatches(connector, converter, ".*ByteArray(Converter)?")) {
                problems.put(
                        converter, "The format already serializes the records. Set " + converter + "=" + BYTES + ".");
            }
        }
        if (settingMatches(connector, "errors.tolerance", "all")) {
            problems.put("errors.tolerance", "A record that fails would leave a gap. Set errors.tolerance=none.");
        }
        int count = databases(connector).size();
        String tasks = Objects.toString(connector.get("tasks.max"), "1").strip();
        if (tasks.matches("\\d{1,9}") && Integer.parseInt(tasks) < count) {
            problems.put("tasks.max", "Each database needs a task of its own. Set tasks.max to " + count + " or more.");
        }
        databasesProblem(connector).ifPresent(problem -> problems.put(SourceSettings.DATABASES, problem));
        return problems;
    }

    private static Optional<String> databasesProblem(Map<String, String> connector) {
        List<String> databases = databases(connector);
        if (!databases.stream().allMatch(name -> name.matches("[\\w-]+"))
                || Set.copyOf(databases).size() < databases.size()) {
            return Optional.of("Set databases to different names of ASCII letters, digits, _ and -, with commas.");
        }
        if (databases.size() > 1 && connector.containsKey(SourceSettings.SOURCE)) {
            return Optional.of("Give each database its own database.NAME.source, and leave out source.");
        }
        Set<String> known = Set.copyOf(databases);
        for (String key : connector.keySet()) {
            if (key.startsWith("database.") && !known.contains(key.split("\\.", -1)[1])) {
                return Optional.of("Setting " + key + " is for none of the databases.");
            }
        }
        Map<List<String>, String> readers = new HashMap<>();
        for (String database : databases) {
            try {
                SourceSettings settings = new SourceSettings(connector, database);
                settings.requireValid();
                String other = readers.put(settings.identity(), database);
                if (other != null) {
                    return Optional.of("Databases " + other + " and " + database + " have the same source and stream.");
                }
            } catch (ConfigException | PgtandemException invalid) {
                return Optional.of("Database " + database + ": " + invalid.getMessage());
            }
        }
        return Optional.empty();
    }

    private static boolean settingMatches(Map<String, String> connector, String name, String pattern) {
        return Objects.toString(connector.get(name), "").strip().matches("(?i)" + pattern);
    }
}
