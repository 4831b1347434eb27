package org.pgtandem.kafka.testing;

import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A real single-node KRaft broker in a child JVM, which all of a JVM's tests share. It creates no topic by itself. */
public final class Broker {
    private static final AtomicInteger TOPICS = new AtomicInteger();
    private static Broker shared;

    private final int port;
    private final String settings;
    private ChildJvm process;

    private Broker() {
        List<Integer> ports = ChildJvm.freePorts();
        port = ports.get(0);
        settings = ScratchFiles.properties(settings(ports.get(1))).toString();
        start();
    }

    public static synchronized Broker shared() {
        if (shared == null) {
            shared = new Broker();
        }
        return shared;
    }

    /** A name that no other test has. */
    public static String newTopicName() {
        return "topic" + TOPICS.incrementAndGet();
    }

    public static String header(ConsumerRecord<byte[], byte[]> record, String name) {
        return text(record.headers().lastHeader(name).value());
    }

    public static String text(byte[] bytes) {
        return bytes == null ? null : new String(bytes, StandardCharsets.UTF_8);
    }

    /** As {@code bootstrap.servers} takes it. */
    public String address() {
        return "127.0.0.1:" + port;
    }

    public Admin admin() {
        return Admin.create(Map.of("bootstrap.servers", address()));
    }

    public void createTopic(String name, int partitions, Map<String, String> configuration) {
        try (Admin admin = admin()) {
            admin.createTopics(List.of(new NewTopic(name, partitions, (short) 1).configs(configuration)))
                    .all()
                    .toCompletionStage()
                    .toCompletableFuture()
                    .join();
        }
    }

    /** The committed records up to the first open transaction, in order within each partition; none if it is missing. */
    public List<ConsumerRecord<byte[], byte[]>> read(String topic) {
        List<ConsumerRecord<byte[], byte[]>> records = new ArrayList<>();
        read(topic, records::add);
        return records;
    }

    public void read(String topic, Consumer<ConsumerRecord<byte[], byte[]>> each) {
        try (KafkaConsumer<byte[], byte[]> consumer = new KafkaConsumer<>(
                Map.of("bootstrap.servers", address(), "isolation.level", "read_committed", "fetch.max.wait.ms", 10),
                new ByteArrayDeserializer(),
                new ByteArrayDeserializer())) {
            List<TopicPartition> partitions = consumer.partitionsFor(topic).stream()
                    .map(partition -> new TopicPartition(topic, partition.partition()))
                    .toList();
            if (partitions.isEmpty()) {
                return;
            }
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
                consumer.poll(Duration.ofMillis(20)).forEach(each);
            }
        }
    }

    /** {@code kill -9}. The test must {@link #start} it again, whatever happens. */
    public void kill() {
        process.close();
    }

    /** With the port and the data that it had before. */
    public void start() {
        process = new ChildJvm(
                System.getProperty("java.class.path"),
                List.of("-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"),
                Main.class.getName(),
                settings);
        await().atMost(Duration.ofMinutes(2))
                .pollInterval(Duration.ofMillis(50))
                .until(this::isListening);
        try (Admin admin = admin()) {
            await().atMost(Duration.ofMinutes(2))
                    .pollInterval(Duration.ofMillis(50))
                    .until(() -> !admin.describeCluster().nodes().get().isEmpty());
        }
    }

    private boolean isListening() {
        process.requireAlive();
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
            return socket.isConnected();
        } catch (IOException refused) {
            return false;
        }
    }

    private Map<String, String> settings(int controllerPort) {
        Map<String, String> all = new HashMap<>();
        all.put("process.roles", "broker,controller");
        all.put("node.id", "1");
        all.put("listeners", "PLAINTEXT://" + address() + ",CONTROLLER://127.0.0.1:" + controllerPort);
        all.put("controller.listener.names", "CONTROLLER");
        all.put("controller.quorum.voters", "1@127.0.0.1:" + controllerPort);
        all.put("log.dirs", ScratchFiles.folder("broker").toString());
        all.put("auto.create.topics.enable", "false");
        all.put("offsets.topic.replication.factor", "1");
        all.put("offsets.topic.num.partitions", "1");
        all.put("transaction.state.log.replication.factor", "1");
        all.put("transaction.state.log.min.isr", "1");
        all.put("transaction.state.log.num.partitions", "1");
        all.put("transaction.abort.timed.out.transaction.cleanup.interval.ms", "500");
        all.put("group.initial.rebalance.delay.ms", "0");
        all.put("group.min.session.timeout.ms", "500");
        all.put("broker.heartbeat.interval.ms", "200");
        all.put("broker.session.timeout.ms", "5000");
        all.put("log.cleaner.enable", "false");
        all.put("log.index.size.max.bytes", "1048576");
        return all;
    }

    /** Formats the storage and serves, in one JVM. By reflection, since the compiler's checks trip over Scala's classes. */
    public static final class Main {
        private Main() {}

        public static void main(String[] arguments) throws ReflectiveOperationException {
            String cluster = new Uuid(1, 2).toString();
            String[] format = {"format", "--ignore-formatted", "--cluster-id=" + cluster, "--config", arguments[0]};
            Class.forName("kafka.tools.StorageTool")
                    .getMethod("execute", String[].class, PrintStream.class)
                    .invoke(null, format, System.out);
            Class.forName("kafka.Kafka").getMethod("main", String[].class).invoke(null, (Object) arguments);
        }
    }
}
