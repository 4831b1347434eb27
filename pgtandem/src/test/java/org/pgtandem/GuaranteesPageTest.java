package org.pgtandem;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class GuaranteesPageTest {
    private static final Pattern CITED = Pattern.compile("`(\\w+Test)?(?:#(\\w+))?`");

    @Test
    void everyTestThatItNamesExists() throws IOException {
        Map<String, Path> sources = new HashMap<>();
        for (String module : List.of("pgtandem", "pgtandem-kafka", "pgtandem-cli")) {
            try (Stream<Path> files = Files.walk(Path.of("..", module, "src/test/java"))) {
                files.forEach(file -> sources.put(file.getFileName().toString(), file));
            }
        }
        List<MatchResult> citations = CITED.matcher(Files.readString(Path.of("../docs/internals/guarantee-tests.md")))
                .results()
                .filter(citation -> citation.group().length() > 2)
                .toList();
        assertThat(citations).isNotEmpty();

        String file = "";
        for (MatchResult citation : citations) {
            // A method alone belongs to the class before it.
            file = citation.group(1) == null ? file : citation.group(1) + ".java";
            assertThat(sources.containsKey(file)).as(file).isTrue();
            if (citation.group(2) != null) {
                assertThat(Files.readString(sources.get(file)).contains("void " + citation.group(2) + "("))
                        .as(citation.group())
                        .isTrue();
            }
        }
    }
}
