package org.pgtandem.internal.pg.catalog;

import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The words that were ordinary names in PostgreSQL 13, and that a later version accepts as a name only in quotes. */
public final class Keywords {
    /**
     * The only one of these words that is fully reserved. The others may still name a table or a column, but no
     * function or type.
     */
    public static final String RESERVED = "system_user";

    private static final Map<String, Integer> SINCE = Map.ofEntries(
            Map.entry(RESERVED, 16),
            Map.entry("json_array", 16),
            Map.entry("json_arrayagg", 16),
            Map.entry("json_object", 16),
            Map.entry("json_objectagg", 16),
            Map.entry("json", 17),
            Map.entry("json_exists", 17),
            Map.entry("json_query", 17),
            Map.entry("json_scalar", 17),
            Map.entry("json_serialize", 17),
            Map.entry("json_table", 17),
            Map.entry("json_value", 17),
            Map.entry("merge_action", 17));

    /** A regular expression for any of these words, which means the same to Java and to the server. */
    public static final String PATTERN = SINCE.keySet().stream().sorted().collect(Collectors.joining("|", "(", ")"));

    private static final Pattern BY_VERSION = Pattern.compile('"' + PATTERN + "\"|\\bpg_catalog\\.(json)\\b");

    private Keywords() {}

    /** Returns the words that are keywords in the newer major version and not in the older. */
    public static Set<String> addedBetween(int older, int newer) {
        return SINCE.entrySet().stream()
                .filter(since -> older < since.getValue() && since.getValue() <= newer)
                .map(Map.Entry::getKey)
                .collect(Collectors.toUnmodifiableSet());
    }

    /**
     * Normalizes a name that a server has printed, so that it is the same for all versions. Only some versions quote
     * these words, and only those before 17 qualify the type json with its schema. The result is for comparing, and is
     * not always valid SQL.
     */
    public static String normalize(String printed) {
        return BY_VERSION.matcher(printed).replaceAll("$1$2");
    }
}
