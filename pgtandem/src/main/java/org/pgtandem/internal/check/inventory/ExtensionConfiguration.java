package org.pgtandem.internal.check.inventory;

import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;

/** Reads which tables and sequences of extensions hold user data, as marked by {@code pg_extension_config_dump}. */
public final class ExtensionConfiguration {
    private ExtensionConfiguration() {}

    /**
     * Returns, by relation OID, the condition that selects the user's rows. The other rows come from the extension's
     * script, and vary with its version.
     */
    public static Map<Long, String> conditions(PgConnection connection) {
        return connection
                .query(
                        "SELECT relation, condition FROM pg_extension, unnest(extconfig, extcondition) marked (relation, condition)",
                        row -> Map.entry(row.number(1), conditionOf(row.text(2))))
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue, (one, other) -> one));
    }

    /** Turns a WHERE clause into a condition. A newline is appended because the clause may end in a comment. */
    private static String conditionOf(String clause) {
        return clause.isBlank() ? "true" : clause.replaceFirst("(?i)^\\s*WHERE\\b", "") + "\n";
    }
}
