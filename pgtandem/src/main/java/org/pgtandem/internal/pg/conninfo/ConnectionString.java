package org.pgtandem.internal.pg.conninfo;

import java.util.Map;
import java.util.regex.Pattern;

/**
 * The options in a connection string of any form, before defaults are added.
 *
 * @param driverProperties the parameters of a JDBC URL that libpq has no option for
 */
public record ConnectionString(Map<ConnectionKeyword, String> values, Map<String, String> driverProperties) {
    private static final Pattern URI_SCHEME = Pattern.compile("postgres(ql)?://");
    private static final Pattern MISTYPED_URI = Pattern.compile("[^=]*(:/|:[^=]*@).*", Pattern.DOTALL);

    public static ConnectionString parse(String text) {
        // A string that was read from a file may include that file's byte order mark and line end.
        String trimmed = TextFile.withoutByteOrderMark(text).strip();
        if (trimmed.startsWith(JdbcUrl.PREFIX)) {
            return JdbcUrl.parse(trimmed);
        }
        return new ConnectionString(libpqValues(trimmed), Map.of());
    }

    private static Map<ConnectionKeyword, String> libpqValues(String text) {
        if (URI_SCHEME.matcher(text).lookingAt()) {
            return ConnectionUri.parse(text.substring(text.indexOf("//") + 2));
        }
        if (MISTYPED_URI.matcher(text).matches()) {
            throw new InvalidSettingException(
                    "the text looks like a URI, but not one for PostgreSQL",
                    "Begin it with postgresql://, postgres:// or jdbc:postgresql://.");
        }
        if (text.contains("=")) {
            return KeyValueString.parse(text);
        }
        return text.isEmpty() ? Map.of() : Map.of(ConnectionKeyword.DBNAME, text);
    }

    @Override
    public String toString() {
        return "ConnectionString" + values.keySet();
    }
}
