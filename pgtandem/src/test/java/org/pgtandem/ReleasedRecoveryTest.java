package org.pgtandem;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import org.junit.jupiter.api.Test;
import org.pgtandem.model.Problem;
import org.pgtandem.model.Status;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.ReleasedLibrary;

/** A subscription that the released library left blocked shows the same error, and can be skipped before any run. */
class ReleasedRecoveryTest {
    private static final String TABLE = "CREATE TABLE t (id int PRIMARY KEY, note text)";
    private static final String ROWS = "SELECT id, note FROM t ORDER BY id";

    @Test
    void aConflictIsSkipped() {
        try (Pair pair = new Pair()) {
            Problem shown = leaveBlocked(
                    pair,
                    "INSERT INTO t VALUES (2, 'local')",
                    "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2), (3); INSERT INTO t VALUES (4)");
            assertThat(shown.key()).contains("(id)=(2)");

            assertThat(pair.subscription().skip().position()).isEqualTo(shown.position());
            pair.start();
            pair.await();

            assertThat(pair.target.sql(ROWS)).isEqualTo("1|\n2|local\n4|");
            assertThat(pair.status().needingVerify()).containsExactly("public.t");
        }
    }

    @Test
    void ddlIsSkipped() {
        try (Pair pair = new Pair()) {
            Problem shown = leaveBlocked(
                    pair,
                    "ALTER TABLE t ADD extra int",
                    "ALTER TABLE t ADD extra int; INSERT INTO t VALUES (1, 'a', 1)");
            assertThat(shown.key().orElseThrow()).startsWith("ddl:");

            assertThat(pair.subscription().skip().key()).isEqualTo(shown.key());
            pair.start();
            pair.assertCatchesUp();
        }
    }

    /** The release has no hook to stop a copy at the right time, so the test writes the rows that it would have stored. */
    @Test
    void aConflictOfABufferedChangeIsSkippedForItsOwnTable() {
        try (Pair pair = new Pair()) {
            pair.source.sql(TABLE + "; CREATE TABLE \"Odd name\" (id int PRIMARY KEY)");
            ReleasedLibrary.run(pair, "default", "run");
            pair.target.sql("""
                    UPDATE pgtandem.tables SET state = 'CATCHING_UP', snapshot = '5:5:';
                    INSERT INTO pgtandem.problems
                    SELECT subscription, 'table ' || source_oid, 'could not apply', NULL, NULL, 'public."Odd name"', '(id)=(2)', NULL,
                           true, 0, 'INSERT_EXISTS', 7, '{}' FROM pgtandem.tables""");

            pair.subscription().skip();

            assertThat(
                            pair.target.sql(
                                    "SELECT table_name, xid FROM pgtandem.kept_skips JOIN pgtandem.tables USING (subscription, source_oid)"))
                    .isEqualTo("Odd name|7");
        }
    }

    /** Returns the error as this release's status shows it. */
    private static Problem leaveBlocked(Pair pair, String onTarget, String onSource) {
        pair.source.sql(TABLE);
        ReleasedLibrary.run(pair, "default", "run");
        pair.target.sql(onTarget);
        pair.source.sql(onSource);
        String blocking = "SELECT row_key, position FROM pgtandem.problems WHERE blocking AND subject = 'stream'";
        Process released = ReleasedLibrary.start(pair, "default", "follow");
        try {
            eventually(() -> assertThat(pair.target.sql(blocking)).isNotEmpty());
        } finally {
            released.destroyForcibly().onExit().join();
        }
        String stored = pair.target.sql(blocking);

        Status status = pair.status();
        Problem shown = status.error().orElseThrow();
        assertThat(shown.key().orElseThrow() + "|" + shown.position().orElseThrow())
                .isEqualTo(stored);
        return shown;
    }
}
