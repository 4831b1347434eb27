package org.pgtandem;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Checks that what the README, the changelog and the pages under docs refer to exists. */
class DocsTest {
    private static final Pattern CODE_BLOCK = Pattern.compile("(?ms)^ *```.*?^ *```");
    private static final Pattern RELATIVE_LINK = Pattern.compile("]\\((?!\\w+:)([^)#]*)(?:#([^)]*))?\\)");
    private static final Pattern HEADING = Pattern.compile("(?m)^#+ (.+)$");
    private static final Pattern CLASS_NAME = Pattern.compile("`((?:[A-Z][a-z0-9]+)+)[`.]");
    private static final Pattern DECLARATION = Pattern.compile("\\b(?:class|interface|enum|record) ([A-Z]\\w*)");

    @Test
    void everyClassThatTheInternalsPagesNameExists() throws IOException {
        List<String> named = matches(CLASS_NAME, "../docs/internals", ".md");
        List<String> declared = new ArrayList<>();
        for (String module : List.of("", "-cli", "-kafka", "-sandbox", "-dist")) {
            declared.addAll(matches(DECLARATION, "../pgtandem" + module + "/src", ".java"));
        }

        assertThat(named).isNotEmpty();
        named.removeAll(Set.copyOf(declared));
        assertThat(named).isEmpty();
    }

    @Test
    void everyLinkLeadsToAFileAndEveryAnchorToAHeading() throws IOException {
        List<Path> pages = new ArrayList<>(List.of(Path.of("../README.md"), Path.of("../CHANGELOG.md")));
        try (Stream<Path> files = Files.walk(Path.of("../docs"))) {
            files.filter(file -> file.toString().endsWith(".md")).forEach(pages::add);
        }

        int links = 0;
        List<String> broken = new ArrayList<>();
        for (Path page : pages) {
            Matcher link = RELATIVE_LINK.matcher(prose(page));
            while (link.find()) {
                links++;
                Path file = link.group(1).isEmpty() ? page : page.resolveSibling(link.group(1));
                String anchor = link.group(2);
                if (!Files.exists(file) || (anchor != null && !anchors(file).contains(anchor))) {
                    broken.add(page + ": " + link.group());
                }
            }
        }
        assertThat(links).isPositive();
        assertThat(broken).isEmpty();
    }

    /** Returns the first group of each match, in all the folder's files that have this extension. */
    private static List<String> matches(Pattern pattern, String folder, String extension) throws IOException {
        List<String> found = new ArrayList<>();
        try (Stream<Path> files = Files.walk(Path.of(folder))) {
            for (Path file :
                    files.filter(each -> each.toString().endsWith(extension)).toList()) {
                pattern.matcher(Files.readString(file)).results().forEach(match -> found.add(match.group(1)));
            }
        }
        return found;
    }

    /** Returns the anchors that GitHub derives from the page's headings. */
    private static Set<String> anchors(Path page) throws IOException {
        Set<String> anchors = new HashSet<>();
        Matcher heading = HEADING.matcher(prose(page));
        while (heading.find()) {
            anchors.add(heading.group(1)
                    .toLowerCase(Locale.ROOT)
                    .replaceAll("[^\\w -]", "")
                    .replace(' ', '-'));
        }
        return anchors;
    }

    private static String prose(Path page) throws IOException {
        return CODE_BLOCK.matcher(Files.readString(page)).replaceAll("");
    }
}
