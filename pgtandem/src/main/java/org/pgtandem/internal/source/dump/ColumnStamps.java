package org.pgtandem.internal.source.dump;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Removes the column option {@code pg_attver} from a definition. Releases such as 15.20 set it on each column
 * automatically. Their own pg_dump hides it, but a pg_dump that was released earlier writes it out, even one of a later
 * major version, and a server that was released earlier rejects it.
 */
final class ColumnStamps {
    private static final String OPTION = "pg_attver=";
    private static final String NAME = "(?:\"[^\"]*+\"|[^\\s\"])++";

    /**
     * Matches a statement that sets a column's options. Strings and quoted names are matched too, so that nothing
     * inside them is mistaken for a statement.
     */
    private static final Pattern TOKEN = Pattern.compile("'[^']*+'|\"[^\"]*+\"|(?m)^(ALTER [A-Z ]+ ONLY " + NAME
            + " ALTER COLUMN " + NAME + " SET \\()([^)]*+)\\);\\n");

    private ColumnStamps() {}

    static String without(String kind, String definition) {
        boolean hasColumns = kind.endsWith("TABLE") || kind.endsWith("VIEW");
        return hasColumns && definition.contains(OPTION)
                ? TOKEN.matcher(definition)
                        .replaceAll(token -> Matcher.quoteReplacement(
                                token.group(1) == null ? token.group() : statement(token.group(1), token.group(2))))
                : definition;
    }

    private static String statement(String head, String options) {
        String others = Stream.of(options.split(", ", -1))
                .filter(option -> !option.startsWith(OPTION))
                .collect(Collectors.joining(", "));
        return others.isEmpty() ? "" : head + others + ");\n";
    }
}
