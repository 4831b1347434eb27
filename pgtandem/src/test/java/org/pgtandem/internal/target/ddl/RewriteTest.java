package org.pgtandem.internal.target.ddl;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.testing.Pair;

/** DDL that rewrites a table with values which are not in the stream. */
class RewriteTest {
    @Test
    void readersKeepTheOldRowsUnlessTheStatementFailsOnThemOrWouldActTwice() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE TABLE price (id int PRIMARY KEY, amount text); INSERT INTO price VALUES (1, '10'), (2, '20');
                    CREATE TABLE log (id int);
                    CREATE FUNCTION noted() RETURNS int LANGUAGE sql AS 'INSERT INTO public.log VALUES (1) RETURNING id';
                    CREATE DOMAIN stamp AS int DEFAULT noted();
                    """);
            assertThat(rowsDuringCopy(pair, "ALTER TABLE price ADD token uuid DEFAULT gen_random_uuid()"))
                    .isEqualTo("2");
            assertThat(rowsDuringCopy(pair, "ALTER TABLE price ADD a int DEFAULT noted()"))
                    .isEqualTo("0");
            assertThat(rowsDuringCopy(pair, "ALTER TABLE price ADD b stamp")).isEqualTo("0");
            pair.target.sql("UPDATE price SET amount = 'none' WHERE id = 1");
            assertThat(rowsDuringCopy(pair, "ALTER TABLE price ALTER amount TYPE int USING trim(amount)::int"))
                    .isEqualTo("0");
            assertThat(rowsDuringCopy(pair, "ALTER TABLE price ALTER amount TYPE numeric USING amount / 10.0"))
                    .isEqualTo("2");
        }
    }

    private static String rowsDuringCopy(Pair pair, String ddl) {
        AtomicReference<String> seen = new AtomicReference<>();
        pair.once(FaultPoint.COPY_BEGUN, () -> seen.set(pair.target.sql("SELECT count(*) FROM price")));
        pair.source.sql(ddl);
        pair.assertCatchesUp();
        return seen.get();
    }
}
