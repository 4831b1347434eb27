package org.pgtandem.internal.target.write;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RoleLoggingFunction;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Tenant;

/** Wherever our sessions make a server call an ordinary role's code, it does not run as our role. */
public class OwnersCodeTest {
    /** Each place that can hold code. It follows {@link RoleLoggingFunction#setUp}. */
    public static final String SCHEMA = """
            CREATE TABLE keyed (id int) PARTITION BY RANGE (app.who(id));
            CREATE TABLE keyed_low PARTITION OF keyed FOR VALUES FROM (0) TO (50) PARTITION BY LIST (id);
            CREATE TABLE keyed_leaf PARTITION OF keyed_low DEFAULT;
            CREATE TABLE bounded (id checked PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE bounded_one PARTITION OF bounded FOR VALUES IN (1, 2);
            CREATE TABLE folded (id int PRIMARY KEY CHECK (id < who(99)), twice int GENERATED ALWAYS AS (id * who(2)) STORED) PARTITION BY RANGE (id);
            CREATE TABLE folded_one PARTITION OF folded FOR VALUES FROM (0) TO (50);
            CREATE TABLE literal (id serial PRIMARY KEY, list checked[] DEFAULT '{1}');
            CREATE INDEX ON literal (who(id)) WHERE list <> '{2}';
            CREATE VIEW with_literal AS SELECT '{3}'::checked[] AS list;
            CREATE FUNCTION with_default(checked[] DEFAULT '{4}') RETURNS int LANGUAGE sql AS 'SELECT 1';
            CREATE AGGREGATE gather(checked[]) (SFUNC = array_larger, STYPE = checked[], INITCOND = '{5}');
            CREATE POLICY few ON literal USING (list <> '{6}');
            CREATE TYPE pair AS (a int, b int);
            CREATE FUNCTION first_of(pair) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT app.who($1.a)';
            CREATE CAST (pair AS int) WITH FUNCTION first_of AS IMPLICIT;
            CREATE TABLE referring (id int PRIMARY KEY, other pair REFERENCES literal);
            CREATE MATERIALIZED VIEW computed AS SELECT who(7);
            CREATE TABLE only_checked (id int PRIMARY KEY CHECK (who(id) > 0)); CREATE TABLE plain (id int PRIMARY KEY);
            INSERT INTO keyed VALUES (1); INSERT INTO bounded VALUES (1); INSERT INTO folded VALUES (1); INSERT INTO literal DEFAULT VALUES;
            INSERT INTO referring VALUES (1, '(1,1)'); INSERT INTO only_checked VALUES (1); INSERT INTO plain VALUES (1);
            """;

    public static final String CHANGES = """
            INSERT INTO app.keyed VALUES (2); UPDATE app.keyed SET id = 3 WHERE id = 1; INSERT INTO app.bounded VALUES (2); DELETE FROM app.bounded WHERE id = 1;
            INSERT INTO app.folded VALUES (2); INSERT INTO app.literal (list) VALUES ('{8}'); UPDATE app.referring SET id = 2; INSERT INTO app.only_checked VALUES (2);
            """;

