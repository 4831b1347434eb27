package org.pgtandem.internal.pg.catalog;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.api.BugDetectors;
import com.code_intelligence.jazzer.api.FuzzedDataProvider;
import com.code_intelligence.jazzer.api.SilentCloseable;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.model.PgtandemException;

/**
 * A pattern is matched both here and by the source's event triggers. So one that we accept must be valid on a real server,
 * and match the same names there. A name that we print must match itself.
 */
public final class PatternFuzzer {
    private static final String ALPHABET = "ab1\u00e9A_ \n\\d:^$&,-+*?.|\"()[]{}";
    private static PreparedStatement onServer;

    private PatternFuzzer() {}

    public static void fuzzerInitialize() throws SQLException {
        int testServer = Integer.getInteger("port");
        SilentCloseable unused = BugDetectors.allowNetworkConnections(
                (host, port) -> host.matches("localhost|127\\.0\\.0\\.1") && port == testServer);
        onServer = DriverManager.getConnection("jdbc:postgresql://127.0.0.1:" + testServer + "/postgres?user=postgres")
                .prepareStatement("SELECT ?::name ~ ('^(' || ? || ')$')");
    }

    public static void fuzzerTestOneInput(FuzzedDataProvider data) throws SQLException {
        String name = text(data, 6);
        assertThat(new NamePattern(Sql.readable(name)).matches(table(name))).isTrue();
        NamePattern pattern;
        try {
            pattern = new NamePattern(text(data, 14));
        } catch (PgtandemException refused) {
            return;
        }
        if (pattern.schemaExpression().isEmpty()) {
            onServer.setString(1, name);
            onServer.setString(2, pattern.nameExpression());
            try (ResultSet row = onServer.executeQuery()) {
                row.next();
                assertThat(pattern.matches(table(name)))
                        .as("%s against %s", pattern.nameExpression(), name)
                        .isEqualTo(row.getBoolean(1));
            } catch (SQLException invalid) {
                throw new AssertionError("the server refuses " + pattern.nameExpression(), invalid);
            }
        }
    }

    private static String text(FuzzedDataProvider data, int longest) {
        StringBuilder text = new StringBuilder();
        for (int left = data.consumeInt(1, longest); left > 0; left--) {
            text.append(ALPHABET.charAt(data.consumeInt(0, ALPHABET.length() - 1)));
        }
        return text.toString();
    }

    private static Relation table(String name) {
        return new Relation(1, new TableName("public", name), 'r', true, false, List.of());
    }
}
