package org.pgtandem.internal.target.ddl;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.internal.pg.parser.SqlText;

/** The pairs of versions, and the forms of text, that {@code VersionsTest} does not put to real servers. */
class DialectTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            15 | 16 | CHECK (SYSTEM_USER <> 'system_user' AND t.system_user) | CHECK ("system_user" <> 'system_user' AND t.system_user)
            16 | 18 | CHECK (system_user <> json_value(a) AND json_array(b) IS JSON) | CHECK (system_user <> "json_value"(a) AND json_array(b) IS JSON)
            14 | 15 | SELECT system_user, extract(epoch FROM a), 1e-5, 2e3 | SELECT system_user, extract(epoch FROM a), 1e-5, 2e3
            13 | 14 | SELECT extract("Year" FROM a), t.extract(b) | SELECT pg_catalog.date_part('Year', a), t.extract(b)
            18 | 15 | SELECT 0b101, 0o17, 1_0.5_5, a_1 | SELECT 5, 15, 10.55, a_1
            17 | 18 | CREATE UNLOGGED TABLE t (a int) | CREATE UNLOGGED TABLE t (a int)
            15 | 18 | CREATE FUNCTION f() RETURNS text AS E'SELECT\\nsystem_user, \\'system_user\\'' LANGUAGE 'sql' | CREATE FUNCTION f() RETURNS text AS E'SELECT\\n"system_user", \\'system_user\\'' LANGUAGE 'sql'
            15 | 18 | CREATE FUNCTION f() RETURNS int AS $$ DECLARE json_value json; $$ LANGUAGE plpgsql | CREATE FUNCTION f() RETURNS int AS $$ DECLARE json_value json; $$ LANGUAGE plpgsql
            15 | 18 | CREATE FUNCTION f() RETURNS int AS $$ system_user = 1 $$ LANGUAGE plpython3u | CREATE FUNCTION f() RETURNS int AS $$ system_user = 1 $$ LANGUAGE plpython3u
            15 | 18 | DO 'BEGIN ALTER TABLE t ADD CHECK (system_user = ''a''); END' | DO 'BEGIN ALTER TABLE t ADD CHECK ("system_user" = ''a''); END'
            """)
    void changesOnlyWhatTheTargetWouldReadOtherwise(int source, int target, String given, String expected) {
        assertThat(new Dialect(source, target).translate(given)).isEqualTo(expected);
    }

    @Test
    void marksStringsWithEscapesForAVersionThatHasOnlyStandardOnes() {
        SqlText statement = new SqlText("COMMENT ON TABLE t IS 'it\\'s'", true);
        assertThat(new Dialect(18, 19).translate(statement).text()).isEqualTo("COMMENT ON TABLE t IS  E'it\\'s'");
        assertThat(new Dialect(17, 18).translate(statement).text()).isEqualTo(statement.text());
    }

    @Test
    void refusesANumberInABodyThatTheTargetWouldReadAsAnotherWithALabel() {
        String function = "CREATE FUNCTION f() RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN %s; END $$";
        assertThat(new Dialect(16, 14).obstacle(function.formatted("1_000")))
                .hasValueSatisfying(cause -> assertThat(cause).contains("1_000"));
        assertThat(new Dialect(18, 13).obstacle(function.formatted("0x1F"))).isPresent();
        assertThat(new Dialect(18, 13).obstacle(function.formatted("a_1 + length('1_000')")))
                .isEmpty();
        assertThat(new Dialect(18, 16).obstacle(function.formatted("1_000"))).isEmpty();
        assertThat(new Dialect(18, 13).obstacle("CREATE VIEW v AS SELECT 1_000"))
                .isEmpty();
    }

    @Test
    void shortensANameAsTheServerDoes() {
        String made = "t".repeat(27) + "_" + "c".repeat(26) + "_not_null";
        assertThat(NotNullClauses.unusedName("t".repeat(40), "c".repeat(40), Set.of()))
                .isEqualTo(made);
        assertThat(NotNullClauses.unusedName("t".repeat(40), "c".repeat(40), Set.of(made)))
                .isEqualTo("t".repeat(26) + "_" + "c".repeat(26) + "_not_null1");
    }
}
