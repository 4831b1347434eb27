package org.pgtandem.internal.target.schema;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.internal.target.write.OwnersCodeTest;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RoleLoggingFunction;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Tenant;

/** With {@code --no-owner} objects go to our role, but for those through which an ordinary role would get its privileges. */
class NoOwnerTest {
    private static final String DEFINERS = """
            CREATE FUNCTION definer() RETURNS text LANGUAGE sql SECURITY DEFINER AS 'SELECT current_user || '' '' || count(*) FROM app.plain';
            CREATE VIEW prying AS SELECT rolname FROM pg_authid; CREATE VIEW innocent AS TABLE plain;
            """;

    private static RunOptions.Builder options() {
        return RunOptions.builder().noOwner(true);
    }

    private static String codeOwnerOf(Db target) {
        return target.sql("SELECT 'pgtandem_code_' || oid FROM pg_database WHERE datname = current_database()");
    }

    private static String ownedBy(Db target, String role) {
        return target.sql("""
                SELECT string_agg(name, ' ' ORDER BY name COLLATE "C") FROM (
                    SELECT relname, relowner, relnamespace FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S')
                    UNION ALL SELECT proname, proowner, pronamespace FROM pg_proc) objects (name, owner, schema)
                WHERE schema::regnamespace::text IN ('app', 'public') AND owner::regrole::text =
                """ + "'" + role + "'");
    }

    @Test
    void aNewObjectGetsWhatItsOwnersDefaultPrivilegesGaveIt() {
        try (Pair pair = new Pair()) {
            pair.source.sql("""
                    CREATE ROLE maker LOGIN; CREATE ROLE browser; GRANT CREATE ON SCHEMA public TO maker;
                    ALTER DEFAULT PRIVILEGES FOR ROLE maker GRANT SELECT ON TABLES TO browser;
                    ALTER DEFAULT PRIVILEGES FOR ROLE maker REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC""");
            pair.replicate("CREATE TABLE first (id int PRIMARY KEY)", options());
            pair.source
                    .as("maker")
                    .sql("CREATE TABLE second (id int PRIMARY KEY); CREATE FUNCTION hidden() RETURNS int RETURN 1");
            pair.await();
            assertThat(
                            pair.target.sql(
                                    "SELECT has_table_privilege('browser', 'second', 'SELECT') AND NOT has_function_privilege('browser', 'hidden()', 'EXECUTE')"))
                    .isEqualTo("t");
        }
    }

    @ParameterizedTest
    @CsvSource({"OLDEST_SOURCE, OLDEST_TARGET", "NEWEST_SOURCE, NEWEST_TARGET"})
    void codeRunsAsARoleOfItsOwn(Servers source, Servers target) {
        try (Pair pair = new Pair(source.get(), target.get())) {
            String role = codeOwnerOf(pair.target);
            pair.source.sql("ALTER DATABASE :DBNAME SET work_mem = '5MB';" + RoleLoggingFunction.setUp("lost_owner")
                    + OwnersCodeTest.SCHEMA + DEFINERS);
            assertThat(pair.subscription().check(options().build()).plan().toString())
                    .contains("create role " + role, "app.definer()", "app.keyed");
            pair.replicate("", options());
            assertThat(ownedBy(pair.target, "postgres")).contains("innocent only_checked plain");
            assertThat(pair.target.sql("SELECT app.definer()")).isEqualTo(role + " 1");
            assertThatThrownBy(() -> pair.target.sql("TABLE app.prying")).hasMessageContaining("permission denied");

            pair.source.as("lost_owner").sql(OwnersCodeTest.CHANGES + """
                    SET search_path = app;
                    CREATE TABLE later (id serial PRIMARY KEY); INSERT INTO later DEFAULT VALUES; ALTER TABLE later ADD n int DEFAULT who(1);
                    ALTER TABLE later RENAME TO renamed; CREATE INDEX ON renamed (n); CREATE TYPE mood AS ENUM ('a'); ALTER TYPE mood ADD VALUE 'b';
                    CREATE TABLE indexed (id int PRIMARY KEY); INSERT INTO indexed VALUES (1); CREATE INDEX ON indexed (who(id)); INSERT INTO indexed VALUES (2);
                    CREATE FUNCTION later_definer() RETURNS name LANGUAGE sql SECURITY DEFINER AS 'SELECT current_user FROM app.renamed';
                    CREATE MATERIALIZED VIEW later_view AS SELECT who(id) FROM plain; REFRESH MATERIALIZED VIEW computed;
                    CREATE OR REPLACE VIEW innocent AS SELECT id, 1 AS one FROM plain; GRANT SELECT ON ALL TABLES IN SCHEMA app TO PUBLIC;
                    GRANT UPDATE ON pg_class TO PUBLIC; ALTER TABLE only_checked ADD at timestamptz DEFAULT now();
                    """);
            pair.source.sql("""
                    CREATE FUNCTION app.handed_over() RETURNS name LANGUAGE sql SECURITY DEFINER AS 'SELECT current_user';
                    ALTER FUNCTION app.handed_over OWNER TO lost_owner;
                    CREATE SEQUENCE app.tied; ALTER SEQUENCE app.tied OWNER TO lost_owner; ALTER SEQUENCE app.tied OWNED BY app.indexed.id;
                    """);
            pair.assertCatchesUp();
            OwnersCodeTest.resyncAndVerify(pair);
            assertThat(RoleLoggingFunction.rolesIn(pair.target)).containsOnlyKeys(role);
            assertThat(pair.target.sql("SELECT app.later_definer(), app.handed_over(), has_table_privilege('" + role
                            + "', 'pg_class', 'UPDATE'), has_schema_privilege('" + role + "', 'app', 'CREATE')"))
                    .isEqualTo(role + "|" + role + "|f|f");
            assertThat(ownedBy(pair.target, "postgres")).contains("innocent later_id_seq only_checked plain renamed");
            // The role is not taken for another user of the database, whose owner and settings would then stay as they
            // are.
            assertThat(pair.cutover(CutoverOptions.defaults()).warnings().toString())
                    .doesNotContain(role);
            assertThat(pair.target.sql("SHOW work_mem")).isEqualTo("5MB");
            pair.stop();
            String kept = pair.subscription().drop().stream()
                    .filter(line -> line.contains("kept role " + role))
                    .findFirst()
                    .orElseThrow();
            pair.target.sql(kept.substring(kept.indexOf("REASSIGN")));
            assertThat(pair.target.sql("SELECT app.definer()")).isEqualTo("postgres 1");
        }
    }

