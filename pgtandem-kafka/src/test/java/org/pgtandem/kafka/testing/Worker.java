package org.pgtandem.kafka.testing;

import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionException;

/** A real distributed Connect worker in a child JVM, with exactly-once support. Closing it is {@code kill -9}. */
public final class Worker implements AutoCloseable {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final HttpClient HTTP = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .build();

    public record Answer(int status, JsonNode body) {}

    private final String id = "127.0.0.1:" + ChildJvm.freePorts().get(0);
    private final ChildJvm process;

    /** Returns at once, so that several can start together. Workers of one group are a cluster. */
    public Worker(Broker broker, String group, Map<String, String> moreSettings) {
        Map<String, String> settings = settings(broker, group);
        settings.putAll(moreSettings);
        process = new ChildJvm(
                Installation.CLASS_PATH,
                List.of(
                        "-Xmx256m",
                        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                        "-Dorg.slf4j.simpleLogger.log.org.pgtandem=info"),
                "org.apache.kafka.connect.cli.ConnectDistributed",
                ScratchFiles.properties(settings).toString());
    }

    public Worker awaitReady() {
        await().atMost(Duration.ofMinutes(3))
                .pollInterval(Duration.ofMillis(100))
                .until(() -> {
                    process.requireAlive();
                    return request("GET", "/health", null).status() == 200;
                });
        return this;
    }

    /** As {@code worker_id} in a status. */
    public String id() {
        return id;
    }

    public ProcessHandle handle() {
        return process.handle();
    }

    public String log() {
        return process.log();
    }

    /** Creates or changes a connector, through any rebalance. Fails with Connect's answer if it is refused. */
    public void putConnector(String name, Map<String, String> configuration) {
        Answer answer = await().atMost(Duration.ofMinutes(2))
                .until(
                        () -> request("PUT", "/connectors/" + name + "/config", configuration),
                        each -> each.status() != 0 && each.status() != 409 && each.status() < 500);
        if (answer.status() >= 300) {
            throw new IllegalStateException("Connect refused connector " + name + ": " + answer.body());
        }
    }

    /** Has {@code connector} and {@code tasks}, each with {@code state}, {@code worker_id} and perhaps {@code trace}. */
    public JsonNode status(String connector) {
        return request("GET", "/connectors/" + connector + "/status", null).body();
    }

    /** The status is 0 if the worker cannot be reached. The body, if not null, is sent as JSON. */
    public Answer request(String method, String path, Object body) {
        try {
            HttpRequest request = HttpRequest.newBuilder(URI.create("http://" + id + path))
                    .header("Content-Type", "application/json")
                    .method(
                            method,
                            body == null
                                    ? HttpRequest.BodyPublishers.noBody()
                                    : HttpRequest.BodyPublishers.ofString(JSON.writeValueAsString(body)))
                    .build();
            HttpResponse<String> response = HTTP.sendAsync(request, HttpResponse.BodyHandlers.ofString())
                    .join();
            return new Answer(
                    response.statusCode(),
                    response.body().matches("(?s)[\\[{].*")
                            ? JSON.readTree(response.body())
                            : JSON.getNodeFactory().textNode(response.body()));
        } catch (CompletionException unreachable) {
            return new Answer(0, JSON.missingNode());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    @Override
    public void close() {
        process.close();
    }

    private Map<String, String> settings(Broker broker, String group) {
        Map<String, String> all = new HashMap<>();
        all.put("bootstrap.servers", broker.address());
        all.put("group.id", group);
        all.put("listeners", "http://" + id);
        all.put("plugin.path", Installation.PLUGIN_PATH.toString());
        all.put("plugin.discovery", "service_load");
        all.put("exactly.once.source.support", "enabled");
        all.put("key.converter", "org.apache.kafka.connect.converters.ByteArrayConverter");
        all.put("value.converter", "org.apache.kafka.connect.converters.ByteArrayConverter");
        for (String store : List.of("config", "offset", "status")) {
            all.put(store + ".storage.topic", group + "-" + store);
            all.put(store + ".storage.replication.factor", "1");
        }
        all.put("offset.storage.partitions", "1");
        all.put("status.storage.partitions", "1");
        // A killed worker's tasks move within seconds, and not after five minutes.
        all.put("scheduled.rebalance.max.delay.ms", "0");
        for (String client : List.of("", "consumer.")) {
            all.put(client + "session.timeout.ms", "4000");
            all.put(client + "heartbeat.interval.ms", "300");
        }
        // Its internal topics are read to their ends many times, each behind a fetch that is waiting.
        all.put("fetch.max.wait.ms", "50");
        return all;
    }
}
