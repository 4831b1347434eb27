package org.pgtandem.cli.monitor;

import static java.net.HttpURLConnection.HTTP_BAD_REQUEST;
import static java.net.HttpURLConnection.HTTP_NOT_FOUND;
import static java.net.HttpURLConnection.HTTP_OK;
import static java.net.HttpURLConnection.HTTP_UNAVAILABLE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import org.pgtandem.cli.json.StatusJson;

/** Maps each URL path to its response. No request queries a database. */
record Routes(Sampler sampler, Metrics metrics, View view) {
    Answer answer(URI request) {
        String path = String.valueOf(request.getPath());
        return switch (path) {
            case "/" -> file("/index.html", "text/html");
            case "/page.css" -> file(path, "text/css");
            case "/page.js", "/chart.js", "/text.js" -> file(path, "text/javascript");
            case "/icon.svg" -> file(path, "image/svg+xml");
            case "/view" -> viewFor(request);
            case "/metrics" -> new Answer(HTTP_OK, "text/plain; version=0.0.4", metrics.scrape());
            case "/health" -> Answer.text(HTTP_OK, "alive");
            case "/ready" -> readiness();
            case "/status" -> status();
            default -> Answer.text(HTTP_NOT_FOUND, "There are /, /metrics, /health, /ready and /status.");
        };
    }

    private Answer viewFor(URI request) {
        return Query.parse(request.getRawQuery())
                .map(query -> Answer.json(HTTP_OK, view.of(query)))
                .orElseGet(() -> Answer.text(HTTP_BAD_REQUEST, "The query is not one that the page makes."));
    }

    private Answer readiness() {
        return sampler.reading()
                .obstacle()
                .map(obstacle -> Answer.text(HTTP_UNAVAILABLE, "not ready: " + obstacle))
                .orElseGet(() -> Answer.text(HTTP_OK, "ready"));
    }

    private Answer status() {
        Reading reading = sampler.reading();
        return reading.status()
                .map(status -> Answer.json(HTTP_OK, StatusJson.of(status)))
                .orElseGet(() -> Answer.json(HTTP_UNAVAILABLE, StatusJson.unavailable(reading.excuse())));
    }

    private static Answer file(String path, String type) {
        try (InputStream content = requireNonNull(Routes.class.getResourceAsStream("page" + path))) {
            return new Answer(HTTP_OK, type, new String(content.readAllBytes(), UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
