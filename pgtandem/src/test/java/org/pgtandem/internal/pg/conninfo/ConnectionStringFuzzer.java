package org.pgtandem.internal.pg.conninfo;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.api.FuzzedDataProvider;
import java.net.URLEncoder;
import java.util.List;
import java.util.Map;

/**
 * What is encoded properly must be read back as it was. Anything else must be read or refused, and no message may show a
 * password that stands before the fault. It opens no file and no connection.
 */
public final class ConnectionStringFuzzer {
    private static final String SECRET = "\u03c0-secret";

    private ConnectionStringFuzzer() {}

    public static void fuzzerTestOneInput(FuzzedDataProvider data) {
        readsBack("u" + data.consumeString(10), "p" + data.consumeString(10), "d" + data.consumeString(10));
        String start = data.pickValue(List.of(
                "",
                "password='" + SECRET + "' ",
                "postgresql://ann:" + SECRET + "@",
                "postgresql://db/shop?password=" + SECRET + "&",
                "jdbc:postgresql://db/shop?password=" + SECRET + "&"));
        String rest = data.consumeRemainingAsString();
        if (!rest.contains(SECRET)) {
            assertThat(shownFor(start + rest)).doesNotContain(SECRET);
        }
    }

    private static void readsBack(String user, String password, String database) {
        if (!UTF_8.newEncoder().canEncode(user + password + database)) {
            return;
        }
        for (String text : List.of(
                "user=%s password=%s dbname=%s".formatted(quoted(user), quoted(password), quoted(database)),
                "postgresql://%s:%s@db/%s".formatted(encoded(user), encoded(password), encoded(database)),
                "jdbc:postgresql://db/%s?user=%s&password=%s"
                        .formatted(encoded(database), encoded(user), encoded(password)))) {
            assertThat(ConnectionString.parse(text).values())
                    .containsEntry(ConnectionKeyword.USER, user)
                    .containsEntry(ConnectionKeyword.PASSWORD, password)
                    .containsEntry(ConnectionKeyword.DBNAME, database);
        }
    }

    private static String shownFor(String text) {
        try {
            ConnectionString parsed = ConnectionString.parse(text);
            if (parsed.values().containsKey(ConnectionKeyword.SERVICE)) {
                return parsed.values().get(ConnectionKeyword.SERVICE);
            }
            ConnectionSettings settings = new ConnectionSettings(parsed, new Environment(Map.of()));
            return settings.user() + Host.listOf(settings) + settings.database() + settings.connectTimeoutSeconds();
        } catch (InvalidSettingException refused) {
            return refused.inOneLine();
        }
    }

    private static String quoted(String value) {
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'";
    }

    private static String encoded(String value) {
        return URLEncoder.encode(value, UTF_8).replace("+", "%20");
    }
}
