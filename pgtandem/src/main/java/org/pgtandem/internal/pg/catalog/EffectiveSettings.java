package org.pgtandem.internal.pg.catalog;

import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;

/**
 * The settings that can change an expression's result, with the values that a new session of a database gets if neither
 * its role nor its client sets any. Those are the database's defaults, or else the server's. Custom settings may be
 * secret, so the values are neither logged nor stored. Immutable.
 */
public final class EffectiveSettings {
    private static final List<String> NAMES = List.of(
            "search_path",
            "timezone",
            "timezone_abbreviations",
            "datestyle",
            "intervalstyle",
            "lc_monetary",
            "lc_numeric",
            "lc_time",
            "default_text_search_config",
            "extra_float_digits",
            "bytea_output",
            "xmlbinary",
            "standard_conforming_strings");

    /** The values of {@code pg_settings.source} that mean our role or our connection has set the value. */
    private static final Set<String> SET_BY_US = Set.of("user", "database user", "client", "session");

    private static final String OURS = "pgtandem.";

    private static final Pattern SECRET = Pattern.compile("pass|pwd|secret|key|token|credential|salt");

    private static final String OF_DATABASE = """
            SELECT unnest(setconfig) FROM pg_db_role_setting
            WHERE setrole = 0 AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database())) ORDER BY setdatabase
            """;

    /**
     * Finds the custom settings that function bodies pass to {@code current_setting}. {@code pg_settings} does not list
     * custom settings.
     */
    private static final String NAMED_IN_BODIES = """
            SELECT DISTINCT found[1] FROM pg_proc, regexp_matches(prosrc, 'current_setting\\s*\\(\\s*''+([\\w$]+(?:\\.[\\w$]+)+)''', 'gi') found
            WHERE oid >= 16384 AND prosrc ILIKE '%current_setting%'
            """;

    /**
     * Finds the constants that parsed expressions pass to {@code current_setting}, as bytes. It searches the node
     * trees, because deparsing them would wait for locks.
     */
    private static final String NAMED_IN_TREES = """
            SELECT DISTINCT found[1] FROM (
                SELECT conbin FROM pg_constraint WHERE oid >= 16384
                UNION ALL SELECT ev_action FROM pg_rewrite WHERE oid >= 16384 @BODIES@) code (tree),
                regexp_matches(tree::text, ':funcid (?:2077|3294) [^}]*:constvalue \\d+ \\[ ([\\d ]+) \\]', 'g') found
            WHERE tree::text ~ ':funcid (2077|3294) '
            """;

    private final Map<String, String> values;
    private final List<String> version;

    private EffectiveSettings(Map<String, String> values, List<String> version) {
        this.values = Map.copyOf(values);
        this.version = version;
    }

    /**
     * Reads the settings through a short-lived new connection, since a session keeps the defaults with which it began.
     */
    public static EffectiveSettings read(PgConnection connection) {
        List<String> version = versionOf(connection);
        try (PgConnection fresh = connection.openWithServersTimeZone("pgtandem lookup")) {
            Map<String, String> ofDatabase = new HashMap<>();
            for (String entry : connection.queryStrings(OF_DATABASE)) {
                int equals = entry.indexOf('=');
                ofDatabase.put(entry.substring(0, equals).toLowerCase(Locale.ROOT), entry.substring(equals + 1));
            }
            Map<String, String> values = new TreeMap<>();
            ofDatabase.forEach((name, value) -> {
                if (name.contains(".") && !SECRET.matcher(name).find()) {
                    values.put(name, value);
                }
            });
            for (String name : namedInCode(connection)) {
                Optional.ofNullable(ofDatabase.get(name))
                        .or(() -> serverValue(fresh, name))
                        .ifPresent(value -> values.put(name, value));
            }
            values.putAll(fromPgSettings(fresh, ofDatabase));
            // Leave out extensions' settings that not every role may change, such as those for auditing. They affect no
            // result.
            if (values.keySet().stream().anyMatch(name -> name.contains("."))) {
                fresh.queryStrings("SELECT lower(name) FROM pg_settings WHERE name LIKE '%.%' AND context <> 'user'")
                        .forEach(values::remove);
            }
            values.keySet().removeIf(name -> name.startsWith(OURS));
            return new EffectiveSettings(values, version);
        }
    }

    /**
     * Returns the values by setting name in lower case. {@code datestyle} has the form that SHOW gives, as in
     * {@code German, DMY}.
     */
    public Map<String, String> values() {
        return values;
    }

    /**
     * Returns this object, or reads the settings again if they may have changed. That usually takes one query, provided
     * the connection is the same each time.
     */
    public EffectiveSettings refreshed(PgConnection connection) {
        return version.equals(versionOf(connection)) ? this : read(connection);
    }

    /**
     * Returns values that change when the settings may have. The highest function and rule OIDs stand in for the
     * setting names in code, which would take too long to search for each time. Our own functions and views do not
     * count.
     */
    private static List<String> versionOf(PgConnection connection) {
        return connection.queryStrings("""
                SELECT pg_conf_load_time()::text
                UNION ALL SELECT md5(coalesce(string_agg(setconfig::text, ' ' ORDER BY setdatabase), '')) FROM pg_db_role_setting WHERE setrole = 0
                UNION ALL SELECT concat_ws(' ', (SELECT max(oid) FROM pg_proc WHERE pronamespace IS DISTINCT FROM to_regnamespace('pgtandem')),
                    (SELECT max(oid) FROM pg_rewrite WHERE (SELECT relnamespace FROM pg_class WHERE oid = ev_class) IS DISTINCT FROM to_regnamespace('pgtandem')))
                """);
    }

