package org.pgtandem.sandbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** A server's files, and the programs that act on them. Each method returns when its program has ended. */
record Cluster(Postgres postgres, Path directory) {
    // Programs run under setsid, so that the terminal's Ctrl-C does not reach them and leave their work half done.
    private static final List<String> OWN_SESSION =
            Programs.find("setsid").map(setsid -> List.of(setsid.toString())).orElse(List.of());

    Path data() {
        return directory.resolve("data");
    }

    void initialize() throws IOException {
        createDirectory();
        run("create", command("initdb", "--no-sync", "--auth=trust", "-U", "postgres", "-E", "UTF8", "--no-locale"));
    }

    /** Takes a base backup of a running server, configured as a standby of that server. */
    void initializeAsStandby(String primaryUri) throws IOException {
        createDirectory();
        run("create", command("pg_basebackup", "--no-sync", "--no-manifest", "-R", "-c", "fast", "-d", primaryUri));
    }

    /**
     * Runs pg_upgrade from another cluster, and both must be stopped. pg_upgrade writes to its working directory, and
     * needs both clusters to have the same data checksum setting.
     */
    void upgradeFrom(Cluster old) {
        if (Stream.of(old, this)
                        .map(Cluster::postgres)
                        .filter(each -> each.major() >= 18)
                        .count()
                == 1) {
            run("upgrade", command("pg_checksums", "--no-sync", "--disable"));
        }
        List<String> inDirectory = List.of("sh", "-c", "cd \"$0\" && exec \"$@\"", directory.toString());
        run(
                "upgrade",
                Programs.concat(
                        inDirectory,
                        command(
                                "pg_upgrade",
                                "--no-sync",
                                "-U",
                                "postgres",
                                "-b",
                                old.postgres().bin().toString(),
                                "-d",
                                old.data().toString())));
    }

    private void createDirectory() throws IOException {
        Files.createDirectory(
                directory, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        Account.giveToServerUser(directory);
    }

    void promote() {
        run("promote", command("pg_ctl", "-w", "promote"));
    }

    void saveFiles() throws IOException {
        copy(data(), directory.resolve("saved"));
    }

    void restoreFiles() throws IOException {
        copy(directory.resolve("saved"), data());
    }

    private void copy(Path from, Path to) throws IOException {
        if (!Files.isDirectory(from)) {
            throw new NoSuchFileException(from.toString());
        }
        Folders.delete(to);
        run("copy", Account.asServerUser(List.of("cp", "-pR", from.toString(), to.toString())));
    }

    /** Appends settings; the last value of each wins. */
    void configure(Map<String, String> settings) throws IOException {
        StringBuilder lines = new StringBuilder();
        settings.forEach((name, value) -> lines.append(name)
                .append(" = '")
                .append(value.replace("\\", "\\\\").replace("'", "''"))
                .append("'\n"));
        Files.writeString(data().resolve("postgresql.conf"), lines, StandardOpenOption.APPEND);
    }

    /** Returns a setting's configured value, or empty if this release has no such setting. */
    Optional<String> setting(String name) {
        // -C must come first, or postgres treats the command as a server start.
        List<String> command =
                List.of(postgres.bin().resolve("postgres").toString(), "-C", name, "-D", data().toString());
        Programs.Outcome outcome = Programs.run(Account.asServerUser(command));
        return outcome.succeeded() ? Optional.of(outcome.output().strip()) : Optional.empty();
    }

    Path writeFile(String name, String text) throws IOException {
        Path file = Files.writeString(data().resolve(name), text);
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rw-------"));
        Account.giveToServerUser(file);
        return file;
    }

    void start() {
        List<String> environment = Files.exists(locales()) ? List.of("env", "LOCPATH=" + locales()) : List.of();
        List<String> start = List.of(
                postgres.bin().resolve("pg_ctl").toString(),
                "-D",
                data().toString(),
                "-w",
                "-l",
                logFile().toString(),
                "start");
        run("start", Account.asServerUser(Programs.concat(environment, start)));
    }

    /** Compiles a locale into the cluster's folder. The server can use it after its next start. */
    void compileLocale(String name) {
        if (!Files.isDirectory(Path.of("/usr/share/i18n/locales"))) {
            PackageManager.ofThisSystem().ifPresent(manager -> manager.installProgram("locales"));
        }
        String folder = locales().resolve(name + ".UTF-8").toString();
        run("add a locale to", Account.asServerUser(List.of("mkdir", "-p", folder)));
        run("add a locale to", Account.asServerUser(List.of("localedef", "-i", name, "-f", "UTF-8", folder)));
    }

    private Path locales() {
        return directory.resolve("locales");
    }

    void stop(String mode) {
        run("stop", stopCommand(mode));
    }

    List<String> stopCommand(String mode) {
        return command("pg_ctl", "-w", "-m", mode, "stop");
    }

    void destroy() throws IOException {
        if (Files.exists(data().resolve("postmaster.pid"))) {
            // Ignore a failure, which occurs if the server was killed. Its files must be deleted anyway.
            Programs.run(Programs.concat(OWN_SESSION, stopCommand("immediate")));
        }
        Folders.delete(directory);
    }

    String log() {
        try {
            return Files.exists(logFile()) ? new String(Files.readAllBytes(logFile()), UTF_8) : "";
        } catch (IOException e) {
            throw new SandboxException("could not read " + logFile(), e);
        }
    }

    private Path logFile() {
        return directory.resolve("log");
    }

    private List<String> command(String program, String... arguments) {
        List<String> head = List.of(postgres.bin().resolve(program).toString(), "-D", data().toString());
        return Account.asServerUser(Programs.concat(head, List.of(arguments)));
    }

    private void run(String verb, List<String> command) {
        Programs.Outcome outcome = Programs.run(Programs.concat(OWN_SESSION, command));
        if (!outcome.succeeded()) {
            List<String> log = log().lines().toList();
            String tail = String.join("\n", log.subList(Math.max(0, log.size() - 10), log.size()));
            throw new SandboxException(
                    "could not " + verb + " " + postgres + " in " + directory + "\n" + outcome.output() + "\n" + tail);
        }
    }
}
