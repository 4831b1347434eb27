package org.pgtandem.cli.config;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;

class SettingsTest {
    @TempDir
    Path folder;

    @Test
    void aFlagBeatsTheEnvironmentWhichBeatsTheFile() throws IOException {
        String file =
                write("source = 'file'\ntarget = 'file'\nname = 'file'\ntable = ['a', 'b']", StandardCharsets.UTF_8);
        Settings settings = new Settings(
                Map.of(Setting.SOURCE, List.of("flag"), Setting.TABLE, List.of("c")),
                Map.of(
                        "PGTANDEM_CONFIG",
                        file,
                        "PGTANDEM_SOURCE",
                        "variable",
                        "PGTANDEM_TARGET",
                        "variable",
                        "PGTANDEM_NAME",
                        ""),
                null);

        assertThat(settings.connection(Setting.SOURCE)).isEqualTo("flag");
        assertThat(settings.connection(Setting.TARGET)).isEqualTo("variable");
        assertThat(settings.text(Setting.NAME)).hasValue("file");
        assertThat(settings.runOptions().tables()).containsExactly("c");
    }

    @ParameterizedTest
    @ValueSource(strings = {"[filter.\"sales.orders\"]\nwhere", "[Filter.sales.orders]\r\nWHERE"})
    void readsFilters(String start) throws IOException {
        String file = write(start + " = \"region = 'eu'\"\ncolumns = ['id', 'Region']", StandardCharsets.UTF_8);
        assertThat(new Settings(Map.of(), Map.of(), file).runOptions().filters())
                .singleElement()
                .satisfies(filter -> {
                    assertThat(filter.table()).isEqualTo("sales.orders");
                    assertThat(filter.condition()).contains("region = 'eu'");
                    assertThat(filter.columns()).containsExactly("id", "Region");
                });
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "[filter.t]\nwere = 'a'",
                "[filter.t]\ncolumns = 'a, b'",
                "[filter]\nwhere = 'a'",
                "[filter.t]\njobs = 2"
            })
    void refusesAFilterThatItCannotRead(String text) throws IOException {
        String file = write(text, StandardCharsets.UTF_8);
        assertThatThrownBy(() -> new Settings(Map.of(), Map.of(), file)).hasMessageContaining("line 2");
    }

    @Test
    void aMistakeInAFilterIsPlacedInItsOwnSection() throws IOException {
        String misspelt = write("[filter.a]\nwhere = 'x'\n[filter.b]\ncolums = ['x']", StandardCharsets.UTF_8);
        assertThatThrownBy(() -> new Settings(Map.of(), Map.of(), misspelt))
                .hasMessageContainingAll("line 4", "nearest known key is \"columns\"");
        String misplaced = write("jobs = 1\n[filter.\"s.a\"]\nwhere = 'x'\njobs = 2", StandardCharsets.UTF_8);
        assertThatThrownBy(() -> new Settings(Map.of(), Map.of(), misplaced))
                .hasMessageContainingAll("line 4", "before the first section");
    }

    @ParameterizedTest
    @ValueSource(strings = {"UTF-16LE", "UTF-16BE", "UTF-32"})
    void aFileInAWideEncodingIsRefusedWithItsNameAndNoValue(Charset charset) throws IOException {
        String file = write("\uFEFFsource = 'password=hunter2'\r\n", charset);

        assertThatThrownBy(() -> new Settings(Map.of(), Map.of(), file))
                .isInstanceOf(PgtandemException.class)
                .hasMessageContainingAll(file + " is not UTF-8", "UTF-16", "Save the file as UTF-8")
                .hasMessageNotContaining("hunter2");
    }

    @Test
    void readsAFileSavedOnWindows() throws IOException {
        String text = """
                \uFEFFPg_Bin = 'tools'
                TABLE = ["café.*", "b"]
                exclude = "c"
                Jobs = 8
                Apply_Jobs = 3
                max-copy-rate = "50MB"
                max_parked = "3GB"
                keyless = "Refuse"
                on_conflict = "Source-Wins"
                no-schema = True # they exist
                no-owner = "TRUE"
                max-retained-wal = "2 gb"
                """;
        Settings settings = new Settings(Map.of(), Map.of(), write(text.replace("\n", "\r\n"), StandardCharsets.UTF_8));
        RunOptions options = settings.runOptions();

        assertThat(settings.pgBin()).hasValue(folder.resolve("tools"));
        assertThat(options.tables()).containsExactly("café.*", "b");
        assertThat(options.excludes()).containsExactly("c");
        assertThat(options.jobs()).isEqualTo(8);
        assertThat(options.applyJobs()).isEqualTo(3);
        assertThat(options.maxCopyRate()).isEqualTo(50L << 20);
        assertThat(options.maxParked()).isEqualTo(3L << 30);
        assertThat(options.keyless()).hasValue(RunOptions.Keyless.REFUSE);
        assertThat(options.onConflict()).hasValue(RunOptions.OnConflict.SOURCE_WINS);
        assertThat(List.of(options.noSchema(), options.noOwner(), options.noPrivileges()))
                .containsExactly(true, true, false);
        assertThat(options.maxRetainedWal()).hasValue(2L << 30);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            sorce = 'postgres://u:hunter2@h' | nearest known key is "source"
            source = postgres://u:hunter2@h  | not valid TOML
            source = "password=hunter2       | not valid TOML
            source = ['hunter2']             | must be a single value
            jobs = 'password=hunter2'        | must be a whole number
            name = 'hunter2'                 | not valid TOML
            NAME = 'hunter2'                 | set twice
            [run]                            | only sections are those of filters
            table = 'café'                   | not UTF-8
            """)
    void aMistakeIsRefusedWithItsLineAndNoValue(String line, String explanation) throws IOException {
        String file = write("name = 'shop'\n" + line + "\n", StandardCharsets.ISO_8859_1);

        assertThatThrownBy(() -> new Settings(Map.of(), Map.of(), file).runOptions())
                .isInstanceOf(PgtandemException.class)
                .hasMessageContainingAll("line 2 of " + file, explanation)
                .hasMessageNotContaining("hunter2")
                .hasNoCause();
    }

    @Test
    void aTildeIsTheHomeFolder() throws IOException {
        String file = write("to = '~/changes'\nplugin-path = ['~', '~jars']", StandardCharsets.UTF_8);
        StreamSettings settings = new StreamSettings(new Settings(Map.of(), Map.of(), file));
        Path home = Path.of(System.getProperty("user.home"));

        assertThat(settings.options(OutputStream.nullOutputStream()).folder()).hasValue(home.resolve("changes"));
        assertThat(settings.pluginPath()).containsExactly(home, folder.resolve("~jars"));
    }

    @Test
    void aFileThatWasAskedForMustExist() {
        String file = folder.resolve("absent.toml").toString();
        assertThatThrownBy(() -> new Settings(Map.of(), Map.of(), file)).hasMessageContaining(file + ": no such file");
    }

    private String write(String text, Charset charset) throws IOException {
        return Files.writeString(folder.resolve("settings.toml"), text, charset).toString();
    }
}
