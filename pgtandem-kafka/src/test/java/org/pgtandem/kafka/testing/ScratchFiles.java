package org.pgtandem.kafka.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;

/** Files that are removed when this JVM exits, after the processes that write them have been ended. */
final class ScratchFiles {
    private static final List<Process> PROCESSES = new CopyOnWriteArrayList<>();
    private static final List<Path> FOLDERS = new CopyOnWriteArrayList<>();

    static {
        Runtime.getRuntime().addShutdownHook(new Thread(ScratchFiles::removeAll));
    }

    private ScratchFiles() {}

    static Path folder(String purpose) {
        try {
            Path folder = Files.createTempDirectory("pgtandem-kafka-" + purpose);
            FOLDERS.add(folder);
            return folder;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    static Path properties(Map<String, String> settings) {
        Path file = folder("settings").resolve("settings.properties");
        Properties properties = new Properties();
        properties.putAll(settings);
        try (Writer writer = Files.newBufferedWriter(file)) {
            properties.store(writer, null);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        return file;
    }

    static void endAtExit(Process process) {
        PROCESSES.add(process);
    }

    private static void removeAll() {
        PROCESSES.forEach(process -> process.destroyForcibly().onExit().join());
        for (Path folder : FOLDERS) {
            try (Stream<Path> files = Files.walk(folder)) {
                files.sorted(Comparator.reverseOrder())
                        .forEach(file -> file.toFile().delete());
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }
}
