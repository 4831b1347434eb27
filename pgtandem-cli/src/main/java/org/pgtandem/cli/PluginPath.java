package org.pgtandem.cli;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.pgtandem.model.PgtandemException;

/** Turns {@code --plugin-path} into a class loader, which lasts as long as the process. */
final class PluginPath {
    private PluginPath() {}

    static ClassLoader loader(List<Path> path) {
        List<URL> urls = new ArrayList<>();
        for (Path entry : path) {
            try {
                urls.add(entry.toRealPath().toUri().toURL());
                for (Path jar : jarsIn(entry)) {
                    urls.add(jar.toUri().toURL());
                }
            } catch (IOException failure) {
                throw PgtandemException.refused(
                        "cannot read " + entry + " on --plugin-path",
                        failure.toString(),
                        "Give a jar, or a folder of jars or classes.");
            }
        }
        return new URLClassLoader(urls.toArray(URL[]::new), PluginPath.class.getClassLoader());
    }

    private static List<Path> jarsIn(Path folder) throws IOException {
        if (!Files.isDirectory(folder)) {
            return List.of();
        }
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.filter(
                            entry -> entry.toString().toLowerCase(Locale.ROOT).endsWith(".jar"))
                    .sorted()
                    .toList();
        }
    }
}
