package org.pgtandem.internal.subscription;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.CutoverResult;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Tenant;

/** Servers on which we have no superuser, and whose provider has roles and objects of its own. */
class ManagedTest {
    private static final String PROVIDERS_OWN = """
            CREATE ROLE rdsadmin SUPERUSER LOGIN; CREATE ROLE rds_superuser; CREATE ROLE cloudsqlsuperuser; CREATE ROLE azure_pg_admin;
            GRANT CONNECT ON DATABASE :DBNAME TO azure_pg_admin; ALTER ROLE rdsadmin IN DATABASE :DBNAME SET work_mem = '5MB';
            SET ROLE rdsadmin;
            CREATE SCHEMA rds_tools; CREATE TABLE rds_tools.heartbeat (id serial PRIMARY KEY); CREATE TABLE public.rds_beat (n int);
            CREATE FUNCTION rds_tools.version() RETURNS int LANGUAGE sql AS 'SELECT 1';
            ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO rds_superuser;
            CREATE EXTENSION citext; CREATE EXTENSION tcn; UPDATE pg_extension SET extname = 'aws_commons' WHERE extname = 'tcn';
            RESET ROLE;
            """;

    private static final String APPLICATION = """
            CREATE ROLE shop; CREATE ROLE billing; CREATE ROLE readers; CREATE ROLE report LOGIN PASSWORD 'secret' IN ROLE readers, rds_superuser;
            CREATE SCHEMA app AUTHORIZATION shop; CREATE EXTENSION postgres_fdw SCHEMA app;
            CREATE SERVER elsewhere FOREIGN DATA WRAPPER postgres_fdw; GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO shop;
            ALTER SERVER elsewhere OWNER TO shop;
            CREATE TABLE public.notes (n int); ALTER TABLE public.notes OWNER TO billing;
            CREATE ROLE steward; GRANT SELECT ON public.notes TO steward WITH GRANT OPTION; SET ROLE steward; GRANT SELECT ON public.notes TO readers;
            RESET ROLE; CREATE ROLE migrator; ALTER DEFAULT PRIVILEGES FOR ROLE migrator GRANT SELECT ON TABLES TO readers;
            CREATE TABLE public.by_admin (n int PRIMARY KEY); ALTER TABLE public.by_admin OWNER TO cloudsqlsuperuser; INSERT INTO by_admin VALUES (1);
            SET ROLE shop;
            CREATE TABLE app.parent (id serial PRIMARY KEY, name citext); CREATE TABLE app.child (parent int REFERENCES app.parent ON DELETE CASCADE);
            CREATE UNLOGGED TABLE app.cache (n int);
            INSERT INTO app.parent (name) VALUES ('a'), ('b'); INSERT INTO app.child VALUES (1), (2); SELECT lo_from_bytea(0, 'x');
            ALTER TABLE app.parent ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY few ON app.parent USING (id = 1);
            GRANT SELECT ON app.parent TO readers, azure_pg_admin; CREATE VIEW app.names AS SELECT name FROM app.parent;
            ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO rds_superuser;
            """;

    @ParameterizedTest
    @ValueSource(strings = {"13", "18"})
    void theStatementsOfOneCheckSufficeFromTheCopyToTheFailback(String version) {
        try (Server source = Servers.start(version, Map.of());
                Server target = Servers.start(version, Map.of());
                Tenant tenant = new Tenant(source, target, "NOINHERIT")) {
            Pair admin = tenant.admin;
            Pair pair = tenant.pair;
            admin.source.sql(PROVIDERS_OWN + APPLICATION);
            // From 16 a role's creator is its member, with no right to act for it.
            admin.target.sql("ALTER ROLE " + tenant.mover + " CREATEROLE; SET ROLE " + tenant.mover
                    + "; CREATE ROLE billing; RESET ROLE; ALTER ROLE " + tenant.mover + " NOCREATEROLE");
            tenant.onBoth(
                    "CREATE ROLE landlord; ALTER DATABASE :DBNAME OWNER TO landlord; REVOKE TEMPORARY ON DATABASE :DBNAME FROM PUBLIC;"
                            + "GRANT TEMPORARY ON DATABASE :DBNAME TO landlord");

            CheckReport first = tenant.check();
            assertThat(first.warnings().toString())
                    .contains(
                            "extension aws_commons belongs to",
                            "rds_tools.heartbeat",
                            "azure_pg_admin, cloudsqlsuperuser");
            tenant.runHints(first.obstacles());
            tenant.runHints(withStatements(first.warnings()));
            CheckReport second = tenant.check();
            assertThat(second.obstacles()).isEmpty();
            assertThat(withStatements(second.warnings())).isEmpty();

            pair.start();
            pair.await();
            admin.source.sql(
                    "DELETE FROM app.parent WHERE id = 2; INSERT INTO app.parent (name) VALUES ('c'); INSERT INTO notes VALUES (1)");
            pair.subscription().resync(List.of("app.parent"));
            pair.await();
            pair.assertVerifies();
            assertThat(admin.target.sql("""
                            SELECT string_agg(relname || ' ' || relowner::regrole, ', ' ORDER BY relname) FROM pg_class
                                WHERE relname IN ('notes', 'parent', 'by_admin', 'heartbeat', 'rds_beat');
                            SELECT has_table_privilege(oid, 'app.parent', 'SELECT'), rolpassword IS NULL FROM pg_authid WHERE rolname = 'report';
                            SELECT name FROM app.parent ORDER BY id; SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND connamespace = 'app'::regnamespace;
                            """).lines())
                    .containsExactly("by_admin " + tenant.mover + ", notes billing, parent shop", "t|t", "a", "c", "1");

            tenant.runHints(pair.subscription()
                    .planCutover(CutoverOptions.defaults().withReverse(true))
                    .obstacles());
            CutoverResult result = pair.cutover(CutoverOptions.defaults().withReverse(true));
            assertThat(result.warnings().toString()).contains("passwords of these roles to the target: report");
            assertThat(admin.target.sql("SELECT rolname FROM pg_roles WHERE rolname ~ '^(rds|cloudsql|azure)'"))
                    .isEmpty();
            admin.target.sql("INSERT INTO app.parent (name) VALUES ('d'); DELETE FROM app.parent WHERE id = 1");
            pair.await();
            pair.cutover(CutoverOptions.defaults().withFailback(true));
            assertThat(admin.source
                            .sql("SELECT id, name FROM app.parent ORDER BY id; TABLE app.child")
                            .lines())
                    .containsExactly("3|c", "4|d");
            pair.stop();
            pair.subscription().dropAndUnfence();
            assertThat(admin.source.leftovers() + admin.target.leftovers()).isEmpty();
        }
    }