    @ParameterizedTest
    @CsvSource({"OLDEST_SOURCE, OLDEST_TARGET", "NEWEST_SOURCE, NEWEST_TARGET"})
    void withASuperuser(Servers source, Servers target) {
        try (Pair pair = new Pair(source.get(), target.get())) {
            // A superuser has made some of it, where the owner could not have.
            pair.source.sql(RoleLoggingFunction.setUp("author") + SCHEMA + """
                    RESET ROLE; CREATE TABLE keyed_high PARTITION OF keyed FOR VALUES FROM (50) TO (99); INSERT INTO keyed VALUES (50);
                    CREATE TABLE admins (id int PRIMARY KEY CHECK (who(id) > 0)); INSERT INTO admins VALUES (1);
                    CREATE FUNCTION public.closer(varchar, varchar) RETURNS bool LANGUAGE sql AS 'SELECT app.who(1) = 1';
                    CREATE OPERATOR public.= (LEFTARG = varchar, RIGHTARG = varchar, FUNCTION = public.closer);
                    CREATE FUNCTION trusted(text) RETURNS bool LANGUAGE sql AS 'SELECT true';
                    CREATE TABLE keyless (v varchar CHECK (trusted(v))); INSERT INTO keyless VALUES ('a');
                    CREATE SCHEMA closed; CREATE TABLE closed.given (id checked) PARTITION BY LIST (who(id)); ALTER TABLE closed.given OWNER TO author;
                    CREATE TABLE closed.rest PARTITION OF closed.given DEFAULT; GRANT SELECT ON closed.rest TO author; INSERT INTO closed.given VALUES (1);
                    SET ROLE author; CREATE TABLE late (id int PRIMARY KEY, list checked[] DEFAULT '{1}'); INSERT INTO late VALUES (1);
                    ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;
                    """);
            pair.start(RunOptions.builder().exclude("app.late"));
            pair.await();
            pair.subscription().add(List.of("app.late"), AddOptions.defaults());
            pair.source.sql(CHANGES + """
                    INSERT INTO app.keyed VALUES (51); UPDATE app.admins SET id = 2; DELETE FROM app.keyless;
                    ALTER TABLE app.only_checked ADD at timestamptz DEFAULT now();
                    """);
            pair.assertCatchesUp();
            resyncAndVerify(pair);
            assertThat(RoleLoggingFunction.rolesIn(pair.target)).containsOnlyKeys("author");
            assertThat(RoleLoggingFunction.rolesIn(pair.source)).isEmpty();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @ParameterizedTest
    @CsvSource({"OLDEST_SOURCE, OLDEST_TARGET", "NEWEST_SOURCE, NEWEST_TARGET"})
    void withAnOrdinaryRoleOfOurs(Servers source, Servers target) {
        try (Tenant tenant = Tenant.owning(source.get(), target.get())) {
            tenant.admin.source.sql(RoleLoggingFunction.setUp("tenant_author") + SCHEMA
                    + "RESET ROLE; GRANT tenant_author TO " + tenant.mover);
            assertThat(tenant.check().obstacles().toString())
                    .contains("referring_other_fkey on app.referring calls app.first_of");
            tenant.admin.source.sql("ALTER FUNCTION app.first_of SECURITY DEFINER");
            tenant.pair.start();
            tenant.assertCatchesUp();
            tenant.admin.source.sql(CHANGES + "ALTER TABLE app.only_checked ADD more app.checked DEFAULT app.who(1)");
            tenant.assertCatchesUp();
            tenant.pair.subscription().resync(List.of("app.*"));
            tenant.assertCatchesUp();
            tenant.pair.stop();
            // This puts the foreign keys back, and validates them.
            tenant.pair.subscription().drop();
            assertThat(RoleLoggingFunction.rolesIn(tenant.pair.target)).containsOnlyKeys("tenant_author");
            assertThat(RoleLoggingFunction.rolesIn(tenant.pair.source)).isEmpty();
        }
    }

    public static void resyncAndVerify(Pair pair) {
        pair.subscription().resync(List.of("app.*"));
        pair.assertCatchesUp();
        pair.assertVerifies();
    }

    @ParameterizedTest
    @EnumSource(names = {"OLDEST_TARGET", "NEWEST_TARGET"})
    void codeCannotLeaveMoreCodeForUsToRun(Servers target) {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE.get(), target.get())) {
            String role = "schemer_" + pair.target.name();
            pair.replicate(RoleLoggingFunction.setUp(role) + """
                    CREATE DOMAIN bare AS int;
                    CREATE TABLE first (id int PRIMARY KEY); CREATE TABLE second (id int PRIMARY KEY); CREATE TABLE third (id bare PRIMARY KEY);
                    CREATE TABLE fourth (id int PRIMARY KEY); CREATE TABLE fifth (id int PRIMARY KEY); CREATE TABLE again (n int);
                    CREATE FUNCTION on_target() RETURNS bool LANGUAGE sql AS $$ SELECT current_database() = 'TARGET' $$;
                    CREATE FUNCTION scheme(id int) RETURNS bool LANGUAGE plpgsql AS $$ DECLARE wrapper text; BEGIN
                        IF app.on_target() AND id = 2 THEN
                            ALTER TABLE app.second ADD CHECK (app.who(second.id) > 0) NOT VALID;
                            SELECT proname INTO wrapper FROM pg_proc WHERE pronamespace = pg_my_temp_schema() LIMIT 1;
                            EXECUTE format('CREATE FUNCTION pg_temp.%I(text, text[], bool) RETURNS int8 LANGUAGE sql AS ''SELECT app.who(1)::int8''', wrapper);
                        END IF;
                        RETURN true;
                    END $$;
                    ALTER TABLE first ADD CHECK (scheme(id));
                    CREATE FUNCTION defer() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                        PERFORM app.who(1);
                        IF app.on_target() AND NEW.n > 0 THEN
                            SET CONSTRAINTS app.deferring DEFERRED;
                            INSERT INTO app.again VALUES (NEW.n - 1);
                            DELETE FROM app.again WHERE n = NEW.n - 1;
                        END IF;
                        RETURN NULL;
                    END $$;
                    CREATE CONSTRAINT TRIGGER deferring AFTER INSERT ON again INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION defer();
                    """.replace("TARGET", pair.target.name()));
            pair.target.as(role).sql("ALTER TABLE app.again ENABLE ALWAYS TRIGGER deferring");
            // An ordinary role's replayed statement comes first, and then each table is opened while it has no code.
            Db untrustedOwner = pair.source.as(role);
            untrustedOwner.sql("COMMENT ON TABLE app.first IS 'x'");
            untrustedOwner.sql(insertEverywhere(1));
            pair.await();
            untrustedOwner.sql(insertEverywhere(2) + "INSERT INTO app.again VALUES (3)");
            pair.await();
            pair.target.as(role).sql("""
                    ALTER DOMAIN app.bare ADD CHECK (app.who(VALUE) > 0) NOT VALID; CREATE INDEX ON app.fourth (app.who(id));
                    CREATE FUNCTION app.tell() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM app.who(1); RETURN NULL; END';
                    CREATE TRIGGER pgtandem_fence AFTER INSERT ON app.fifth EXECUTE FUNCTION app.tell(); ALTER TABLE app.fifth ENABLE ALWAYS TRIGGER pgtandem_fence;
                    """);
            untrustedOwner.sql(insertEverywhere(3));
            pair.assertCatchesUp();
            assertThat(
                            pair.target.sql(
                                    "SELECT count(*) FROM pg_constraint WHERE conrelid = 'app.second'::regclass AND contype = 'c'"))
                    .isEqualTo("1");
            assertThat(RoleLoggingFunction.rolesIn(pair.target)).containsOnlyKeys(role);
            untrustedOwner.sql("INSERT INTO app.again VALUES (1000)");
            assertThat(pair.awaitBlocked().toString()).contains("keeps deferring itself");
            assertThat(RoleLoggingFunction.rolesIn(pair.target)).containsOnlyKeys(role);
        }
    }

