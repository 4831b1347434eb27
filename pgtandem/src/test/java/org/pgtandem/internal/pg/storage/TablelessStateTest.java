package org.pgtandem.internal.pg.storage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Servers;

/** {@link StoredFormat}, {@link CommentTable} and {@link StoredSecret}, on the oldest server. */
class TablelessStateTest {
    private static final CommentTable NOTES = CommentTable.of("notes", "id int8, note text, tables oid[]");
    private static final CommentTable MANY = CommentTable.inParts("many", "id int8");
    private static final StoredFormat FIRST = StoredFormat.ofCommentTables("test_format", NOTES, MANY);

    private final Db db = Db.create(Servers.OLDEST_SOURCE.get(), "");
    private final PgConnection connection = open(db);

    @AfterEach
    void dropDatabase() {
        connection.close();
        db.drop();
    }

    @Test
    void rowsAreWrittenByManyAtOnceAndUsersTriggersSeeNothing() {
        db.sql("""
                CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no DDL''; END';
                CREATE EVENT TRIGGER refuse ON ddl_command_start EXECUTE FUNCTION refuse()
                """);
        connection.inTransaction(() -> {
            FIRST.createIfMissing(connection);
            assertThat(connection.queryString("SHOW session_replication_role")).isEqualTo("origin");
        });
        String awkward = "it's \\ \"é\" ? $$";
        NOTES.insert(connection, "VALUES (0, ?, ?::oid[]), (7, NULL, '{}')", awkward, List.of(4_000_000_000L));
        IntStream.range(0, 4).parallel().forEach(writer -> {
            try (PgConnection own = open(db)) {
                IntStream.range(0, 5).forEach(round -> NOTES.update(own, "id + ? AS id", "note = ?", 1, awkward));
                MANY.partFor(writer).insert(own, "VALUES (?)", writer);
            }
        });
        assertThat(NOTES.delete(connection, "note <> ?", awkward)).isZero();
        assertThat(NOTES.delete(connection, "id = ?", 7)).isOne();
        assertThat(db.sql("TABLE pgtandem.notes; SELECT sum(id) FROM pgtandem.many"))
                .isEqualTo("20|" + awkward + "|{4000000000}\n6");
        connection.inTransaction(() -> FIRST.drop(connection));
        assertThat(db.leftovers()).isEmpty();
    }

    @Test
    void migrationsCommitTogetherOrNotAtAll() {
        connection.inTransaction(() -> FIRST.createIfMissing(connection));
        StoredFormat second =
                FIRST.migratedBy(unused -> Optional.empty(), old -> NOTES.insert(old, "VALUES (2, '', '{}')"));
        StoredFormat broken = second.migratedBy(unused -> Optional.empty(), old -> old.execute("SELECT 1 / 0"));
        String state = "TABLE pgtandem.test_format; SELECT count(*) FROM pgtandem.notes";

        assertThatThrownBy(() -> broken.exists(connection)).hasMessageContaining("division by zero");
        assertThat(db.sql(state)).isEqualTo("1\n0");

        IntStream.range(0, 3).parallel().forEach(process -> {
            try (PgConnection own = open(db)) {
                assertThat(second.exists(own)).isTrue();
            }
        });
        assertThat(db.sql(state)).isEqualTo("2\n1");
        assertThatThrownBy(() -> FIRST.exists(connection)).hasMessageContaining("has format 2");
    }

    @Test
    void aSecretOutlastsARefreshAndIsInNoDump() {
        db.sql("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC");
        connection.inTransaction(() -> FIRST.createIfMissing(connection));
        StoredSecret secret = new StoredSecret("key");
        secret.write(connection, "hush-hush");
        db.sql("REFRESH MATERIALIZED VIEW pgtandem.key; REFRESH MATERIALIZED VIEW CONCURRENTLY pgtandem.key");
        assertThat(secret.read(connection)).contains("hush-hush");
        assertThat(db.sql("SELECT has_table_privilege('public', 'pgtandem.key', 'SELECT')"))
                .isEqualTo("f");

        String dump = db.dumpWithRows();
        assertThat(dump).doesNotContain("hush-hush");
        Db restored = Db.create(db.server(), "");
        restored.sql(dump);
        try (PgConnection copy = open(restored)) {
            assertThat(secret.read(copy)).isEmpty();
        }
        restored.drop();
    }

    private static PgConnection open(Db db) {
        return PgConnection.open(Endpoint.parse(Side.SOURCE, db.uri(), Map.of()), "test");
    }
}
