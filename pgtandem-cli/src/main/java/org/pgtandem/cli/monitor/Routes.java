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
    Response respond(URI request) {
        String path = String.valueOf(request.getPath());
        return switch (path) {
            case "/" -> file("/index.html", "text/html");
            case "/page.css" -> file(path, "text/css");
            case "/page.js", "/chart.js", "/text.js" -> file(path, "text/javascript");
            case "/icon.svg" -> file(path, "image/svg+xml");
            case "/view" -> viewFor(request);
            case "/metrics" -> new Response(HTTP_OK, "text/plain; version=0.0.4", metrics.scrape());
            case "/health" -> Response.text(HTTP_OK, "alive");
            case "/ready" -> readiness();
            case "/status" -> status();
            default -> Response.text(HTTP_NOT_FOUND, "There are /, /metrics, /health, /ready and /status.");
        };
    }

    private Response viewFor(URI request) {
        return Query.parse(request.getRawQuery())
                .map(query -> Response.json(HTTP_OK, view.of(query)))
                .orElseGet(() -> Response.text(HTTP_BAD_REQUEST, "The query is not one that the page makes."));
    }

    private Response readiness() {
        return sampler.reading()
                .whyNotReady()
                .map(reason -> Response.text(HTTP_UNAVAILABLE, "not ready: " + reason))
                .orElseGet(() -> Response.text(HTTP_OK, "ready"));
    }

    private Response status() {
        Reading reading = sampler.reading();
        return reading.status()
                .map(status -> Response.json(HTTP_OK, StatusJson.of(status)))
                .orElseGet(() -> Response.json(HTTP_UNAVAILABLE, StatusJson.unavailable(reading.whyUnavailable())));
    }

    private static Response file(String path, String type) {
        try (InputStream content = requireNonNull(Routes.class.getResourceAsStream("page" + path))) {
            return new Response(HTTP_OK, type, new String(content.readAllBytes(), UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
