package org.pgtandem.cli;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Calendar;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.pgtandem.cli.terminal.Units;
import org.slf4j.LoggerFactory;

/**
 * Loads the classes that the commands need, without contacting a server. {@code bin/pgtandem} runs this once after a
 * build, to find the classes for the JVM's class-data-sharing archive.
 */
final class ClassLoadingRehearsal {
    private static final List<String> PACKAGES =
            List.of("org/pgtandem/", "org/postgresql/", "com/fasterxml/jackson/core/");

    private static final List<String> JDK_PACKAGES = List.of("java/util/stream", "java/util/concurrent", "sun/nio/ch");

    private ClassLoadingRehearsal() {}

    public static void main(String[] arguments) throws IOException {
        Main.commandLine().parseArgs("run", "--name", "rehearsal", "--table", "rehearsal", "--once");
        // No server can have its socket under /dev/null, so the command runs up to the connection attempt and fails
        // there.
        Main.commandLine().execute("status", "--config=/dev/null", "--target=host=/dev/null dbname=rehearsal");
        // The JDBC driver creates a calendar for each connection.
        Calendar.getInstance();
        for (String name : JDK_PACKAGES) {
            try (Stream<Path> files = Files.list(Path.of(URI.create("jrt:/java.base/" + name)))) {
                files.map(file -> name + "/" + file.getFileName())
                        .filter(file -> file.endsWith(".class"))
                        .forEach(ClassLoadingRehearsal::load);
            }
        }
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
            // Some of the driver's classes need libraries that are not in the jar. No command uses those classes.
        }
    }
}
