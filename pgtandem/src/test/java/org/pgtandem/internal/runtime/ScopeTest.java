package org.pgtandem.internal.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Servers;

class ScopeTest {
    private final Db db = Db.create(Servers.NEWEST_TARGET.get(), "");
    private final Endpoint endpoint = Endpoint.parse(Side.TARGET, db.uri(), Map.of());
    private final Scope scope = new Scope();

    @AfterEach
    void drop() {
        scope.close();
        db.drop();
    }

    @Test
    void aHandedOverConnectionIsTakenOnceAndHasTheStateOfANewOne() {
        String state = """
                SELECT name || setting FROM pg_settings UNION ALL SELECT 'lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
                UNION ALL SELECT relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()
                """;
        PgConnection first = scope.open(endpoint, "first");
        first.configure("SET lock_timeout = '1s'; SET session_replication_role = replica");
        first.execute("SELECT pg_advisory_lock(1); CREATE TEMP TABLE scratch ()");
        scope.handOver(first);

        try (Scope child = scope.child()) {
            PgConnection reused = child.open(endpoint, "second");
            PgConnection fresh = child.open(endpoint, "second");
            // The cleanup after users' code must not bring back the earlier name or settings.
            reused.runUserCode(() -> true);

            assertThat(reused.pid()).isEqualTo(first.pid()).isNotEqualTo(fresh.pid());
            assertThat(reused.queryStrings(state)).isEqualTo(fresh.queryStrings(state));
        }
        assertThat(first.isClosed()).isTrue();
    }

    @Test
    void itIsNotTakenForAnotherSideOrForAPinnedServerOrInsideATransaction() {
        PgConnection first = scope.open(endpoint, "first");
        Endpoint pinned = endpoint.pinnedTo(first);
        scope.handOver(first);
        assertThat(scope.open(pinned, "pinned").pid()).isNotEqualTo(first.pid());
        assertThat(scope.open(endpoint.withOppositeSide(), "source").pid()).isNotEqualTo(first.pid());

        PgConnection again = scope.open(endpoint, "again");
        again.execute("BEGIN");
        scope.handOver(again);
        assertThat(scope.open(endpoint, "third").pid()).isNotEqualTo(again.pid());
    }

    @Test
    void aNewConnectionReplacesOneThatWasLostMeanwhile() {
        PgConnection first = scope.open(endpoint, "first");
        scope.handOver(first);
        eventually(() -> assertThat(
                        db.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = " + first.pid()))
                .isEmpty());

        assertThat(scope.open(endpoint, "second").queryString("SHOW application_name"))
                .isEqualTo("second");
    }
}
