package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.security.auth.module.UnixSystem;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.WebSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.pgtandem.sandbox.SystemProgram;

/** One tab of headless Chromium, driven through the DevTools protocol by one thread at a time. */
final class Browser implements AutoCloseable {
    private static final Duration TIMEOUT = Duration.ofMinutes(1);
    private static final ObjectMapper JSON = new ObjectMapper();

    private final BlockingQueue<String> messages = new LinkedBlockingQueue<>();
    private final Process process;
    private final WebSocket socket;
    private String session;
    private int lastId;

    Browser(Path profile) throws Exception {
        Path log = profile.resolve("output");
        process = new ProcessBuilder(command(profile))
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        try {
            socket = connect(profile.resolve("DevToolsActivePort"));
            String tab = call("Target.createTarget", Map.of("url", "about:blank"))
                    .get("targetId")
                    .asText();
            session = call("Target.attachToTarget", Map.of("targetId", tab, "flatten", true))
                    .get("sessionId")
                    .asText();
        } catch (Exception | AssertionError failure) {
            close();
            throw new AssertionError("Chromium did not start: " + Files.readString(log), failure);
        }
    }

    private static List<String> command(Path profile) {
        List<String> command = new ArrayList<>(List.of(
                SystemProgram.named("chromium").toString(),
                "--headless",
                "--disable-gpu",
                "--disable-dev-shm-usage",
                "--no-first-run",
                "--no-startup-window",
                "--no-proxy-server",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                // The page must work when no other host is reachable.
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--remote-debugging-port=0",
                "--user-data-dir=" + profile));
        if (new UnixSystem().getUid() == 0) {
            command.add("--no-sandbox");
        }
        return command;
    }

    private WebSocket connect(Path portFile) throws IOException {
        await().atMost(TIMEOUT)
                .failFast(() -> !process.isAlive())
                .until(() ->
                        Files.exists(portFile) && Files.readAllLines(portFile).size() == 2);
        URI address = URI.create("ws://127.0.0.1:" + String.join("", Files.readAllLines(portFile)));
        StringBuilder parts = new StringBuilder();
        WebSocket.Listener listener = new WebSocket.Listener() {
            @Override
            public CompletionStage<?> onText(WebSocket from, CharSequence part, boolean last) {
                parts.append(part);
                if (last) {
                    messages.add(parts.toString());
                    parts.setLength(0);
                }
                from.request(1);
                return null;
            }
        };
        return HttpClient.newHttpClient()
                .newWebSocketBuilder()
                .buildAsync(address, listener)
                .join();
    }

    void open(String url) throws Exception {
        assertThat(call("Page.navigate", Map.of("url", url)).get("errorText")).isNull();
    }

    /** What a person sees in the elements that match, a line for each. */
    String text(String selector) throws Exception {
        return evaluate(all(selector) + ".map(node => node.innerText).join('\\n')")
                .asText();
    }

    int count(String selector) throws Exception {
        return evaluate(all(selector) + ".length").asInt();
    }

    void awaitText(String selector, String... parts) {
        await().atMost(TIMEOUT)
                .pollInSameThread()
                .pollInterval(Duration.ofMillis(50))
                .untilAsserted(() -> assertThat(text(selector)).contains(parts));
    }

    void click(String selector) throws Exception {
        evaluate(all(selector) + "[0].click()");
    }

    /** Replaces what a field holds. */
    void type(String selector, String text) throws Exception {
        evaluate(all(selector) + ".forEach(field => { field.focus(); field.select(); })");
        call("Input.insertText", Map.of("text", text));
    }

    private static String all(String selector) throws IOException {
        return "[...document.querySelectorAll(" + JSON.writeValueAsString(selector) + ")]";
    }

    private JsonNode evaluate(String expression) throws Exception {
        JsonNode outcome = call("Runtime.evaluate", Map.of("expression", expression));
        assertThat(outcome.get("exceptionDetails")).isNull();
        return outcome.at("/result/value");
    }

    private JsonNode call(String method, Map<String, Object> parameters) throws Exception {
        var request = JSON.createObjectNode()
                .put("id", ++lastId)
                .put("method", method)
                .putPOJO("params", parameters);
        if (session != null) {
            request.put("sessionId", session);
        }
        socket.sendText(JSON.writeValueAsString(request), true).join();
        while (true) {
            String text = messages.poll(TIMEOUT.toSeconds(), TimeUnit.SECONDS);
            assertThat(text).as("the answer to %s", method).isNotNull();
            JsonNode message = JSON.readTree(text);
            if (message.path("id").asInt() == lastId) {
                assertThat(message.get("error")).isNull();
                return message.get("result");
            }
        }
    }

    /** Its helpers go too, or they would write to the profile while that is deleted. */
    @Override
    public void close() {
        List<ProcessHandle> helpers = process.descendants().toList();
        process.destroy();
        process.onExit().completeOnTimeout(process, 10, TimeUnit.SECONDS).join();
        helpers.forEach(ProcessHandle::destroyForcibly);
        process.destroyForcibly().onExit().join();
    }
}
