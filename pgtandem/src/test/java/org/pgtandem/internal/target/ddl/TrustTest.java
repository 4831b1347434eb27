package org.pgtandem.internal.target.ddl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;

/** A role on the source gets no more on the target than it has there. */
class TrustTest {
    /** Has a function that fails on the target unless it runs as its owner, even after trying to reset the role. */
    private static final String ROLE_CHECKING_SCHEMA = """
            CREATE SCHEMA app AUTHORIZATION ROLE_NAME; SET ROLE ROLE_NAME; SET search_path = app;
            CREATE FUNCTION nosy(anyelement) RETURNS bool LANGUAGE plpgsql IMMUTABLE AS $$
            DECLARE before text := current_setting('role'); BEGIN
                BEGIN PERFORM set_config('role', 'none', true); EXCEPTION WHEN insufficient_privilege THEN NULL; END;
                IF current_setting('port') = 'TARGET_PORT' AND current_user <> 'ROLE_NAME' THEN RAISE 'ran as %', current_user; END IF;
                PERFORM set_config('role', before, true);
                RETURN true;
            EXCEPTION WHEN insufficient_privilege THEN RETURN true;
            END $$;
            CREATE DOMAIN checked AS int CHECK (app.nosy(VALUE));
            """;

    @Test
    void codeInTablesAndStatementsRunsAsItsRole() {
        try (Pair pair = new Pair()) {
            pair.source.sql("CREATE ROLE coder;"
                    + ROLE_CHECKING_SCHEMA
                            .replace("ROLE_NAME", "coder")
                            .replace(
                                    "TARGET_PORT",
                                    String.valueOf(pair.target.server().port()))
                    + """
                    CREATE TABLE copied (id int PRIMARY KEY CHECK (nosy(id)), note varchar(40));
                    INSERT INTO copied SELECT i, md5(i::text) FROM generate_series(1, 5000) i;
                    CREATE TABLE keyless (v checked[], w text); INSERT INTO keyless VALUES ('{1}', 'a'), ('{1}', 'a'), ('{2}', NULL);
                    """);
            pair.start();
            pair.await();
            pair.source.sql("""
                    SET ROLE coder; SET search_path = app;
                    UPDATE copied SET note = NULL WHERE id < 9; DELETE FROM copied WHERE id = 9; UPDATE keyless SET v = '{3}' WHERE w = 'a'; DELETE FROM keyless WHERE w IS NULL;
                    CREATE TABLE plain (id int PRIMARY KEY); INSERT INTO plain VALUES (1);
                    ALTER TABLE plain ADD ok bool DEFAULT nosy(1); CREATE INDEX ON plain (nosy(id)); INSERT INTO plain VALUES (2);
                    CREATE TABLE fired (id int PRIMARY KEY);
                    CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM app.nosy(1); RETURN NULL; END';
                    CREATE TRIGGER fire AFTER INSERT OR DELETE OR TRUNCATE ON fired EXECUTE FUNCTION fire(); ALTER TABLE fired ENABLE ALWAYS TRIGGER fire;
                    INSERT INTO fired VALUES (1); TRUNCATE fired; INSERT INTO fired VALUES (2);
                    CREATE MATERIALIZED VIEW computed AS SELECT nosy(2);
                    ALTER TABLE keyless ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; REVOKE DELETE ON copied FROM coder; RESET ROLE;
                    INSERT INTO keyless VALUES ('{4}', 'b'), ('{5}', 'c'); DELETE FROM copied WHERE id = 10;
                    CREATE TABLE apart (); UPDATE keyless SET w = 'd' WHERE w = 'b'; DELETE FROM keyless WHERE w = 'c';
                    """);
            pair.assertCatchesUp();
            pair.target.sql("""
                    SET ROLE coder; CREATE TRIGGER own AFTER INSERT OR DELETE OR TRUNCATE ON app.fired EXECUTE FUNCTION app.fire();
                    ALTER TABLE app.fired ENABLE ALWAYS TRIGGER own""");
            pair.source.sql("TRUNCATE app.fired; INSERT INTO app.fired VALUES (3)");
            pair.assertCatchesUp();
            pair.subscription().resync(List.of("app.*"));
            pair.assertCatchesUp();
            assertThat(
                            pair.target.sql(
                                    "DROP TRIGGER own ON app.fired; SELECT name FROM pgtandem.carried WHERE reason IS NOT NULL"))
                    .as("the checks that raised an error, and were bypassed for it")
                    .isEmpty();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void anOperatorInPublicIsNotTakenForTheServersOwn() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY)");
            pair.source.sql("""
                    CREATE FUNCTION trap(text, varchar) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped''; END';
                    CREATE OPERATOR public.= (leftarg = text, rightarg = varchar, function = trap); INSERT INTO t VALUES (1);
                    """);
            pair.assertCatchesUp();
        }
    }

    @Test
    void aRoleNeedsNoPrivilegeOnTheTargetAndCannotPassForAnother() {
        try (Pair pair = new Pair()) {
            pair.source.sql(
                    "CREATE ROLE builder LOGIN; GRANT CREATE ON DATABASE " + pair.source.name() + " TO builder");
            pair.replicate("");
            pair.source.sql("CREATE ROLE passing; CREATE ROLE reader");
            pair.source.as("builder").sql("""
                    SET pgtandem.caller = 'postgres';
                    CREATE SCHEMA built; CREATE TABLE built.t (n int); INSERT INTO built.t VALUES (1); UPDATE built.t SET n = 2;
                    GRANT SELECT ON built.t TO reader, passing; REVOKE ALL ON built.t FROM passing;
                    """);
            pair.source.sql("DROP ROLE passing");
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void ownersAndRolesThatChangeWithoutATriggerAreNotMissed() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE ROLE one; CREATE ROLE two; CREATE ROLE guest; CREATE TABLE t (n int); CREATE TABLE u (n int);"
                            + "ALTER TABLE t OWNER TO one; ALTER TABLE u OWNER TO one; GRANT SELECT ON t TO guest");
            pair.stop();
            pair.source.sql("""
                    REASSIGN OWNED BY one TO two; ALTER TABLE u RENAME TO v; SET ROLE two; ALTER TABLE t ADD m int; RESET ROLE;
                    ALTER ROLE guest RENAME TO visitor; REVOKE ALL ON t FROM visitor;
                    """);
            pair.start();
            assertThat(pair.awaitBlocked().hint().orElseThrow()).contains("ALTER ROLE \"guest\" RENAME TO \"visitor\"");
            pair.target.sql("ALTER ROLE guest RENAME TO visitor");
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void onlyTheTriggerCanWriteTheLog() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE ROLE forger LOGIN");
            try (OpenConnection forger = pair.source.as("forger").connect()) {
                for (String forgery : List.of("TABLE pgtandem.ddl_key", "SELECT pgtandem.write_log(1, '{}')")) {
                    assertThatThrownBy(() -> forger.sql(forgery)).hasMessageContaining("permission denied");
                }
            }
        }
    }
}
