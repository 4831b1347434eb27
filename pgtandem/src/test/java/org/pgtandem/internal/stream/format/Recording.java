package org.pgtandem.internal.stream.format;

import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.pgtandem.ChangeStream;
import org.pgtandem.Replication;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.OutputPlugin;
import org.pgtandem.output.PluginContext;
import org.pgtandem.output.Plugins;
import org.pgtandem.testing.Db;

/** One stream in several formats at once. Each {@link #catchUp} adds a file to each, as a restart does. */
final class Recording {
    private record Start(
            String streamName, String database, boolean isNew, Map<String, String> options, OutputStream output)
            implements PluginContext {}

    private final Db source;
    private final Map<String, List<ByteArrayOutputStream>> files = new LinkedHashMap<>();

    /** @param formats each a name, and then perhaps a space and an option to turn on */
    Recording(Db source, String... formats) {
        this.source = source;
        Stream.of(formats).forEach(format -> files.put(format, new ArrayList<>()));
    }

    void catchUp() throws InterruptedException {
        Map<String, OutputPlugin> plugins = new LinkedHashMap<>();
        files.forEach((format, outputs) -> {
            outputs.add(new ByteArrayOutputStream());
            plugins.put(format, Plugins.named(format.split(" ", 2)[0]));
        });
        StreamOptions options = StreamOptions.builder()
                .once(true)
                .to(OutputStream.nullOutputStream())
                .build();
        try (Replication stream = ChangeStream.from(source.uri()).start(options, toAll(plugins))) {
            stream.join();
        }
    }

    List<String> files(String format) {
        return files.get(format).stream()
                .map(file -> file.toString(StandardCharsets.UTF_8))
                .filter(text -> !text.isEmpty())
                .toList();
    }

    String text(String format) {
        return String.join("", files(format));
    }

    private OutputPlugin toAll(Map<String, OutputPlugin> plugins) {
        return (OutputPlugin) Proxy.newProxyInstance(
                getClass().getClassLoader(), new Class<?>[] {OutputPlugin.class}, (proxy, method, arguments) -> {
                    if (method.getName().equals("wantsSchema")) {
                        return plugins.values().stream().anyMatch(OutputPlugin::wantsSchema);
                    }
                    Object result = null;
                    for (Map.Entry<String, OutputPlugin> plugin : plugins.entrySet()) {
                        result = method.getName().equals("start")
                                ? plugin.getValue().start(contextOf(plugin.getKey()))
                                : method.invoke(plugin.getValue(), arguments);
                    }
                    return result;
                });
    }

    private PluginContext contextOf(String format) {
        List<ByteArrayOutputStream> outputs = files.get(format);
        Map<String, String> options = format.contains(" ") ? Map.of(format.split(" ", 2)[1], "") : Map.of();
        return new Start("default", source.name(), outputs.size() == 1, options, outputs.get(outputs.size() - 1));
    }
}
