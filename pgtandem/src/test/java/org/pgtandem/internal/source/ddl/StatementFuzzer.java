package org.pgtandem.internal.source.ddl;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.api.FuzzedDataProvider;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.QueryString;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.pg.parser.Token;

/** Any text must be taken apart without an error, and text that we quoted must never end a statement. */
public final class StatementFuzzer {
    private StatementFuzzer() {}

    public static void fuzzerTestOneInput(FuzzedDataProvider data) {
        boolean backslashEscapes = data.consumeBoolean();
        String quoted = data.consumeString(20);
        String text = data.consumeRemainingAsString();
        keepsQuotedTextWhole(quoted, backslashEscapes);
        splitsAgainIntoTheSame(text, backslashEscapes);
        losesNothingBetweenTokens(text, backslashEscapes);
        findsOnlyWhatIsThere(text);
    }

    private static void keepsQuotedTextWhole(String text, boolean backslashEscapes) {
        String statement = "SELECT " + Sql.identifier(text) + ", " + Sql.literal(text) + ", " + Sql.dollarQuote(text);
        assertThat(QueryString.split(statement + ";" + statement, backslashEscapes))
                .containsExactly(statement, statement);
        SqlText tokens = new SqlText(statement, backslashEscapes);
        assertThat(tokens.size()).isEqualTo(6);
        assertThat(tokens.nameAt(1)).containsExactly(text);
    }

    private static void splitsAgainIntoTheSame(String text, boolean backslashEscapes) {
        List<String> statements = QueryString.split(text, backslashEscapes);
        assertThat(statements)
                .containsAll(QueryString.candidatesIn(text, backslashEscapes).statements().stream()
                        .map(CharSequence::toString)
                        .toList());
        // The server would have refused a string whose first statement leaves brackets unmatched.
        statements.stream()
                .limit(1)
                .forEach(first ->
                        assertThat(QueryString.split(first, backslashEscapes)).containsExactly(first));
    }

    private static void losesNothingBetweenTokens(String text, boolean backslashEscapes) {
        SqlText tokens = new SqlText(text, backslashEscapes);
        int end = 0;
        for (int index = 0; index < tokens.size(); index++) {
            Token token = tokens.token(index);
            assertThat(text.substring(end, token.start()).trim()).matches("(?s)|--.*|/\\*.*");
            assertThat(token.end()).isGreaterThan(token.start());
            end = token.end();
        }
        assertThat(tokens.toString()).hasSizeLessThan(1004);
    }

    private static void findsOnlyWhatIsThere(String given) {
        byte[] bytes = given.getBytes(StandardCharsets.UTF_8);
        String text = new String(bytes, StandardCharsets.UTF_8);
        for (String context : List.of("", text, "SQL statement \"" + text, "SQL function \"f\" statement 2")) {
            StatementFinder finder = new StatementFinder();
            finder.setQuery(new ClientQuery().finish(bytes));
            finder.find(new DdlSessionContext(
                            "ALTER TABLE", "", "", false, List.of(), Map.of(), context, 2, Set.of(), List.of(text)))
                    .ifPresent(found -> assertThat(text).contains(found.text()));
        }
    }
}
