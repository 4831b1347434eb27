package org.pgtandem.internal.pg;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.sql.SQLException;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Servers;
import org.postgresql.core.Oid;
import org.postgresql.jdbc.AutoSave;

/** Guards against the JDBC driver's own retries and options changing how statements run. */
class DriverTest {
    private final Db db = Db.create(Servers.OLDEST_TARGET.get(), "");

    @AfterEach
    void dropDatabase() {
        db.drop();
    }

    private static PgConnection open(String address) {
        return PgConnection.open(Endpoint.parse(Side.TARGET, address, Map.of()), "test");
    }

    /** The driver takes this error for one about a statement of its own, and a second COMMIT would succeed. */
    @Test
    void aCommitThatFailsIsNotTriedAgain() {
        db.sql("""
                CREATE TABLE t (n int); CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'EXECUTE gone'; RETURN NULL; END $$;
                CREATE CONSTRAINT TRIGGER late AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION late()""");
        try (PgConnection connection = open(db.uri())) {
            assertThatThrownBy(
                            () -> connection.inTransaction(() -> connection.execute("INSERT INTO public.t VALUES (1)")))
                    .hasMessageContaining("gone");
        }
    }

    @Test
    void aTransactionThatHasFailedDoesNotPassForCommitted() {
        try (PgConnection connection = open(db.uri())) {
            assertThatThrownBy(() -> connection.inTransaction(
                            () -> assertThatThrownBy(() -> connection.execute("SELECT 1 / 0"))))
                    .isInstanceOf(DatabaseException.class);
            assertThat(connection.isInTransaction()).isFalse();
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "autosave=always",
                "binaryTransferDisable=1009",
                "maxResultBuffer=10",
                "stringtype=unspecified",
                "queryTimeout=1",
                "socketTimeout=1"
            })
    void aUrlCannotChangeHowStatementsRun(String parameter) throws SQLException {
        String url = "jdbc:postgresql://127.0.0.1:%d/%s?user=postgres&%s"
                .formatted(db.server().port(), db.name(), parameter);
        try (PgConnection connection = open(url)) {
            var driver = (org.postgresql.jdbc.PgConnection) connection.driver();
            assertThat(driver.getNetworkTimeout()).isZero();
            assertThat(driver.createStatement().getQueryTimeout()).isZero();
            assertThat(driver.binaryTransferSend(Oid.TEXT_ARRAY)).isTrue();
            assertThat(driver.getAutosave()).isEqualTo(AutoSave.NEVER);
            assertThat(connection.queryString("SELECT pg_typeof(?)::text", "x")).isEqualTo("character varying");
        }
    }
}
