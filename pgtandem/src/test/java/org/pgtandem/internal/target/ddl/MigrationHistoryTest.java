package org.pgtandem.internal.target.ddl;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.DriverManager;
import liquibase.Liquibase;
import liquibase.database.jvm.JdbcConnection;
import liquibase.resource.ClassLoaderResourceAccessor;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.keycloak.connections.jpa.updater.liquibase.ThreadLocalSessionContext;
import org.keycloak.models.KeycloakSession;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.MatrixSampling;
import org.pgtandem.testing.OrdinaryOwner;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** Runs Keycloak's migrations, from its first release on, with Liquibase as Keycloak does. */
class MigrationHistoryTest {
    @Test
    void followsEachMigrationAsItRuns() throws Exception {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate("");
            migrate(pair.source);
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    @Tag(MatrixSampling.THOROUGH)
    void replaysThemAllAfterBeingDown() throws Exception {
        try (Pair pair = new Pair()) {
            pair.replicate("");
            pair.stop();
            migrate(pair.source);
            pair.start();
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void followsThemFromTheCatalogWithoutASuperuser() throws Exception {
        try (OrdinaryOwner sides = new OrdinaryOwner(Servers.NEWEST_SOURCE)) {
            sides.pair.replicate("");
            migrate(sides.pair.source);
            sides.pair.assertCatchesUp();
            sides.pair.assertSameSchemaAfterDrop();
        }
    }

    private static void migrate(Db db) throws Exception {
        // Some migrations are Java code that takes a session. They use it only to convert realms, and there are none.
        ThreadLocalSessionContext.setCurrentSession((KeycloakSession) Proxy.newProxyInstance(
                KeycloakSession.class.getClassLoader(),
                new Class<?>[] {KeycloakSession.class},
                (session, method, arguments) -> null));
        try (Connection connection = DriverManager.getConnection(
                        "jdbc:postgresql://127.0.0.1:" + db.server().port() + "/" + db.name(), db.user(), "");
                Liquibase liquibase = new Liquibase(
                        "META-INF/jpa-changelog-master.xml",
                        new ClassLoaderResourceAccessor(),
                        new JdbcConnection(connection))) {
            liquibase.update("");
        } finally {
            ThreadLocalSessionContext.removeCurrentSession();
        }
        assertThat(Integer.parseInt(db.sql("SELECT count(*) FROM databasechangelog")))
                .isGreaterThan(150);
    }
}
