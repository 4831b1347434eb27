package org.pgtandem.testing;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Builds the command for a separate JVM, which a test may kill. */
public final class Jvm {
    private Jvm() {}

    public static List<String> command(Class<?> main, String... arguments) {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-XX:-UsePerfData",
                "-cp",
                System.getProperty("java.class.path"),
                main.getName()));
        command.addAll(List.of(arguments));
        return command;
    }
}
