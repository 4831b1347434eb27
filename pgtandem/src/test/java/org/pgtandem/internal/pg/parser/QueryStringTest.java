package org.pgtandem.internal.pg.parser;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class QueryStringTest {
    @ParameterizedTest
    @ValueSource(
            strings = {
                "SELECT ';', \";\", $$;$$, $a$ $$; $a$, E'\\';', 'it''s;'",
                "SELECT a$b$, 1 /* ; /* ; */ ; */ + 2",
                "SELECT E'a'\n'\\';'",
                "SELECT 1 -- ;\n+ $1",
                "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2)",
                "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; SELECT 2; END",
                "CREATE PROCEDURE p() BEGIN ATOMIC END"
            })
    void keepsAStatementWhole(String statement) {
        assertThat(QueryString.split("BEGIN; -- first\n" + statement + " /* last */;; END", false))
                .containsExactly("BEGIN", statement, "END");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "create user mapping for public server s | true",
                "CREATE USER mapping | false",
                "ALTER ROLE r SET work_mem = 1000 | false",
                "ALTER EVENT TRIGGER t DISABLE | false",
                "GRANT r TO s | false",
                "GRANT CREATE ON DATABASE d TO r | false",
                "GRANT SELECT ON parameter TO r | true",
                "REVOKE SET ON PARAMETER work_mem FROM r | false",
                "COMMENT ON ROLE r IS NULL | false",
                "COMMENT ON TABLE role IS NULL | true",
                "DROP OWNED BY r | true",
                "REFRESH MATERIALIZED VIEW v | true",
                "TRUNCATE t | false"
            })
    void knowsWhichStatementsFireATrigger(String statement, boolean fires) {
        assertThat(QueryString.candidatesIn("BEGIN;" + statement, false).statements())
                .hasSize(fires ? 1 : 0);
    }
}
