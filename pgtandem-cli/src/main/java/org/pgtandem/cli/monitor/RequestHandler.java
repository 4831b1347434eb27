package org.pgtandem.cli.monitor;

import static java.net.HttpURLConnection.HTTP_BAD_METHOD;
import static java.net.HttpURLConnection.HTTP_FORBIDDEN;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import java.io.IOException;
import java.net.URI;
import java.util.function.Function;

/**
 * Handles every HTTP request. It checks the Host header, allows only GET and HEAD, and adds security headers to the
 * response.
 */
record RequestHandler(HostCheck hosts, Function<URI, Response> routes) implements HttpHandler {
    /**
     * The Content-Security-Policy. It lets the page load only its own files, and makes the browser refuse to parse
     * strings as markup.
     */
    private static final String POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
            + " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
            + " require-trusted-types-for 'script'";

    private static final int NO_BODY = -1;

    @Override
    public void handle(HttpExchange exchange) throws IOException {
        try (exchange) {
            send(exchange, respond(exchange));
        }
    }

    private Response respond(HttpExchange exchange) {
        if (!hosts.allows(exchange.getRequestHeaders().getFirst("Host"))) {
            return Response.text(
                    HTTP_FORBIDDEN, "This server is on loopback. Call it localhost, or give --http another address.");
        }
        if (!exchange.getRequestMethod().matches("GET|HEAD")) {
            exchange.getResponseHeaders().set("Allow", "GET, HEAD");
            return Response.text(HTTP_BAD_METHOD, "This server is read-only.");
        }
        return routes.apply(exchange.getRequestURI());
    }

    private static void send(HttpExchange exchange, Response response) throws IOException {
        byte[] body = response.body().getBytes(UTF_8);
        Headers headers = exchange.getResponseHeaders();
        headers.set("Content-Type", response.type() + "; charset=utf-8");
        headers.set("Content-Security-Policy", POLICY);
        headers.set("X-Content-Type-Options", "nosniff");
        headers.set("Cache-Control", "no-store");
        if (exchange.getRequestMethod().equals("HEAD")) {
            headers.set("Content-Length", Integer.toString(body.length));
            exchange.sendResponseHeaders(response.code(), NO_BODY);
        } else {
            exchange.sendResponseHeaders(response.code(), body.length);
            exchange.getResponseBody().write(body);
        }
    }
}
