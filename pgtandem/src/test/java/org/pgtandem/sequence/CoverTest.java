package org.pgtandem.sequence;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Endpoint;
import org.pgtandem.connect.Side;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

class CoverTest {
    @Test
    void aFewSequencesAreCostlyOnlyIfEachTakesAQuery() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE);
                Database database =
                        Database.open(Endpoint.parse(Side.SOURCE, pair.source.uri(), Map.of()), "pgtandem test")) {
            pair.source.sql("""
                    DO $$ BEGIN FOR n IN 1..60 LOOP
                        EXECUTE format('CREATE SEQUENCE unused%s; CREATE SEQUENCE drawn%1$s; SELECT nextval(''drawn%1$s'')', n);
                    END LOOP; END $$
                    """);
            assertThat(isCostly(database, "drawn")).isFalse();
            assertThat(isCostly(database, "unused")).isTrue();
        }
    }

    /** Each sequence is its own copy, so none has to be set. The second run is the one that every later commit repeats. */
    private static boolean isCostly(Database database, String prefix) {
        List<Followed> sequences = database.query(
                "SELECT oid, oid, false FROM pg_class WHERE starts_with(relname, ?)", Followed::new, prefix);
        Cover cover = new Cover(() -> database, new Transfer("test", () -> database));
        cover.run(() -> database, sequences, List.of(), Lsn.GREATEST);
        cover.run(() -> database, sequences, List.of(), Lsn.GREATEST);
        return cover.wasCostly();
    }
}
