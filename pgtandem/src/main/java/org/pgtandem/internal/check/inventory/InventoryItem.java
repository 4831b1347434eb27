package org.pgtandem.internal.check.inventory;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.pgtandem.internal.pg.catalog.Keywords;

/**
 * One object of a database.
 *
 * @param identity its type and name as {@code pg_identify_object} gives them, such as {@code index public.by_day}
 * @param schema empty if it is in none; for a schema, its own name
 * @param extension the name of the extension that it is a member of, or empty
 */
record InventoryItem(DependencyAddress address, String identity, String schema, String extension, Trait trait) {
    /** A property of an object, read from the catalog, that affects whether the target must have it. */
    enum Trait {
        NONE,
        OURS,
        PROVIDERS,
        REPACK,
        PUBLISHING,
        INVALID,
        SYSTEM_COLLATION,
        DEFAULT_PRIVILEGES,
        FOREIGN_KEY
    }

    private static final Pattern QUOTED = Pattern.compile("\"((?:[^\"]|\"\")*+)\"");
    private static final Pattern PLAIN = Pattern.compile("[a-z_][a-z0-9_]*");

    /**
     * Returns an identity in a form that is the same on all major versions. Unneeded quotes are removed, because each
     * version quotes its own keywords, and later ones have more.
     */
    static String keyOf(String identity) {
        return QUOTED.matcher(Keywords.normalize(identity))
                .replaceAll(name -> Matcher.quoteReplacement(
                        PLAIN.matcher(name.group(1)).matches() ? name.group(1) : name.group()));
    }

    String key() {
        return keyOf(identity);
    }

    boolean isInExtension() {
        return !extension.isEmpty();
    }
}
