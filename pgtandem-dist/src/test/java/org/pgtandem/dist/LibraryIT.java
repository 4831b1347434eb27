package org.pgtandem.dist;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Installs the archive's library, and has Maven build and run a separate project against it. */
class LibraryIT {
    private static final Path CONSUMER = Path.of("src/test/consumer");

    @TempDir
    Path folder;

    /** JUnit would warn of each link that leads out of the folder. */
    @AfterEach
    void removeLinks() throws IOException {
        try (Stream<Path> paths = Files.walk(folder)) {
            for (Path link : paths.filter(Files::isSymbolicLink).toList()) {
                Files.delete(link);
            }
        }
    }

    @Test
    void aSeparateProjectRunsTheReadmesFirstExample() throws Exception {
        Installation installation = Installation.in(folder);
        Path repository = repositoryWithoutUs();
        Program.output(installation.home(), "cp", "-R", "maven/.", repository.toString());
        fillIn("pom.xml", "<!-- from the docs -->", firstBlock("xml", installation.read("docs/guides/install.md")));
        fillIn("src/main/java/Example.java", "// from the docs", firstBlock("java", installation.read("README.md")));

        try (Databases databases = new Databases()) {
            Map<String, String> environment = Map.of(
                    "SOURCE", databases.uri("source"),
                    "TARGET", databases.uri("target"),
                    "PATH", databases.path(),
                    "MAVEN_OPTS", System.getenv().getOrDefault("MAVEN_OPTS", "") + " -XX:TieredStopAtLevel=1");
            try (Program maven = new Program(folder, environment, maven(repository))) {
                maven.exits(0);
            }
            assertThat(databases.itemsOnTarget()).containsExactly("jam", "tea");
        }
    }

    /**
     * Links to all that the user's local repository has, except our own group. So nothing is downloaded twice, no
     * snapshot that was installed earlier is used, and none is left behind.
     */
    private Path repositoryWithoutUs() throws IOException {
        Path users = Path.of(System.getProperty("maven.repository")).toAbsolutePath();
        Path repository = folder.resolve("repository");
        linkAllBut("org", users, repository);
        linkAllBut("pgtandem", users.resolve("org"), repository.resolve("org"));
        return repository;
    }

    private static void linkAllBut(String name, Path originals, Path links) throws IOException {
        Files.createDirectory(links);
        try (Stream<Path> entries = Files.list(originals)) {
            for (Path entry : entries.filter(each -> !each.endsWith(name)).toList()) {
                Files.createSymbolicLink(links.resolve(entry.getFileName()), entry);
            }
        }
    }

    /** The Maven that runs this build, with its settings. */
    private static List<String> maven(Path repository) {
        List<String> command = new ArrayList<>(List.of(
                System.getProperty("maven.home") + "/bin/mvn",
                "--batch-mode",
                "-Dmaven.repo.local=" + repository,
                "compile",
                "exec:java"));
        Map.of("--settings", "maven.settings", "--global-settings", "maven.global.settings")
                .forEach((option, property) -> {
                    String file = System.getProperty(property, "");
                    if (Files.isRegularFile(Path.of(file))) {
                        command.addAll(List.of(option, file));
                    }
                });
        return command;
    }

    private void fillIn(String name, String gap, String text) throws IOException {
        Path file = folder.resolve(name);
        Files.createDirectories(file.getParent());
        Files.writeString(file, Files.readString(CONSUMER.resolve(name)).replace(gap, text));
    }

    private static String firstBlock(String language, String markdown) {
        return Pattern.compile("(?ms)^```" + language + "\\R(.*?)^```$")
                .matcher(markdown)
                .results()
                .findFirst()
                .orElseThrow()
                .group(1);
    }
}
