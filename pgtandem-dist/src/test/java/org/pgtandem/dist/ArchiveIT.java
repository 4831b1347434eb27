package org.pgtandem.dist;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.cli.Main;
import picocli.CommandLine;

class ArchiveIT {
    @TempDir
    static Path folder;

    private static Installation installation;

    @BeforeAll
    static void unpack() throws Exception {
        installation = Installation.in(folder);
    }

    @Test
    void everyoneCanReadAllOfItAndOnlyItsOwnerWrite() throws Exception {
        assertThat(Program.output(folder, "tar", "-tvzf", Installation.ARCHIVE).lines())
                .isNotEmpty()
                .allMatch(entry -> entry.matches("(drwxr-xr-x|-rw-r--r--) .*root.*|-rwxr-xr-x .*root.*/bin/pgtandem"));
        List<Path> entries = Program.output(folder, "tar", "-tzf", Installation.ARCHIVE)
                .lines()
                .map(Path::of)
                .toList();
        assertThat(entries)
                .as("a folder without an entry would get its mode from the umask")
                .containsAll(entries.stream()
                        .map(Path::getParent)
                        .filter(Objects::nonNull)
                        .toList());
    }

    @Test
    void hasWhatAnOperatorDeploys() throws Exception {
        assertThat(installation.list("packaging")).contains("Dockerfile", "alerts.yml", "pgtandem@.service");
        assertThat(installation.list("")).as("what the Dockerfile copies").contains("bin", "lib");
        assertThat(installation.list("bin")).containsExactly("pgtandem");
    }

    @Test
    void theUnitsCommandReplicatesUntilSigterm() throws Exception {
        try (Databases databases = new Databases()) {
            Path config = Files.writeString(
                    folder.resolve("shop.toml"),
                    "source = '%s'\ntarget = '%s'\n".formatted(databases.uri("source"), databases.uri("target")));
            try (Program run = startUnit("shop", databases.path())) {
                awaitCaughtUp(config);
                databases.addOrder("rye");
                awaitCaughtUp(config);

                assertThat(databases.itemsOnTarget()).containsExactly("jam", "tea", "rye");
                run.terminate().exits(0);
            }
        }
    }

    @Test
    void theLauncherSaysWhenJavaIsMissing() throws Exception {
        try (Program program = installation.start(Map.of("JAVA_HOME", folder.toString()), "--version")) {
            assertThat(program.exits(2).stderr()).contains("could not find " + folder + "/bin/java", "JAVA_HOME");
        }
    }

    @Test
    void eachCommandHasAPageWithAllItsOptions() throws Exception {
        Map<String, CommandLine> commands = Main.commandLine().getSubcommands();
        assertThat(installation.list("share/man/man1")).contains("pgtandem.1").hasSize(commands.size() + 1);
        for (CommandLine command : commands.values()) {
            String page = installation.read("share/man/man1/pgtandem-" + command.getCommandName() + ".1");
            assertThat(page.replace("\\-", "-"))
                    .contains(command.getCommandSpec().optionsMap().keySet().stream()
                            .map(name -> "\\fB" + name + "\\fR")
                            .toList());
        }
        assertThat(installation.read("share/man/man1/pgtandem-run.1"))
                .contains("\npgtandem run \\-\\-table \\(aqsales.*\\(aq ");
    }

    @ParameterizedTest
    @CsvSource({
        "res, resync resume",
        "--conf, --config",
        "run --on-, --on-conflict",
        "cutover --on-r, --on-ready",
        "--name run cutover --on-r, --on-ready",
        "run --on-conflict s, stop source-wins",
        "run --on-conflict = so, source-wins",
        "run --name --on, ''",
        "stream --format wal, wal2json",
        "run --pg-bin my, my programs"
    })
    void bashCompletes(String typed, String offered) throws Exception {
        String script = """
                source "$0"
                COMP_WORDS=(pgtandem $1)
                COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
                _pgtandem pgtandem "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
                printf %s "${COMPREPLY[*]}"
                """;
        Path completion = installation.home().resolve("share/bash-completion/completions/pgtandem");

        assertThat(Program.output(folder, "bash", "-c", script, completion.toString(), typed))
                .isEqualTo(offered);
    }

    @Test
    void theJavadocHasOnlyTheExportedPackagesAndTheSourcesHaveAll() throws Exception {
        assertThat(libraryEntries("javadoc"))
                .filteredOn(name -> name.endsWith("/package-summary.html"))
                .containsExactlyInAnyOrder(
                        "org.pgtandem/org/pgtandem/package-summary.html",
                        "org.pgtandem/org/pgtandem/model/package-summary.html",
                        "org.pgtandem/org/pgtandem/output/package-summary.html");
        assertThat(libraryEntries("sources"))
                .contains(
                        "org/pgtandem/Subscription.java", "org/pgtandem/internal/subscription/SubscriptionRunner.java");
    }

    @Test
    void theConnectPluginHasItsDependenciesButNotTheWorkers() throws Exception {
        assertThat(installation.list("kafka-connect/pgtandem"))
                .map(jar -> jar.replaceFirst("-\\d.*\\.jar", ""))
                .containsExactlyInAnyOrder(
                        "pgtandem-kafka", "pgtandem", "postgresql", "checker-qual", "jackson-core", "jspecify");
    }

    /** Does what systemd would with the unit's variables and command, but in our folders. */
    private static Program startUnit(String instance, String path) throws IOException {
        Map<String, String> environment = new HashMap<>(Map.of("PATH", path));
        unitValues("Environment")
                .map(assignment -> assignment.split("=", 2))
                .forEach(variable -> environment.put(variable[0], variable[1]));
        List<String> command = unitValues("ExecStart")
                .flatMap(line -> Arrays.stream(line.split(" ")))
                .map(word -> word.startsWith("$") ? environment.get(word.substring(1)) : word)
                .map(word -> word.replace("%i", instance)
                        .replace("/opt/pgtandem", installation.home().toString())
                        .replace("/etc/pgtandem", folder.toString()))
                .toList();
        return new Program(folder, environment, command);
    }

    private static Stream<String> unitValues(String key) throws IOException {
        return installation
                .read("packaging/pgtandem@.service")
                .lines()
                .filter(line -> line.startsWith(key + "="))
                .map(line -> line.substring(key.length() + 1));
    }

    private static void awaitCaughtUp(Path config) throws Exception {
        try (Program wait = installation.start(Map.of(), "wait", "--name=shop", "--timeout=2m", "--config=" + config)) {
            wait.exits(0);
        }
    }

    private static List<String> libraryEntries(String classifier) throws IOException {
        Path jar = installation
                .home()
                .resolve("maven/org/pgtandem/pgtandem/" + Installation.VERSION)
                .resolve("pgtandem-" + Installation.VERSION + "-" + classifier + ".jar");
        try (ZipFile zip = new ZipFile(jar.toFile())) {
            return zip.stream().map(ZipEntry::getName).toList();
        }
    }
}
