package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;

class UsageTest {
    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            run --sorce=postgres://u:hunter2@127.0.0.1:1     | unknown option --sorce
            run -phunter2                                    | unknown option -p
            run --source user=u password=hunter2             | unexpected argument
            postgres://u:hunter2@127.0.0.1:1                 | unexpected argument
            run --source --target=password=hunter2           | --source needs a value
            run --source password=hunter2 --source password=hunter2 | --source is given twice
            -v run --once=password=hunter2                   | --once has a value
            run --jobs password=hunter2                      | --jobs must be a whole number
            run --config postgres://u:hunter2@127.0.0.1:1    | could not read the configuration file
            --source password=hunter2 check                  | no target database given
            run --ddl maybe --source x --target y                   | --ddl must be "on" or "off"
            resync --source x --target y                            | Name a TABLE, or give --sequences
            resync --all orders --source x --target y               | --all takes no TABLE
            wait --timeout soon                              | --timeout must be a duration
            statsu                                           | Did you mean status
            drop                                             | drop needs --yes
            --name shop                                      | Commands:
            """)
    void aMistakeExitsWithTwoAndShowsNoPassword(String arguments, String explanation) throws Exception {
        CliProcess child = new CliProcess(folder, Map.of(), arguments.split(" ")).exits(2);
        assertThat(child.stderr()).contains(explanation).doesNotContain("hunter2");
        assertThat(child.stdout()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"run", "check", "add t", "resync t", "resume", "verify --repair", "cutover"})
    void aCommandThatFillsTheTargetRefusesMasks(String arguments) throws Exception {
        Files.writeString(folder.resolve("pgtandem.toml"), "mask = ['people.email=hash']");
        assertThat(new CliProcess(folder, Map.of(), arguments.split(" "))
                        .exits(2)
                        .stderr())
                .contains("\"mask\" on line 1 of pgtandem.toml asks for masks, which only `stream` applies");
    }

    @Test
    void masksInTheEnvironmentAreRefused() throws Exception {
        assertThat(new CliProcess(folder, Map.of("PGTANDEM_MASK", "people.email"), "stream")
                        .exits(2)
                        .stderr())
                .contains("masks are not read from the environment");
    }

    @Test
    void readsTheDefaultFileAndShowsAStackTraceOnlyWhenVerbose() throws Exception {
        Files.writeString(folder.resolve("pgtandem.toml"), "job = 1");
        assertThat(new CliProcess(folder, Map.of(), "status").exits(2).stderr()).isEqualTo("""
                error: unknown key "job" on line 1 of pgtandem.toml
                  hint: The nearest known key is "jobs".
                """);
        assertThat(new CliProcess(folder, Map.of(), "status", "-v").exits(2).stderr())
                .contains("\tat org.pgtandem");
    }

    @Test
    void versionAndHelpGoToStdout() throws Exception {
        assertThat(new CliProcess(folder, Map.of(), "--version").exits(0).stdout())
                .matches("pgtandem \\d+\\.\\d+\\S*\n");
        assertThat(new CliProcess(folder, Map.of(), "run", "--help").exits(0).stdout())
                .contains("--source", "--jobs");
    }

    @Test
    void everyCommandHasExamplesOfItsOwn() {
        assertThat(Main.commandLine().getSubcommands())
                .isNotEmpty()
                .allSatisfy((name, command) -> assertThat(command.getUsageMessage(CommandLine.Help.Ansi.OFF))
                        .contains("Examples:\n  pgtandem " + name));
    }
}
