package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;

/** What the command line adds to {@code stream --to kafka://}. The Kafka module's tests have the broker. */
class KafkaCommandTest {
    private static Server server;

    @TempDir
    Path folder;

    @BeforeAll
    static void startServer() throws SQLException {
        server = Server.start(Postgres.closestTo("18"), Map.of());
        Queries.run(server, "postgres", "CREATE DATABASE source");
        Queries.run(server, "source", "CREATE TABLE t AS SELECT 1 AS n");
    }

    @AfterAll
    static void removeServer() {
        server.close();
    }

    @Test
    void aSilentBrokerIsAClearErrorAndSecretsStayOutOfIt() throws Exception {
        String login =
                "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username=\"u\" ";
        String sasl = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\ndefault.api.timeout.ms=999999\n" + login;
        // The last line is the rest of a password that an editor has wrapped, which Kafka takes for a setting's name.
        String good = sasl + "password=\"open sesame\";\nsesame";
        Files.writeString(folder.resolve("good"), good);
        Files.writeString(folder.resolve("wide"), good, StandardCharsets.UTF_16);
        Files.writeString(folder.resolve("marked"), "\uFEFFacks=1\r\n");
        Files.writeString(folder.resolve("broken"), sasl + "password=open sesame;");
        try (ServerSocket silent = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            String address = "127.0.0.1:" + silent.getLocalPort();
            String stream = "stream -v --format jsonl --to kafka://" + address + "/t --kafka-config ";

            assertThat(start(stream + "good --kafka-option default.api.timeout.ms=300")
                            .exits(2)
                            .stderr())
                    .contains("could not start writing to Kafka at " + address, "the brokers are up")
                    .contains("[AdminClient clientId=")
                    .doesNotContain("sesame");
            assertThat(start(stream.replace("-v ", "") + "good --kafka-option default.api.timeout.ms=300")
                            .exits(2)
                            .stderr())
                    .doesNotContain("[AdminClient clientId=");
            assertThat(start(stream + "wide").exits(2).stderr())
                    .contains("\"wide\"", "UTF-16", "Save it as")
                    .doesNotContain("sesame");
            assertThat(start(stream + "marked").exits(2).stderr()).contains("Kafka setting acks cannot");
            assertThat(start(stream + "broken").exits(2).stderr())
                    .contains("sasl.jaas.config is not valid")
                    .doesNotContain("sesame");
            assertThat(start(stream + "good --temporary").exits(2).stderr()).contains("cannot write to Kafka");
        }
    }

    @Test
    void aRunAndAStreamElsewhereLoadNoKafkaClass() throws Exception {
        Queries.run(server, "postgres", "CREATE DATABASE target");
        String pgBin = Postgres.closestTo("18").bin().toString();
        Map<String, String> environment = Map.of(
                "PGTANDEM_SOURCE",
                server.uri("source"),
                "PGTANDEM_TARGET",
                server.uri("target"),
                "PGTANDEM_PG_BIN",
                pgBin,
                "JAVA_TOOL_OPTIONS",
                "-Xlog:class+load:file=classes:none");
        for (String command : List.of("run --once", "stream --once --format jsonl --name other")) {
            new CliProcess(folder, environment, command.split(" ")).exits(0);
            assertThat(Files.readAllLines(folder.resolve("classes")))
                    .anyMatch(line -> line.startsWith("org.pgtandem.internal.source.decode."))
                    .noneMatch(line -> line.startsWith("org.apache.kafka.") || line.startsWith("org.pgtandem.kafka."));
        }
    }

    private CliProcess start(String command) throws IOException {
        return new CliProcess(folder, Map.of("PGTANDEM_SOURCE", server.uri("source")), command.split(" "));
    }
}
