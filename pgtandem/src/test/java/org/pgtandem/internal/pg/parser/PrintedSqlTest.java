package org.pgtandem.internal.pg.parser;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

class PrintedSqlTest {
    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '`',
            value = {
                "((a AND b) OR c) | (a AND (b OR c))",
                "((NOT (a AND b)) AND c) | ((NOT a) AND b AND c)",
                "(ARRAY['a', 'b'])::text[] | ARRAY[('a')::text, ('c')::text]",
                "(ARRAY[1])::integer[] | ARRAY[(1)::bigint]",
                "SELECT 'a'::text AS kind | SELECT 'a'::text AS sort",
                "(x = 'a  b') | (x = 'a b')"
            })
    void otherMeaningsStayApart(String one, String other) {
        assertThat(PrintedSql.canonical(one)).isNotEqualTo(PrintedSql.canonical(other));
    }

    @Test
    void aRestoredSchemaVerifiesUntilItsMeaningChanges() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE.get(), Servers.OLDEST_TARGET.get())) {
            pair.replicate("""
                    CREATE TABLE t (id int PRIMARY KEY, s varchar(9) CHECK (s IN ('a', 'b')), n int CHECK (n BETWEEN 1 AND 5 AND n <> 3));
                    CREATE INDEX ON t (id) WHERE s NOT IN ('a', 'b') OR (id, n) <> (1, 2) OR n = 4;
                    CREATE VIEW u AS SELECT 'a' AS kind, id, s, NULL::timestamptz AS at FROM t UNION ALL SELECT 'b', 1, 'c', '2020-01-01' UNION ALL SELECT NULL, NULL, NULL, NULL;
                    CREATE POLICY p ON t USING (s IN ('a', 'b') AND EXISTS (SELECT 'x'));
                    """);
            pair.assertVerifies();
            pair.target.sql("ALTER TABLE t DROP CONSTRAINT t_s_check, ADD CHECK (s IN ('a', 'c'))");
            assertThat(pair.verify(VerifyOptions.defaults()).comparisons())
                    .anyMatch(each -> each.outcome() == Comparison.Outcome.DIFFERENT);
        }
    }
}
