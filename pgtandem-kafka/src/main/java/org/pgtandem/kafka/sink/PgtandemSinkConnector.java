package org.pgtandem.kafka.sink;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.Config;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkConnector;
import org.pgtandem.kafka.Release;

/** Applies topics in the jsonl format to PostgreSQL, exactly once. docs/guides/kafka.md has its settings. */
public final class PgtandemSinkConnector extends SinkConnector {
    private Map<String, String> configuration = Map.of();

    @Override
    public String version() {
        return Release.version();
    }

    @Override
    public ConfigDef config() {
        return SinkSettings.definition();
    }

    @Override
    public Config validate(Map<String, String> given) {
        Config config = super.validate(given);
        SinkSettings.maskProblem(given)
                .ifPresent(problem -> config.configValues().stream()
                        .filter(value -> value.name().equals(SinkSettings.TARGET))
                        .forEach(value -> value.addErrorMessage(problem)));
        return config;
    }

    @Override
    public void start(Map<String, String> given) {
        configuration = given;
    }

    @Override
    public Class<? extends Task> taskClass() {
        return PgtandemSinkTask.class;
    }

    /** Gives every task the same configuration, because the consumer group assigns the topics to tasks. */
    @Override
    public List<Map<String, String>> taskConfigs(int maxTasks) {
        return Collections.nCopies(maxTasks, configuration);
    }

    @Override
    public boolean alterOffsets(Map<String, String> given, Map<TopicPartition, Long> offsets) {
        throw new ConnectException(
                "The offsets cannot be altered: the sink resumes from those in pgtandem.sinks on the target, which match the rows applied there.");
    }

    @Override
    public void stop() {}
}
