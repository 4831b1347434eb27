package org.pgtandem.cli;

import java.io.IOException;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.pgtandem.cli.terminal.Units;
import org.slf4j.LoggerFactory;

/**
 * Loads the classes that commands need, without touching a server. {@code bin/pgtandem} runs this once after a build,
 * to learn what belongs in the class-data-sharing archive.
 */
final class ClassLoadingRehearsal {
    private static final List<String> PACKAGES =
            List.of("org/pgtandem/", "org/postgresql/", "com/fasterxml/jackson/core/");

    private ClassLoadingRehearsal() {}

    public static void main(String[] arguments) throws IOException {
        Main.commandLine().parseArgs("run", "--name", "rehearsal", "--table", "rehearsal", "--once");
        LoggerFactory.getLogger(ClassLoadingRehearsal.class).info("{}", Units.bytes(1));
        try (ZipFile jar = new ZipFile(System.getProperty("java.class.path"))) {
            jar.stream()
                    .map(ZipEntry::getName)
                    .filter(name -> name.endsWith(".class") && PACKAGES.stream().anyMatch(name::startsWith))
                    .forEach(ClassLoadingRehearsal::load);
        }
    }

    private static void load(String entry) {
        String name = entry.substring(0, entry.lastIndexOf('.')).replace('/', '.');
        try {
            Class.forName(name, false, ClassLoadingRehearsal.class.getClassLoader());
        } catch (ClassNotFoundException | LinkageError unusable) {
            // Parts of the driver need libraries that are not in the jar, and no command uses those.
        }
    }
}
