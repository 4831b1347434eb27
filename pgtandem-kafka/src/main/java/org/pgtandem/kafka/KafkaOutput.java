package org.pgtandem.kafka;

import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.output.OutputPlugin;

/** Sends a format's output to Kafka, exactly once. docs/guides/kafka.md describes the records and the settings. */
public final class KafkaOutput {
    private static final String SERVER = "(?:[\\w.-]+|\\[[0-9A-Fa-f:.]+]):\\d{1,5}";
    private static final Pattern ADDRESS = Pattern.compile("(?i)kafka://(" + SERVER + "(?:," + SERVER + ")*)/(.+)");

    private KafkaOutput() {}

    /**
     * Returns the plugin to pass to {@link org.pgtandem.ChangeStream#start}. It connects to Kafka when the stream
     * starts.
     *
     * @param address {@code kafka://HOST:PORT[,...]/TOPIC}; the topic may contain {@code {schema}} and {@code {table}}
     * @param settings settings of Kafka's producer. Those with the prefix {@code topic.} configure the topics that are
     *     created
     * @throws PgtandemException if the address is not valid, or a setting would break exactly-once delivery or ordering
     */
    public static OutputPlugin to(String address, Map<String, String> settings, OutputPlugin format) {
        Matcher parts = ADDRESS.matcher(address);
        if (!parts.matches()) {
            throw PgtandemException.refused(
                    "invalid address for Kafka",
                    null,
                    "Write it as in kafka://one:9092,two:9092/topic. Credentials belong in the Kafka settings.");
        }
        TopicNames topics = new TopicNames(parts.group(2));
        return new RecordWriter(
                format, topics, new ProducerTransport(new ClientSettings(parts.group(1), settings), topics));
    }
}
