package org.pgtandem.kafka.testing;

import com.fasterxml.jackson.core.JsonFactory;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.spi.ToolProvider;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.ChangeStream;
import org.pgtandem.kafka.RecordHeaders;
import org.postgresql.Driver;

/** Kafka Connect as users have it: our jars in a folder under {@code plugin.path}, and none on the class path. */
final class Installation {
    static final Path PLUGIN_PATH = ScratchFiles.folder("plugins");
    static final String CLASS_PATH;

    static {
        try {
            install(Files.createDirectory(PLUGIN_PATH.resolve("pgtandem")));
            CLASS_PATH = Stream.concat(Stream.of(copyChildMainClass().toString()), jarsOfKafka())
                    .collect(Collectors.joining(File.pathSeparator));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private Installation() {}

    private static void install(Path plugin) throws IOException {
        List<Path> parts = Stream.of(RecordHeaders.class, ChangeStream.class, Driver.class, JsonFactory.class)
                .map(Installation::locationOf)
                .distinct()
                .toList();
        for (Path part : parts) {
            Path jar = plugin.resolve(parts.indexOf(part) + ".jar");
            if (Files.isDirectory(part)) {
                pack(part, jar);
            } else {
                Files.copy(part, jar);
            }
        }
    }

    /** Connect passes over loose classes that lie beside jars. */
    private static void pack(Path classes, Path jar) throws IOException {
        List<String> arguments;
        try (Stream<Path> entries = Files.list(classes)) {
            arguments = Stream.concat(
                            Stream.of("-c0f", jar.toString()),
                            entries.map(entry -> entry.getFileName().toString())
                                    .filter(name -> !name.equals("module-info.class"))
                                    .flatMap(name -> Stream.of("-C", classes.toString(), name)))
                    .toList();
        }
        if (ToolProvider.findFirst("jar").orElseThrow().run(System.out, System.err, arguments.toArray(String[]::new))
                != 0) {
            throw new IOException("could not pack " + classes);
        }
    }

    private static Path copyChildMainClass() throws IOException {
        Path folder = ScratchFiles.folder("tether");
        String name = ChildMain.class.getName().replace('.', '/') + ".class";
        Files.createDirectories(folder.resolve(name).getParent());
        try (InputStream bytes = ChildMain.class.getResourceAsStream("/" + name)) {
            Files.copy(bytes, folder.resolve(name));
        }
        return folder;
    }

    private static Stream<String> jarsOfKafka() {
        return Stream.of(System.getProperty("java.class.path").split(File.pathSeparator, -1))
                .filter(entry ->
                        Path.of(entry).getFileName().toString().matches("(?!pgtandem|postgresql|debezium).*\\.jar"));
    }

    private static Path locationOf(Class<?> type) {
        try {
            return Path.of(
                    type.getProtectionDomain().getCodeSource().getLocation().toURI());
        } catch (URISyntaxException impossible) {
            throw new IllegalStateException(impossible);
        }
    }
}
