package org.pgtandem.kafka;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.Config;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigValue;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.source.ConnectorTransactionBoundaries;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;

/** Streams PostgreSQL databases to Kafka exactly once, with a task for each. docs/guides/kafka.md has its settings. */
public final class PgtandemSourceConnector extends SourceConnector {
    private Map<String, String> settings = Map.of();

    @Override
    public String version() {
        return Release.version();
    }

    @Override
    public ConfigDef config() {
        return SourceSettings.definition();
    }

    @Override
    public Config validate(Map<String, String> given) {
        Map<String, ConfigValue> values = new LinkedHashMap<>(config().validateAll(given));
        SourceChecks.problems(given)
                .forEach((name, problem) ->
                        values.computeIfAbsent(name, ConfigValue::new).addErrorMessage(problem));
        return new Config(new ArrayList<>(values.values()));
    }

    @Override
    public ExactlyOnceSupport exactlyOnceSupport(Map<String, String> given) {
        return ExactlyOnceSupport.SUPPORTED;
    }

    @Override
    public ConnectorTransactionBoundaries canDefineTransactionBoundaries(Map<String, String> given) {
        return ConnectorTransactionBoundaries.SUPPORTED;
    }

    @Override
    public void start(Map<String, String> given) {
        Collection<String> problems = SourceChecks.problems(given).values();
        if (!problems.isEmpty()) {
            throw new ConnectException(String.join("\n", problems));
        }
        settings = new HashMap<>(given);
    }

    @Override
    public Class<? extends Task> taskClass() {
        return PgtandemSourceTask.class;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int maxTasks) {
        return SourceChecks.databases(settings).stream().map(this::taskConfig).toList();
    }

    @Override
    public void stop() {}

    /**
     * Returns the configuration of one database's task. The settings keep their names, because only then does Connect
     * replace each secret with its config provider reference before it stores them.
     */
    private Map<String, String> taskConfig(String database) {
        Map<String, String> task = new HashMap<>(settings);
        String own = SourceSettings.prefix(database);
        task.keySet().removeIf(key -> key.startsWith("database.") && !key.startsWith(own));
        task.put(PgtandemSourceTask.DATABASE, database);
        return task;
    }
}
