package org.pgtandem.internal.fence;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TableFilter;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.ReleasedLibrary;
import org.pgtandem.testing.WriteProbe;

/** What a fence stores: nothing that other tools notice, nothing that acts in a copy, and nothing that an upgrade loses. */
class FenceStateTest {
    private static final String WRITE_OVERRIDING_READ_ONLY =
            "SET default_transaction_read_only = off; INSERT INTO door VALUES (7)";
    private static final String OUR_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'pgtandem'";

    @Test
    void anOwnerDumpsAFencedDatabaseAndWritesToTheRestoredCopy() {
        try (Pair pair = new Pair();
                Pair whole = new Pair(pair.source, Db.create(pair.target.server(), ""))) {
            pair.source.sql("""
                    DO $$ BEGIN CREATE ROLE dumper LOGIN; EXCEPTION WHEN duplicate_object THEN END $$;
                    CREATE TABLE door (id int PRIMARY KEY); ALTER TABLE door OWNER TO dumper;
                    """);
            String before = pair.source.dump();
            pair.replicate(
                    "", RunOptions.builder().filter(TableFilter.of("door").where("id = 7")));
            pair.cutover(CutoverOptions.defaults());
            pair.stop();
            whole.replicate("");
            whole.cutover(CutoverOptions.defaults());
            assertThat(pair.source.sql(OUR_TABLES)).isEmpty();

            Db copy = Db.create(pair.source.server(), "");
            copy.sql(pair.source.as("dumper").dumpWithRows());
            copy.sql("INSERT INTO door VALUES (7); TRUNCATE door; ALTER TABLE door ADD n int; ALTER TABLE door DROP n");
            assertThat(removeAll(copy)).isTrue();
            assertThat(removeAll(copy)).isFalse();
            assertThat(copy.dump()).isEqualTo(before);
            copy.drop();
            assertThatThrownBy(() -> pair.source.sql(WRITE_OVERRIDING_READ_ONLY))
                    .hasMessageContaining("fenced");
        }
    }

    @Test
    void aFenceThatTheReleaseRaisedStaysUpAndIsLifted() {
        try (Pair pair = new Pair()) {
            pair.source.sql(WriteProbe.SCHEMA);
            pair.source.sql("ALTER DATABASE " + pair.source.name() + " SET default_transaction_read_only = false");
            String before = pair.source.dump();
            ReleasedLibrary.run(pair, "default", "cutover");
            assertThat(pair.source.sql(OUR_TABLES)).contains("fence_holders");

            // Format 1's script names the original database.
            Db copy = Db.create(pair.source.server(), "");
            copy.sql(pair.source.dumpWithRows());
            removeAll(copy);
            WriteProbe.assertClean(copy);
            copy.drop();
            assertThat(WriteProbe.takesWrites(pair.source)).isFalse();

            assertThat(pair.subscription().drop()).anyMatch(line -> line.contains("the fence stays"));
            assertThat(pair.source.sql(OUR_TABLES)).isEmpty();
            assertThat(WriteProbe.takesWrites(pair.source)).isFalse();
            assertThatThrownBy(() -> pair.source.sql(WRITE_OVERRIDING_READ_ONLY))
                    .hasMessageContaining("fenced");

            pair.subscription().dropAndUnfence();
            WriteProbe.assertClean(pair.source);
            assertThat(pair.source.dump()).isEqualTo(before);
            assertThat(
                            pair.source.sql(
                                    "SELECT setconfig FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase WHERE datname = current_database()"))
                    .isEqualTo("{default_transaction_read_only=false}");
        }
    }

    private static boolean removeAll(Db db) {
        try (PgConnection connection =
                PgConnection.open(Endpoint.parse(Side.SOURCE, db.uri(), Map.of()), "pgtandem drop")) {
            return new Fence(connection).removeAll();
        }
    }
}
