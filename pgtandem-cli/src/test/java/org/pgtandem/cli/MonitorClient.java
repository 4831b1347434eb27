package org.pgtandem.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.URI;
import java.time.Duration;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** A client of {@code --http}. It writes its own requests, since Java's clients will not send any Host but the true one. */
record MonitorClient(String url) {
    private static final Duration TIMEOUT = Duration.ofMinutes(2);
    private static final Pattern URL = Pattern.compile("http://127\\.0\\.0\\.1:\\d+/");

    record Response(int code, String head, String body) {}

    /** Returns a client for the URL that the command logs. */
    static MonitorClient of(CliProcess child) throws IOException {
        await().atMost(TIMEOUT).untilAsserted(() -> assertThat(child.stderr()).containsPattern(URL));
        return in(child.stderr());
    }

    static MonitorClient in(String output) {
        return new MonitorClient(
                URL.matcher(output).results().findFirst().orElseThrow().group());
    }

    Response get(String path) throws IOException {
        return send("GET", path, URI.create(url).getAuthority());
    }

    Response send(String method, String path, String host) throws IOException {
        try (Socket socket =
                new Socket(InetAddress.getLoopbackAddress(), URI.create(url).getPort())) {
            String request = method + " " + path + " HTTP/1.1\r\nHost: " + host + "\r\nConnection: close\r\n\r\n";
            socket.getOutputStream().write(request.getBytes(UTF_8));
            String[] parts = new String(socket.getInputStream().readAllBytes(), UTF_8).split("\r\n\r\n", 2);
            return new Response(Integer.parseInt(parts[0].split(" ", 3)[1]), parts[0], parts[1]);
        }
    }

    /** Our own samples, by their name and any label but {@code name}. */
    Map<String, Double> metrics() throws IOException {
        return get("/metrics")
                .body()
                .lines()
                .filter(line -> line.startsWith("pgtandem_"))
                .map(line -> line.replaceFirst(",?name=\"(\\\\.|[^\"\\\\])*\",?", "")
                        .replace("{}", "")
                        .split(" ", 2))
                .collect(Collectors.toMap(parts -> parts[0], parts -> Double.valueOf(parts[1])));
    }

    /** Returns the scrape that had it. */
    Map<String, Double> awaitMetric(String name, double value) {
        return await().atMost(TIMEOUT).until(this::metrics, all -> all.getOrDefault(name, -1.0) == value);
    }
}