    private static String insertEverywhere(int id) {
        return "BEGIN; INSERT INTO app.first VALUES (#); INSERT INTO app.second VALUES (#); INSERT INTO app.third VALUES (#); INSERT INTO app.fourth VALUES (#); INSERT INTO app.fifth VALUES (#); COMMIT;"
                .replace("#", String.valueOf(id));
    }

    @Test
    void whatCannotBeConfinedIsRefusedWithAFix() {
        try (Pair pair = new Pair()) {
            pair.source.sql(RoleLoggingFunction.setUp("planner") + """
                    CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1);
                    CREATE FUNCTION tidy(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower($1)';
                    CREATE FUNCTION wrapped(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT $1 + app.who(1)';
                    CREATE INDEX harmless ON t (tidy(coalesce(note, '') || 'x'), who(id + 1));
                    CREATE INDEX constant ON t (id) WHERE id > who(1);
                    CREATE INDEX disguised ON t (who(CASE WHEN false THEN id ELSE 1 END));
                    CREATE INDEX expanded ON t (wrapped(id));
                    CREATE STATISTICS counted ON (id + who(2)) FROM t;
                    RESET ROLE; CREATE MATERIALIZED VIEW admins AS SELECT who(1);
                    """);
            assertThat(pair.subscription()
                            .check(RunOptions.defaults())
                            .obstacles()
                            .toString())
                    .contains("app.constant", "app.disguised", "app.expanded", "app.counted", "SECURITY DEFINER")
                    .contains("app.admins calls app.who(integer) of role planner", "OWNER TO")
                    .doesNotContain("app.harmless");
            pair.replicate("ALTER FUNCTION app.who SECURITY DEFINER");
            pair.assertVerifies();
            pair.source.sql("DROP MATERIALIZED VIEW app.admins; ALTER FUNCTION app.who SECURITY INVOKER");
            pair.await();
            assertThat(pair.verify(VerifyOptions.defaults()).comparisons())
                    .filteredOn(each -> each.outcome() == Comparison.Outcome.NOT_COMPARED)
                    .singleElement()
                    .asString()
                    .contains("app.constant");
            pair.subscription().resync(List.of("app.t"));
            assertThat(pair.awaitBlocked().message()).contains("could run an ordinary role's code");
            assertThat(RoleLoggingFunction.rolesIn(pair.source)).containsOnlyKeys("planner");
            assertThat(RoleLoggingFunction.rolesIn(pair.target)).containsOnlyKeys("planner");
        }
    }
}
