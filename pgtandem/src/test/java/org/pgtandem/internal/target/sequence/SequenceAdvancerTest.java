package org.pgtandem.internal.target.sequence;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

class SequenceAdvancerTest {
    @Test
    void aFewSequencesAreCostlyOnlyIfEachTakesAQuery() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE);
                PgConnection connection =
                        PgConnection.open(Endpoint.parse(Side.SOURCE, pair.source.uri(), Map.of()), "pgtandem test")) {
            pair.source.sql("""
                    DO $$ BEGIN FOR n IN 1..60 LOOP
                        EXECUTE format('CREATE SEQUENCE unused%s; CREATE SEQUENCE drawn%1$s; SELECT nextval(''drawn%1$s'')', n);
                    END LOOP; END $$
                    """);
            assertThat(isCostly(connection, "drawn")).isFalse();
            assertThat(isCostly(connection, "unused")).isTrue();
        }
    }

    /** Each sequence is its own copy, so none has to be set. The second run is the one that every later commit repeats. */
    private static boolean isCostly(PgConnection connection, String prefix) {
        List<TrackedSequence> sequences = connection.query(
                "SELECT oid, oid, false FROM pg_class WHERE starts_with(relname, ?)", TrackedSequence::new, prefix);
        SequenceAdvancer advancer =
                new SequenceAdvancer(() -> connection, new SequenceTransfer("test", () -> connection));
        advancer.run(() -> connection, sequences, List.of(), Lsn.GREATEST);
        advancer.run(() -> connection, sequences, List.of(), Lsn.GREATEST);
        return advancer.wasCostly();
    }
}
