package org.pgtandem.kafka.sink;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigException;
import org.pgtandem.TopicSink;
import org.pgtandem.kafka.MisnamedMasks;
import org.pgtandem.model.PgtandemException;

/** A sink connector's configuration. */
final class SinkSettings {
    static final String TARGET = "target";
    private static final String SKIP_DDL = "skip.ddl";
    private static final String ISOLATION = "consumer.override.isolation.level";

    private final AbstractConfig values;

    SinkSettings(Map<String, String> given) {
        maskProblem(given).ifPresent(problem -> {
            throw new ConfigException(problem);
        });
        this.values = new AbstractConfig(definition(), given, false);
    }

    static Optional<String> maskProblem(Map<String, String> given) {
        return MisnamedMasks.findFirst(given.keySet())
                .map(
                        key -> "A sink has no setting " + key
                                + ", and would write the values in clear. Give the masks to the source connector or to `stream`.");
    }

    static ConfigDef definition() {
        return new ConfigDef()
                .define(
                        TARGET,
                        ConfigDef.Type.PASSWORD,
                        ConfigDef.NO_DEFAULT_VALUE,
                        ConfigDef.Importance.HIGH,
                        "The target's connection string, in which {topic} stands for the topic's name.")
                .define(
                        ISOLATION,
                        ConfigDef.Type.STRING,
                        ConfigDef.NO_DEFAULT_VALUE,
                        SinkSettings::requireCommitted,
                        ConfigDef.Importance.HIGH,
                        "Must be read_committed.")
                .define(
                        SKIP_DDL,
                        ConfigDef.Type.LIST,
                        "",
                        SinkSettings::requireRecords,
                        ConfigDef.Importance.LOW,
                        "DDL that has been made by hand, each as TOPIC:NUMBER from the error that it caused.");
    }

    /**
     * Creates the sink for a topic. The topic's name is put into the connection string as it is, because Kafka allows
     * no character in it that needs quoting.
     */
    TopicSink sink(String topic, TopicSink.Reader reader) {
        String target = values.getPassword(TARGET).value().replace("{topic}", topic);
        try {
            return TopicSink.to(target, topic, reader, skippedDdl(topic));
        } catch (PgtandemException refusal) {
            throw new ConfigException(refusal.getMessage());
        }
    }

    private Set<Long> skippedDdl(String topic) {
        return values.getList(SKIP_DDL).stream()
                .filter(record -> record.startsWith(topic + ":"))
                .map(record -> Long.valueOf(record.substring(topic.length() + 1)))
                .collect(Collectors.toSet());
    }

    private static void requireCommitted(String name, Object value) {
        if (!"read_committed".equals(value)) {
            throw new ConfigException("Set " + name + " to read_committed, or aborted records would be applied too.");
        }
    }

    private static void requireRecords(String name, Object value) {
        for (Object record : value instanceof List<?> records ? records : List.of()) {
            if (!record.toString().matches("[^:]+:\\d{1,18}")) {
                throw new ConfigException(name, record, "Write each as TOPIC:NUMBER.");
            }
        }
    }
}