    @Test
    void theRoleGoesWithDropIfNothingNeedsIt() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE ROLE migrator LOGIN; GRANT ALL ON DATABASE " + pair.source.name() + " TO migrator",
                    options().noPrivileges(true));
            pair.source.as("migrator").sql("""
                    CREATE SCHEMA app; CREATE EXTENSION citext SCHEMA app;
                    CREATE TABLE app.t (id serial PRIMARY KEY, name app.citext); INSERT INTO app.t (name) VALUES ('a');
                    CREATE TABLE app.p (id int REFERENCES app.t ON DELETE CASCADE) PARTITION BY LIST (id); CREATE TABLE app.p1 PARTITION OF app.p DEFAULT;
                    ALTER TABLE app.p ADD n int; CREATE INDEX ON app.t (name) WHERE id > 0; COMMENT ON TABLE app.t IS 'x'; DROP TABLE app.p1;
                    """);
            pair.assertCatchesUp();
            String role = codeOwnerOf(pair.target);
            assertThat(ownedBy(pair.target, role)).isEmpty();
            pair.stop();
            assertThat(pair.subscription().drop()).contains("target: dropped role " + role);
            assertThat(pair.target.sql("SELECT to_regrole('" + role + "')")).isEmpty();
        }
    }

    @ParameterizedTest
    @CsvSource({"OLDEST_SOURCE, OLDEST_TARGET", "NEWEST_SOURCE, NEWEST_TARGET"})
    void checkSaysHowToMakeTheRoleIfOursCannot(Servers source, Servers target) {
        try (Tenant tenant = new Tenant(source.get(), target.get(), "REPLICATION")) {
            tenant.onBoth("GRANT CREATE ON DATABASE :DBNAME TO :mover; GRANT ALL ON SCHEMA public TO :mover");
            tenant.admin.source.sql(RoleLoggingFunction.setUp("third_role") + OwnersCodeTest.SCHEMA + DEFINERS
                    + "ALTER FUNCTION first_of SECURITY DEFINER; RESET ROLE; GRANT third_role TO " + tenant.mover);
            String role = codeOwnerOf(tenant.admin.target);
            CheckReport report = tenant.pair
                    .subscription()
                    .check(options().noPrivileges(true).build());
            assertThat(report.obstacles().toString()).contains("CREATE ROLE " + role);
            tenant.runHints(report.obstacles());
            tenant.pair.start(options().noPrivileges(true));
            tenant.assertCatchesUp();
            tenant.admin.source.sql(OwnersCodeTest.CHANGES + "ALTER TABLE app.plain ADD n int DEFAULT app.who(1)");
            tenant.assertCatchesUp();
            assertThat(RoleLoggingFunction.rolesIn(tenant.pair.target)).containsOnlyKeys(role);
            assertThat(tenant.pair.target.sql("SELECT app.definer()")).isEqualTo(role + " 1");
            assertThat(ownedBy(tenant.admin.target, tenant.mover)).contains("only_checked plain");
        }
    }
}