    private static List<String> namedInCode(PgConnection connection) {
        String bodies = connection.major() >= 14 ? "UNION ALL SELECT prosqlbody FROM pg_proc WHERE oid >= 16384" : "";
        Stream<String> inTrees = connection.queryStrings(NAMED_IN_TREES.replace("@BODIES@", bodies)).stream()
                .map(bytes -> Stream.of(bytes.split(" "))
                        .skip(Integer.BYTES)
                        .map(each -> Character.toString(Integer.parseInt(each)))
                        .collect(Collectors.joining()));
        return Stream.concat(connection.queryStrings(NAMED_IN_BODIES).stream(), inTrees)
                .filter(name -> name.matches("[\\w$]+(\\.[\\w$]+)+"))
                .map(name -> name.toLowerCase(Locale.ROOT))
                .filter(name -> !name.startsWith(OURS))
                .distinct()
                .toList();
    }

    /**
     * Returns the server's value of a custom setting. If our role overrides the setting, the value is looked up in the
     * configuration files.
     */
    private static Optional<String> serverValue(PgConnection fresh, String name) {
        return fresh.queryBoolean("""
                        SELECT true FROM pg_db_role_setting, unnest(setconfig) entry
                        WHERE setrole = (SELECT oid FROM pg_roles WHERE rolname = session_user) AND lower(split_part(entry, '=', 1)) = ?
                        """, name)
                ? configFileValue(fresh, name)
                : fresh.queryFirst(
                        "SELECT value FROM current_setting(?, true) value WHERE value IS NOT NULL AND NOT EXISTS (SELECT FROM pg_settings WHERE name = ?)",
                        row -> row.text(1),
                        name,
                        name);
    }

    /** Returns the values of the relevant settings that {@code pg_settings} lists. */
    private static Map<String, String> fromPgSettings(PgConnection fresh, Map<String, String> ofDatabase) {
        record Listed(String name, String value, String source, String builtIn) {
            static Listed read(Row row) {
                return new Listed(
                        row.text(1).toLowerCase(Locale.ROOT),
                        String.valueOf(row.textOrNull(2)),
                        row.text(3),
                        String.valueOf(row.textOrNull(4)));
            }
        }
        // Reset the settings, because pg_settings shows a default's source only while the default is in force. The
        // query below does not depend on the search path.
        fresh.execute("BEGIN;"
                + NAMES.stream()
                        .map(name -> "SET LOCAL " + name + " TO DEFAULT;")
                        .collect(Collectors.joining()));
        List<Listed> all = fresh.queryUnprepared(
                "SELECT name, setting, source, boot_val FROM pg_catalog.pg_settings", Listed::read);
        fresh.execute("ROLLBACK");
        Map<String, String> values = new HashMap<>();
        for (Listed each : all) {
            String name = each.name();
            if (name.equals("datestyle")) {
                // The driver's startup message replaces the output format, and keeps the server's order of fields.
                String ofServer =
                        dateStyle(each.value(), configFileValue(fresh, name).orElse(""));
                values.put(name, dateStyle(ofServer, ofDatabase.getOrDefault(name, "")));
            } else if (!SET_BY_US.contains(each.source())) {
                if (NAMES.contains(name)
                        || (name.contains(".")
                                && !each.source().equals("default")
                                && !SECRET.matcher(name).find())) {
                    values.put(name, each.value());
                }
            } else if (NAMES.contains(name)) {
                values.put(
                        name,
                        Optional.ofNullable(ofDatabase.get(name))
                                .or(() -> configFileValue(fresh, name))
                                .orElseGet(() -> switch (name) {
                                    case "timezone" -> fresh.queryString("SHOW log_timezone");
                                    case "timezone_abbreviations" -> "Default";
                                    default -> each.builtIn();
                                }));
            }
        }
        return values;
    }

    /**
     * Returns the result of {@code SET datestyle}, whose value may replace the output format, the order of fields or
     * both.
     */
    private static String dateStyle(String before, String assigned) {
        String[] parts = before.split(", ", 2);
        String words = assigned.toLowerCase(Locale.ROOT);
        for (String style : List.of("ISO", "SQL", "Postgres", "German")) {
            parts[0] = words.contains(style.toLowerCase(Locale.ROOT)) ? style : parts[0];
        }
        if (words.contains("ymd")) {
            parts[1] = "YMD";
        } else if (words.matches(".*(mdy|noneuro|\\bus\\b).*")) {
            parts[1] = "MDY";
        } else if (words.matches(".*(dmy|euro|german).*")) {
            parts[1] = "DMY";
        }
        return String.join(", ", parts);
    }

    /**
     * Returns a setting's value in the server's configuration files. It is empty if they have none, or if our role may
     * not read them.
     */
    private static Optional<String> configFileValue(PgConnection fresh, String name) {
        return fresh.queryBoolean(
                        "SELECT has_table_privilege('pg_file_settings', 'SELECT') AND has_function_privilege('pg_show_all_file_settings()', 'EXECUTE')")
                ? fresh.queryFirst(
                        "SELECT setting FROM pg_file_settings WHERE lower(name) = ? AND error IS NULL ORDER BY seqno DESC",
                        row -> row.text(1),
                        name)
                : Optional.empty();
    }
}
