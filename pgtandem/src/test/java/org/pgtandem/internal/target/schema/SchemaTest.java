package org.pgtandem.internal.target.schema;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Postgres;
import org.pgtandem.sandbox.Server;
import org.pgtandem.sandbox.ServerModule;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

class SchemaTest {
    private static final String RELATIONS =
            "SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind NOT IN ('i', 'I')";

    @Test
    void rolesComeWithTheirPasswordsMembersAndSettings() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE ROLE "Shop Owner" CREATEDB; CREATE ROLE clerks; CREATE ROLE bystander;
                    CREATE ROLE clerk LOGIN PASSWORD 'secret' CONNECTION LIMIT 3 IN ROLE clerks; ALTER ROLE clerk SET search_path = "$user", "A b", public;
                    CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t OWNER TO "Shop Owner"; GRANT SELECT ON t TO clerks WITH GRANT OPTION;
                    SET ROLE clerks; GRANT SELECT ON t TO PUBLIC;
                    """);
            String roles =
                    "SELECT rolname, a.rolpassword, a.rolcreatedb, a.rolconnlimit, rolconfig, pg_has_role(a.oid, 'clerks', 'USAGE') FROM pg_authid a JOIN pg_roles USING (rolname) WHERE rolname IN ('Shop Owner', 'clerk', 'clerks') ORDER BY 1";
            assertThat(pair.target.sql(roles)).isEqualTo(pair.source.sql(roles));
            assertThat(pair.target.sql("SELECT to_regrole('bystander')")).isEmpty();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void aSourceThatStampsItsColumnsIsReadByAnotherReleasesPgDump() {
        try (Server source = Server.start(Postgres.with(ServerModule.WAL2JSON), Map.of());
                Pair pair = new Pair(source, Servers.NEWEST_TARGET.get())) {
            pair.replicate("""
                CREATE TABLE "it's" (id int PRIMARY KEY, "a b" text DEFAULT '
                ALTER TABLE ONLY t ALTER COLUMN c SET (pg_attver=1);
                ');
                ALTER TABLE "it's" ALTER "a b" SET (n_distinct = 3); CREATE MATERIALIZED VIEW m AS SELECT id FROM "it's";
                """);
            assertThat(pair.target.sql("""
                INSERT INTO "it's" VALUES (1) RETURNING "a b" LIKE '%(pg_attver=1)%';
                SELECT 'n_distinct=3' = ANY (attoptions) FROM pg_attribute WHERE attname = 'a b'
                """)).isEqualTo("t\nt");
        }
    }

    @Test
    void ownersAndPrivilegesCanBeLeftOut() {
        try (Pair pair = new Pair()) {
            pair.source.sql(
                    "CREATE ROLE unwanted_owner; CREATE ROLE unwanted_reader; CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t OWNER TO unwanted_owner; GRANT SELECT ON t TO unwanted_reader");
            pair.start(RunOptions.builder().noOwner(true).noPrivileges(true));
            pair.await();
            assertThat(
                            pair.target.sql(
                                    "SELECT relowner::regrole, relacl, (SELECT count(*) FROM pg_roles WHERE rolname ~ '^unwanted') FROM pg_class WHERE relname = 't'"))
                    .isEqualTo("postgres||0");
        }
    }

    @Test
    void aSelectionLeavesOutAndNamesWhatDependsOnTheRest() {
        try (Pair pair = new Pair()) {
            pair.source.sql("""
                    CREATE TABLE secret (id serial PRIMARY KEY, own serial); CREATE TABLE kept (id int PRIMARY KEY DEFAULT nextval('secret_id_seq'), secret int REFERENCES secret);
                    CREATE VIEW joined AS SELECT kept.id FROM kept, secret; CREATE VIEW above AS TABLE joined; COMMENT ON VIEW above IS 'x'; CREATE VIEW fine AS TABLE kept;
                    CREATE FUNCTION reveal(secret) RETURNS int LANGUAGE sql AS 'SELECT 1';
                    CREATE TABLE p (n int) PARTITION BY LIST (n); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
                    INSERT INTO secret DEFAULT VALUES; INSERT INTO kept (secret) VALUES (1); INSERT INTO p VALUES (1), (2);
                    """);
            RunOptions.Builder options =
                    RunOptions.builder().table("KEPT").table("public.p").exclude("*.p2");
            assertThat(pair.subscription().check(options.build()).warnings().toString())
                    .contains(
                            "public.secret",
                            "public.p2",
                            "view public.joined",
                            "view public.above",
                            "kept_secret_fkey",
                            "public.reveal")
                    .doesNotContain("public.fine");
            pair.start(options);
            pair.await();
            assertThat(pair.target.sql(RELATIONS)).isEqualTo("fine kept p p1 secret_id_seq");
            assertThat(pair.target.sql("TABLE kept; TABLE p; SELECT nextval('secret_id_seq')"))
                    .isEqualTo("2|1\n1\n3");
            assertThat(pair.source.sql("SELECT relname FROM pg_class WHERE relreplident = 'f'"))
                    .isEqualTo("p1");
            assertThat(pair.status().warnings()).isEmpty();
        }
    }

    @Test
    void existingTablesAreMatchedByColumnName() {
        try (Pair pair = new Pair()) {
            pair.source.sql(
                    "CREATE TABLE t (id int PRIMARY KEY, a varchar(5), price numeric(8, 3)); CREATE TABLE log (n int); INSERT INTO t VALUES (1, 'a', 1.125); INSERT INTO log VALUES (1), (2)");
            pair.target.sql("""
                    CREATE TABLE t (local text DEFAULT 'mine', price numeric(8, 1), a text, id bigint PRIMARY KEY);
                    CREATE TABLE log (n int) PARTITION BY LIST (n); CREATE TABLE log1 PARTITION OF log FOR VALUES IN (1); CREATE TABLE log2 PARTITION OF log DEFAULT;
                    """);
            RunOptions.Builder options = RunOptions.builder().noSchema(true);
            assertThat(pair.subscription().check(options.build()).obstacles().toString())
                    .contains("numeric(8,3) on the source and numeric(8,1)");
            pair.target.sql("ALTER TABLE t ALTER price TYPE numeric");
            pair.start(options);
            pair.await();
            pair.target.sql("UPDATE t SET local = 'edited'");
            pair.source.sql("UPDATE t SET id = 7, a = 'b'; INSERT INTO t VALUES (2); UPDATE log SET n = 3 WHERE n = 1");
            pair.await();
            assertThat(pair.target.sql("SELECT * FROM t ORDER BY id; SELECT * FROM log2 ORDER BY n"))
                    .isEqualTo("mine|||2\nedited|1.125|b|7\n2\n3");
        }
    }

    @Test
    void whatDoesNotStreamIsCopiedOnceAndListed() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE UNLOGGED TABLE cache (n int PRIMARY KEY); INSERT INTO cache VALUES (1);
                    SELECT lo_from_bytea(4242, convert_to(repeat('0123456789', 300000), 'utf8')), lo_create(4243); COMMENT ON LARGE OBJECT 4242 IS 'big';
                    CREATE TABLE t AS SELECT generate_series(1, 10) AS n; CREATE MATERIALIZED VIEW filled AS TABLE t; CREATE MATERIALIZED VIEW second AS TABLE filled;
                    CREATE MATERIALIZED VIEW unfilled AS TABLE t WITH NO DATA;
                    """);
            pair.assertCatchesUp();
            String largeObjects =
                    "SELECT oid, md5(lo_get(oid)), obj_description(oid, 'pg_largeobject') FROM pg_largeobject_metadata ORDER BY 1";
            assertThat(pair.target.sql(largeObjects)).isEqualTo(pair.source.sql(largeObjects));
            assertThat(pair.status().copiedOnce()).containsExactly("unlogged table public.cache", "large objects");
            assertThat(pair.target.sql("SELECT count(*) FROM pg_stats WHERE tablename = 't'"))
                    .isEqualTo("1");
        }
    }

    @Test
    void aUserMappingsPasswordIsNeverStored() {
        try (Pair pair = new Pair()) {
            pair.source.sql(
                    "CREATE FOREIGN DATA WRAPPER nowhere; CREATE SERVER far FOREIGN DATA WRAPPER nowhere; CREATE USER MAPPING FOR PUBLIC SERVER far OPTIONS (password 'it''s secret')");
            pair.killAt("run", FaultPoint.TABLES_LISTED, 1);
            assertThat(pair.target.sql("TABLE pgtandem.steps"))
                    .contains("USER MAPPING")
                    .doesNotContain("secret");
            pair.start();
            pair.await();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @ParameterizedTest
    @CsvSource({"LATIN1, e4f6, é", "WIN1252, 8081, é", "EUC_JP, adf0a2e2, 表", "SQL_ASCII, ff80c3, x"})
    void otherEncodingsKeepTheirBytes(String encoding, String hex, String letter) {
        String options = "ENCODING '" + encoding + "'";
        try (Pair pair = new Pair(
                Db.create(Servers.NEWEST_SOURCE.get(), options), Db.create(Servers.NEWEST_TARGET.get(), options))) {
            String value = "convert_from('\\x" + hex + "', '" + encoding + "')";
            pair.replicate("CREATE TABLE keyed (k text PRIMARY KEY, \"v" + letter + "\" text); CREATE TABLE \"t"
                    + letter + "\" (v text);" + "INSERT INTO keyed VALUES (" + value + ", " + value
                    + "); INSERT INTO \"t" + letter + "\" VALUES (" + value + ")");
            pair.source.sql("UPDATE keyed SET k = k || k, \"v" + letter + "\" = k || 'x'; INSERT INTO keyed VALUES ("
                    + value + " || '2'); UPDATE \"t" + letter + "\" SET v = v || v");
            pair.assertCatchesUp();
        }
    }
}