    @Test
    void aFenceWithFewPrivilegesStopsWritesToTablesAndSaysWhatItDoesNot() {
        try (Server server = Servers.start("13", Map.of());
                Tenant tenant = new Tenant(server, server, "REPLICATION")) {
            Pair pair = tenant.pair;
            tenant.onBoth("GRANT CREATE ON DATABASE :DBNAME TO :mover");
            tenant.admin.source.sql(
                    "CREATE TABLE others (n int); CREATE FUNCTION fast(int) RETURNS int LANGUAGE internal AS 'int4abs'");
            assertThat(tenant.check().warnings().toString())
                    .contains("may not create them: function public.fast(integer)");
            pair.replicate(
                    "CREATE TABLE orders (id serial PRIMARY KEY)",
                    RunOptions.builder().exclude("others").noOwner(true).noPrivileges(true));
            assertThatThrownBy(() -> pair.cutover(CutoverOptions.defaults()))
                    .hasMessageContaining("function public.fast(integer)");
            pair.subscription().skip(List.of("fast(integer)"));
            try (OpenConnection session = tenant.admin.source.connect()) {
                session.sql("INSERT INTO orders DEFAULT VALUES");
                assertThat(pair.cutover(CutoverOptions.defaults()).warnings().toString())
                        .contains(
                                "cannot make the source read-only",
                                "cannot end other roles' connections to the source",
                                "not replicated: public.others",
                                "draw from sequences and change large objects, run DDL",
                                "GRANT pg_signal_backend TO " + tenant.mover);
                for (String write : List.of("INSERT INTO orders VALUES (9)", "DELETE FROM orders", "TRUNCATE orders")) {
                    assertThatThrownBy(() -> session.sql(write)).hasMessageContaining("has fenced it");
                }
            }
            assertThat(pair.target
                            .sql("INSERT INTO orders DEFAULT VALUES; TABLE orders")
                            .lines())
                    .containsExactly("1", "2");
            pair.stop();
            pair.subscription().dropAndUnfence();
            assertThat(tenant.admin.source.leftovers()).isEmpty();
        }
    }

    @Test
    void theFixesForTheServersSettingsAreThoseThatItsUserCanMake() {
        try (Server server = Servers.start("18", Map.of());
                Tenant tenant = Tenant.owning(server, server)) {
            Db admin = tenant.admin.source;
            // Older minor releases lack the setting, and allow every plugin.
            boolean restricts = !admin.sql("SELECT name FROM pg_settings WHERE name = 'output_plugin_libraries'")
                    .isEmpty();
            admin.sql((restricts ? "ALTER SYSTEM SET output_plugin_libraries = not_pgoutput;" : "")
                    + "SELECT pg_reload_conf()");
            eventually(() -> assertThat(tenant.admin
                            .subscription()
                            .check(RunOptions.defaults())
                            .obstacles()
                            .toString()
                            .contains("add pgoutput to"))
                    .isEqualTo(restricts));
            tenant.pair.start();
            if (restricts) {
                assertThat(tenant.pair.awaitBlocked().toString())
                        .contains("add pgoutput to the source's output_plugin_libraries");
            }
            tenant.pair.stop();
            tenant.pair.subscription().drop();

            admin.sql("ALTER SYSTEM SET wal_level = replica");
            server.restart();
            Map.of(
                            "rdsadmin",
                            "rds.logical_replication",
                            "cloudsqladmin",
                            "cloudsql.logical_decoding",
                            "azure_pg_admin",
                            "server parameter wal_level")
                    .forEach((role, fix) -> {
                        admin.sql("CREATE ROLE " + role);
                        assertThat(tenant.check().obstacles().toString())
                                .contains(fix)
                                .doesNotContain("ALTER SYSTEM");
                        admin.sql("DROP ROLE " + role);
                    });
        }
    }

    private static List<Problem> withStatements(List<Problem> problems) {
        return problems.stream()
                .filter(problem -> problem.hint().orElse("").startsWith("As an administrator"))
                .toList();
    }
}
