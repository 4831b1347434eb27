package org.pgtandem.internal.schema;

import static java.util.stream.Collectors.joining;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.pgtandem.internal.util.Resources;

/**
 * Assembles the SQL that describes objects: as one query for {@link ModelReader}, and as a function for the event triggers.
 * Both give the JSON that {@link ModelJson} reads.
 */
public final class ModelQuery {
    private static final String PARTS = Resources.read(ModelQuery.class, "parts.sql");
    private static final String JSON = Resources.read(ModelQuery.class, "json.sql");
    private static final String OTHER_KINDS = "0";

    /** The sections of {@code model.sql}, by the OID of the catalog that each reads. */
    private static final Map<String, String> SECTIONS = sections();

    private ModelQuery() {}

    /** Returns a query for the catalog rows of the parts of the roots in an expression of type {@code oid[]}. */
    public static String parts(String roots) {
        return PARTS.replace("@ROOTS@", roots);
    }

    /**
     * Returns the body of a PL/pgSQL function that describes the objects in its parameter {@code keys}, as a JSON array. It
     * prints definitions only if its parameter {@code prints} is true, and a view's only if the transaction has changed it.
     * Each section is a statement of its own, since starting a large plan takes longer than most DDL.
     */
    public static String functionBody(int major) {
        return SECTIONS.keySet().stream()
                .filter(catalog -> !catalog.equals(OTHER_KINDS))
                .map(catalog -> "IF '" + catalog + "' = ANY (catalogs) THEN objects := objects || ARRAY("
                        + describing(section(catalog, "unnest(keys) key"), major, "prints", "false")
                        + "); END IF;\n")
                .collect(joining(
                        "",
                        "DECLARE objects text[];"
                                + " catalogs constant text[] := ARRAY(SELECT DISTINCT split_part(unnest(keys), '/', 1)); BEGIN\n",
                        "RETURN '[' || coalesce(array_to_string(objects, ','), '') || ']'; END"));
    }

    /**
     * Returns a query for roots and all their parts. Its parameters are the ids of the roots whose kinds the model knows,
     * their OIDs, and then the catalogs, OIDs and owners of the other roots.
     */
    static String forRoots(int major) {
        return "WITH roots (keys, oids) AS (SELECT ?::text[], ?::oid[]),"
                + " keys (key) AS (SELECT unnest(keys) FROM roots UNION SELECT key FROM ("
                + parts("(SELECT oids FROM roots)::oid[]") + ") parts),"
                + " others (catalog, oid, owner) AS (SELECT * FROM unnest(?::oid[], ?::oid[], ?::name[]))\n"
                + describing(
                        SECTIONS.keySet().stream()
                                .map(catalog -> section(catalog, "keys"))
                                .collect(joining("\nUNION ALL ")),
                        major,
                        "true",
                        "true");
    }

    private static String section(String catalog, String keys) {
        return String.valueOf(SECTIONS.get(catalog))
                .replace(
                        "@WANTED@",
                        "(SELECT split_part(key, '/', 2)::oid, split_part(key, '/', 3)::int2 FROM " + keys
                                + " WHERE starts_with(key, '" + catalog + "/') OFFSET 0) wanted (oid, number)");
    }

    private static String describing(String sections, int major, String prints, String printsOlder) {
        return JSON.replace("@DESCRIBED@", sections)
                .replace("@PRINTS@", prints)
                .replace("@PRINTS_OLDER@", printsOlder)
                .replace("@COMPRESSION@", major >= 14 ? "attcompression" : "''")
                .replace("@ENFORCED@", major >= 18 ? "c.conenforced" : "true");
    }

    private static Map<String, String> sections() {
        Map<String, String> sections = new LinkedHashMap<>();
        Matcher section = Pattern.compile("(?ms)^-- (\\d+)\n(.*?)(?=^-- \\d+\n|\\z)")
                .matcher(Resources.read(ModelQuery.class, "model.sql"));
        while (section.find()) {
            sections.put(section.group(1), section.group(2));
        }
        return sections;
    }
}
