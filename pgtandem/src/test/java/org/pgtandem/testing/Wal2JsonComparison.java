package org.pgtandem.testing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.PluginContext;
import org.pgtandem.output.Plugins;
import org.pgtandem.sandbox.Server;

/**
 * Formats the same changes with the real wal2json and with ours. One stream's events are recorded, so that each set of
 * options costs no slot of its own. Options are written as {@code name=value}, with semicolons between them.
 */
public final class Wal2JsonComparison implements AutoCloseable {
    private static final Set<String> EVENTS = Set.of("begin", "row", "truncate", "ddl", "message", "commit");

    private record Event(Method callback, Object argument) {}

    private record Context(
            String streamName, String database, boolean isNew, Map<String, String> options, OutputStream output)
            implements PluginContext {}

    private final Db db;
    private final List<Event> events = new ArrayList<>();

    public Wal2JsonComparison(Server server, String setup, String changes) throws InterruptedException {
        db = Db.create(server, "");
        db.sql(setup);
        drain();
        db.sql("SELECT pg_create_logical_replication_slot(current_database(), 'wal2json')");
        db.sql(changes);
        drain();
    }

    /** As pg_recvlogical would print it under our connection's settings, without pgtandem's own messages. */
    public String real(String options) {
        Map<String, String> all = parse(options);

        all.merge("filter-msg-prefixes", "pgtandem", (given, own) -> given + "," + own);
        String arguments = all.entrySet().stream()
                .map(option -> ", $$" + option.getKey() + "$$, $$" + option.getValue() + "$$")
                .collect(joining());
        String output = db.sql(
                "SET timezone = 'UTC'; SET datestyle = iso; SET intervalstyle = postgres; SET extra_float_digits = 3;"
                        + "SELECT data FROM pg_logical_slot_peek_changes(current_database(), NULL, NULL" + arguments
                        + ")");
        return output.isEmpty() ? "" : output + "\n";
    }

    public String ours(String options) throws Exception {
        ByteArrayOutputStream output = new ByteArrayOutputStream();
        try (OutputPlugin format = Plugins.named("wal2json")) {
            Map<String, String> given = parse(options);
            if (!format.optionNames().containsAll(given.keySet())) {
                throw new AssertionError("a stream would refuse one of " + given.keySet());
            }
            format.start(new Context("default", db.name(), true, given, output));
            for (Event event : events) {
                event.callback().invoke(format, event.argument());
            }
        }
        return output.toString(UTF_8);
    }

    @Override
    public void close() {
        db.drop();
    }

    private void drain() throws InterruptedException {
        InvocationHandler record = (proxy, method, arguments) -> EVENTS.contains(method.getName())
                ? events.add(new Event(method, arguments[0]))
                : InvocationHandler.invokeDefault(proxy, method, arguments);
        OutputPlugin recorder = (OutputPlugin)
                Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {OutputPlugin.class}, record);
        StreamOptions options =
                StreamOptions.builder().snapshot(false).once(true).build();
        try (Replication stream = ChangeStream.from(db.uri()).start(options, recorder)) {
            stream.join();
        }
    }

    private static Map<String, String> parse(String options) {
        Map<String, String> parsed = new HashMap<>();
        for (String option : options.split(";", -1)) {
            if (!option.isEmpty()) {
                String[] parts = option.split("=", 2);
                parsed.put(parts[0], parts[1]);
            }
        }
        return parsed;
    }
}
