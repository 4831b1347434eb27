package org.pgtandem.kafka.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A JVM that logs to a file, and does not outlive this one. Closing it is {@code kill -9}. */
public final class ChildJvm implements AutoCloseable {
    private final Process process;
    private final Path log;

    public ChildJvm(String classPath, List<String> options, String main, String... arguments) {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-XX:-UsePerfData",
                "-Xms128m",
                "-Djava.net.preferIPv4Stack=true",
                "-Dorg.slf4j.simpleLogger.showDateTime=true",
                "-Dorg.slf4j.simpleLogger.log.org.apache.kafka=warn"));
        command.addAll(options);
        command.addAll(List.of("-cp", classPath, ChildMain.class.getName(), main));
        command.addAll(List.of(arguments));
        try {
            log = ScratchFiles.folder("jvm").resolve("log");
            process = new ProcessBuilder(command)
                    .redirectErrorStream(true)
                    .redirectOutput(log.toFile())
                    .start();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        ScratchFiles.endAtExit(process);
    }

    /** On the tests' own class path, with the heap that the docs promise to be enough. */
    public static ChildJvm of(Class<?> main, String... arguments) {
        return new ChildJvm(System.getProperty("java.class.path"), List.of("-Xmx256m"), main.getName(), arguments);
    }

    /** Ports on loopback that differ from each other, and that nothing listens on just now. */
    static List<Integer> freePorts() {
        try (ServerSocket first = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                ServerSocket second = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return List.of(first.getLocalPort(), second.getLocalPort());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    public ProcessHandle handle() {
        return process.toHandle();
    }

    public boolean isAlive() {
        return process.isAlive();
    }

    public String log() {
        try {
            return new String(Files.readAllBytes(log), StandardCharsets.UTF_8);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** Not an AssertionError, so that it ends a wait at once. */
    public void requireAlive() {
        if (!isAlive()) {
            throw new IllegalStateException("a child JVM has ended:\n" + log());
        }
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
