package org.pgtandem.internal.source.ddl;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.TreeSet;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.internal.pg.parser.SqlText;

class TableSourcesTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            SELECT * FROM s.a x, ONLY "B" JOIN c ON x.i = c.i, d ORDER BY i, j | B a c d
            SELECT * FROM (a JOIN b USING (i, j)), (SELECT i, j FROM c) s      | a b c
            SELECT (SELECT e FROM a), ARRAY[1, (TABLE b)] FROM c GROUP BY i, j | a b c
            SELECT * FROM a UNION SELECT i, j FROM b EXCEPT TABLE c            | a b c
            SELECT * FROM unnest(ARRAY[i, j]) WITH ORDINALITY u, a             | a
            SELECT * FROM (VALUES (i, j), (k, l)) v, LATERAL (TABLE a) s       | a
            SELECT extract(year FROM d), i IS DISTINCT FROM j FROM a           | a
            SELECT i AS distinct FROM a                                        | a
            SELECT i AS values, j FROM a JOIN b ON a.order = b.select, c       | a b c
            SELECT * FROM a "where", b                                         | a b
            WITH w AS (SELECT * FROM a) SELECT * FROM w WITH DATA              | a w
            """)
    void findsEveryRelationThatAQueryReads(String query, String relations) {
        TableSources sources = TableSources.ofQuery(SqlText.of("CREATE TABLE t (x, y) AS " + query))
                .orElseThrow();
        assertThat(String.join(" ", new TreeSet<>(sources.relations()))).isEqualTo(relations);
    }
}
