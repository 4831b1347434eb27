package org.pgtandem.internal.pg.catalog;

import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.Sql;

/** A setting that new sessions of a role or a database begin with. */
public record DefaultSetting(String name, String value) {
    /** Parses a {@code name=value} entry of {@code pg_db_role_setting.setconfig}. */
    public static DefaultSetting parse(String entry) {
        int equals = entry.indexOf('=');
        return new DefaultSetting(entry.substring(0, equals).toLowerCase(Locale.ROOT), entry.substring(equals + 1));
    }

    /**
     * Returns the script that stores this default, to be run inside a transaction. A value that is a list of names is
     * set locally and stored with FROM CURRENT, since ALTER would treat a string literal as one name.
     *
     * @param alter the start of the statement, such as {@code ALTER ROLE "app"}
     */
    public String script(String alter) {
        String set = alter + " SET " + Sql.identifier(name);
        if (!name.matches("search_path|temp_tablespaces|(session|local)_preload_libraries")) {
            return set + " = " + Sql.literal(value);
        }
        return loads() + "SELECT pg_catalog.set_config(" + Sql.literal(name) + ", " + Sql.literal(value) + ", true); "
                + set + " FROM CURRENT; SET LOCAL search_path = pg_catalog, pg_temp";
    }

    /**
     * Returns a LOAD for each library that the setting names, so that a missing one fails the script. The server would
     * otherwise store the name, and then refuse every connection.
     */
    private String loads() {
        if (!name.endsWith("_libraries")) {
            return "";
        }
        return Pattern.compile("\"((?:[^\"]|\"\")*)\"|[^,\\s]+")
                .matcher(value)
                .results()
                .map(item ->
                        item.group(1) == null ? item.group() : item.group(1).replace("\"\"", "\""))
                .filter(library -> !library.isEmpty())
                .map(library ->
                        name.startsWith("local") && !library.contains("/") ? "$libdir/plugins/" + library : library)
                .map(library -> "LOAD " + Sql.literal(library) + "; ")
                .collect(Collectors.joining());
    }
}
