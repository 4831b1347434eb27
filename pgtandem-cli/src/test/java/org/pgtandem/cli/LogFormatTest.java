package org.pgtandem.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LogFormatTest {
    @TempDir
    Path folder;

    /** Fails unless each line of stderr is one entry. */
    static List<JsonNode> entries(CliProcess child) throws IOException {
        ObjectMapper json = new ObjectMapper().enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);
        List<JsonNode> entries = new ArrayList<>();
        for (String line : child.stderr().lines().toList()) {
            JsonNode entry = json.readTree(line);
            assertThat(Instant.parse(entry.get("time").asText())).isAfter(Instant.EPOCH);
            assertThat(entry.get("level").asText()).isIn("DEBUG", "INFO", "WARN", "ERROR");
            assertThat(entry.get("message").asText()).isNotEmpty();
            entries.add(entry);
        }
        return entries;
    }

    @Test
    void aMistakeInTheArgumentsIsJsonToo() throws Exception {
        assertThat(entries(new CliProcess(folder, Map.of(), "run", "--sorce", "--log-format=json").exits(2)))
                .singleElement()
                .satisfies(entry -> {
                    assertThat(entry.get("level").asText()).isEqualTo("ERROR");
                    assertThat(entry.get("message").asText()).isEqualTo("unknown option --sorce");
                    assertThat(entry.get("hint").asText()).contains("pgtandem run --help");
                });
    }

    @Test
    void aMistakeInTheFileIsJsonWithItsStackTrace() throws Exception {
        Files.writeString(folder.resolve("pgtandem.toml"), "job = 1");
        assertThat(entries(new CliProcess(folder, Map.of("PGTANDEM_LOG_FORMAT", "json"), "demo", "-v").exits(2)))
                .singleElement()
                .satisfies(
                        entry -> assertThat(entry.get("stack_trace").asText()).contains("\n\tat org.pgtandem"));
    }

    @Test
    void whatAUsersCommandPrintsIsJson() throws Exception {
        Map<String, String> environment = Map.of(
                "PGTANDEM_TARGET",
                "host=" + folder + " dbname=absent",
                "PGTANDEM_TARGET_PASSWORD_COMMAND",
                "printf 'token \"expired\"\\nlog in' >&2; exit 3");
        assertThat(entries(new CliProcess(folder, environment, "--log-format", "json", "status").exits(1)))
                .map(entry -> entry.get("message").asText())
                .containsSequence("token \"expired\"", "log in");
    }
}
