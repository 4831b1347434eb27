package org.pgtandem;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Released;

/** What the released library has stored opens whole. */
class ReleasedFormatsTest {
    @Test
    void aBacklogWithRowsOfTheDdlLogIsApplied() {
        try (Pair pair = new Pair()) {
            pair.source.sql("CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE keyless (n int)");
            Released.run(pair, "default", "run");
            pair.source.sql("""
                    INSERT INTO t DEFAULT VALUES; ALTER TABLE t ADD at timestamptz DEFAULT now();
                    CREATE TABLE earlier (n int); INSERT INTO earlier VALUES (1); UPDATE earlier SET n = 2
                    """);
            pair.start();
            pair.await();
            pair.source.sql("CREATE TABLE later (n int); INSERT INTO later VALUES (1); CREATE INDEX ON t (at)");
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
            assertThat(pair.source.leftovers() + pair.target.leftovers()).isEmpty();
        }
    }
}
