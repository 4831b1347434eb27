package org.pgtandem.internal.subscription.apply;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.Conflict;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TableFilter;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** Where the stream, or the server's plain equality, says something other than what the source's rows hold. */
class ServerQuirksTest {
    @ParameterizedTest
    @ValueSource(
            strings = {
                "ALTER TYPE mood RENAME VALUE 'calm' TO 'dull'; ALTER TYPE mood RENAME VALUE 'wild' TO 'calm'",
                "ALTER TYPE span DROP ATTRIBUTE low, ADD ATTRIBUTE width int"
            })
    void aWriterThatIsOpenAcrossAChangeToItsValuesTypeEndsAsOnTheSource(String change) {
        try (Pair pair = new Pair();
                OpenConnection writer = pair.source.connect()) {
            pair.replicate(
                    "CREATE TYPE mood AS ENUM ('calm', 'wild'); CREATE TYPE span AS (low int, high int); CREATE TABLE t (moods mood[], span span)");
            writer.sql("BEGIN; INSERT INTO t VALUES ('{calm}', (1, 2))");
            pair.once(FaultPoint.TABLE_PUBLISHED, () -> writer.sql("COMMIT"));
            pair.source.sql(change);
            pair.assertCatchesUp();
        }
    }

    @Test
    void keysAreComparedUnderTheCollationOfTheirIndex() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
                    CREATE TABLE words (word text COLLATE caseless NOT NULL, uses int);
                    CREATE UNIQUE INDEX exact ON words (word COLLATE "C"); ALTER TABLE words REPLICA IDENTITY USING INDEX exact;
                    INSERT INTO words VALUES ('polish', 1), ('Polish', 2)""");
            pair.source.sql("UPDATE words SET uses = uses + 10");
            pair.assertCatchesUp();
        }
    }

    @Test
    void aReleaseThatForgetsAddedDefaultsInOldRowsIsNamed() {
        try (Server server = Servers.start("15.1", Map.of());
                Pair pair = new Pair(server, Servers.NEWEST_TARGET.get())) {
            pair.replicate("CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2)");
            pair.source.sql("ALTER TABLE t ADD size int DEFAULT 5; DELETE FROM t WHERE id = 1");
            if (isRelease(pair, "15.1")) {
                assertThat(pair.awaitBlocked().message()).contains("wrong old rows for public.t");
                eventually(() -> assertThat(pair.status().conflicts()).containsKey(Conflict.Kind.DELETE_MISSING));
                assertThat(pair.subscription()
                                .named("other")
                                .check(RunOptions.defaults())
                                .obstacles())
                        .anyMatch(obstacle -> obstacle.message().contains("wrong old rows"));
                pair.source.sql("VACUUM FULL t");
                pair.subscription().resync(List.of("t"));
            }
            pair.source.sql("DELETE FROM t WHERE id = 2");
            pair.assertCatchesUp();
        }
    }

    @Test
    void aReleaseThatIgnoresColumnListsInOldRowsIsRefused() {
        try (Server server = Servers.start("15.1", Map.of());
                Pair pair = new Pair(server, Servers.NEWEST_TARGET.get())) {
            pair.source.sql("CREATE TABLE t (hidden int, id int PRIMARY KEY)");
            RunOptions columns = RunOptions.builder()
                    .filter(TableFilter.of("t").only(List.of("id")))
                    .build();
            assertThat(pair.subscription().check(columns).obstacles())
                    .filteredOn(obstacle -> obstacle.message().contains("needs PostgreSQL 15.2"))
                    .hasSize(isRelease(pair, "15.1") ? 1 : 0);
        }
    }

    /** Where only the system's packages can be had, a later release stands in. */
    private static boolean isRelease(Pair pair, String release) {
        return pair.source
                .sql("SELECT split_part(current_setting('server_version'), ' ', 1)")
                .equals(release);
    }
}
