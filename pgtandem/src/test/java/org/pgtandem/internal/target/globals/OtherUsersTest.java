package org.pgtandem.internal.target.globals;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.Difference;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.testing.Db;

/** What a cutover copies, what it leaves to the target's other users, and that its dry run reports both. */
class OtherUsersTest extends OwnClusters {
    private static final CutoverOptions REVERSE = CutoverOptions.defaults().withReverse(true);

    /** All but the fence's setting and the roles that the cutover brings. */
    private static final String THEIRS = """
            SELECT datdba::regrole, datacl, datconnlimit, shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = current_database();
            SELECT a FROM pg_authid a WHERE rolname NOT IN ('shop', 'late') ORDER BY oid;
            SELECT setrole::regrole, setting FROM pg_db_role_setting, unnest(setconfig) setting
                WHERE setrole::regrole::text NOT IN ('shop', 'late') AND setting !~ '^default_transaction_read_only' ORDER BY 1, 2;
            SELECT roleid::regrole, member::regrole FROM pg_auth_members ORDER BY 1, 2;
            SELECT d FROM pg_default_acl d;
            SELECT m, lo_get(oid) FROM pg_largeobject_metadata m WHERE oid = 900;
            """;

    private static void alter(Db db, String script) {
        db.sql(script.replace("@", "DATABASE " + db.name()));
    }

    private static Globals globals(Sides sides) {
        return sides.globals("postgres", "postgres", Sides.EVERYTHING);
    }

    private static List<String> leftOut(List<Problem> problems) {
        return problems.stream()
                .map(Problem::message)
                .filter(message -> message.contains(" not copy "))
                .map(message -> message.replaceFirst(".* not copy (.*) to the target", "$1"))
                .toList();
    }

    @Test
    void aCutoverAndAFailbackLeaveThemAloneAndNameWhatIsNotReplicated() {
        try (Sides sides = between("13", "18")) {
            alter(sides.target, """
                    CREATE ROLE resident LOGIN PASSWORD 'theirs'; CREATE ROLE staff ROLE resident; CREATE ROLE watcher LOGIN;
                    CREATE ROLE neighbour LOGIN;
                    ALTER @ OWNER TO resident; ALTER @ SET search_path = theirs; ALTER ROLE resident IN @ SET work_mem = '5MB';
                    CREATE SCHEMA theirs AUTHORIZATION resident; SET ROLE resident; CREATE TABLE theirs.t (n int); GRANT SELECT ON theirs.t TO staff;
                    ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO staff; SELECT lo_from_bytea(900, 'theirs');
                    """);
            sides.pair.replicate(
                    "CREATE ROLE shop LOGIN; CREATE TABLE item (id int PRIMARY KEY); ALTER TABLE item OWNER TO shop");
            alter(sides.source, """
                    CREATE ROLE resident LOGIN PASSWORD 'md5%s'; CREATE ROLE watcher LOGIN CREATEDB; CREATE ROLE staff; CREATE ROLE late LOGIN IN ROLE staff;
                    ALTER ROLE postgres SET jit = off; ALTER ROLE shop CONNECTION LIMIT 9; ALTER ROLE shop IN @ SET work_mem = '9MB';
                    ALTER @ OWNER TO shop; ALTER @ CONNECTION LIMIT 50; REVOKE TEMPORARY ON @ FROM PUBLIC; ALTER @ SET search_path = public;
                    """.formatted("0".repeat(32)));
            String before = sides.target.sql(THEIRS);

            CheckReport plan = sides.pair.subscription().planCutover(REVERSE);
            List<Problem> warnings = sides.pair.cutover(REVERSE).warnings();

            assertThat(sides.target.sql(THEIRS)).isEqualTo(before);
            assertThat(leftOut(warnings))
                    .containsExactlyInAnyOrderElementsOf(leftOut(plan.warnings()))
                    .containsExactlyInAnyOrder(
                            "the membership of role late in staff",
                            "setting jit of role postgres",
                            "the password of role resident",
                            "the membership of role resident in staff",
                            "CREATEDB of role watcher",
                            "setting search_path of the database",
                            "the database's connection limit",
                            "the database's owner",
                            "the database's privileges");
            assertThat(warnings.toString())
                    .contains(
                            "Not from the source: table theirs.t",
                            "The source has 'public', and the target keeps 'theirs'")
                    .doesNotContain("REVOKE ALL");
            assertThat(plan.plan())
                    .filteredOn(line -> line.contains(" -> "))
                    .containsExactlyInAnyOrder(
                            "target: add role late: (none) -> LOGIN",
                            "target: change role shop: LOGIN -> LOGIN CONNECTION LIMIT 9",
                            "target: add setting work_mem of role shop in the database: (none) -> '9MB'");
            assertThat(sides.target.as("shop").sql("SHOW work_mem")).isEqualTo("9MB");

            // The old primary has no other users, but the new one's owner, settings and roles are not the
            // application's.
            sides.target.sql("ALTER ROLE shop CONNECTION LIMIT 8");
            before = sides.source.sql(THEIRS.replace("oid = 900", "false"));
            sides.pair.await();
            warnings = sides.pair
                    .cutover(CutoverOptions.defaults().withFailback(true))
                    .warnings();
            assertThat(sides.source.sql(THEIRS.replace("oid = 900", "false"))).isEqualTo(before);
            assertThat(sides.source.sql("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'shop'"))
                    .isEqualTo("8");
            assertThat(leftOut(warnings))
                    .contains("the database's owner", "NOCREATEDB of role watcher", "role neighbour");
        }
    }

    @Test
    void theReverseSubscriptionReplaysDdlByTheSchemaThatItCreatesIn() {
        try (Sides sides = between("18", "18")) {
            sides.target.sql("CREATE SCHEMA theirs; CREATE TABLE theirs.t (n int)");
            sides.pair.replicate("CREATE TABLE item (id int PRIMARY KEY)");
            sides.pair.cutover(REVERSE);

            sides.target.sql("""
                    SET search_path = theirs, public;
                    CREATE COLLATION IF NOT EXISTS private FROM "C"; CREATE COLLATION IF NOT EXISTS public.shared FROM "C";
                    CREATE EXTENSION hstore SCHEMA public;
                    """);
            sides.pair.await();

            assertThat(sides.source.sql("""
                    SELECT collname FROM pg_collation WHERE collname IN ('private', 'shared');
                    SELECT extname FROM pg_extension WHERE extname = 'hstore';
                    """)).isEqualTo("shared\nhstore");
        }
    }

    @Test
    void aFailbackOverwritesNoLargeObjectThatAnotherUserOfTheOldPrimaryMayHaveWritten() {
        try (Sides sides = between("13", "18")) {
            sides.pair.replicate(
                    "CREATE TABLE item (id int PRIMARY KEY); CREATE TABLE theirs (n int); SELECT lo_from_bytea(7, 'old'), lo_from_bytea(8, 'same')",
                    RunOptions.builder().exclude("theirs"));
            sides.pair.cutover(REVERSE.withFence(CutoverOptions.Fence.SELECTION));
            sides.source.sql("SELECT lo_put(7, 0, 'new')");
            sides.target.sql("SELECT lo_from_bytea(9, 'made')");
            CutoverOptions failback = CutoverOptions.defaults().withFailback(true);
            assertThatThrownBy(() -> sides.pair.cutover(failback)).hasMessageContaining("the source's: 7;");
            assertThat(sides.pair.awaitBlocked().message()).endsWith("the source's: 7");

            sides.target.sql("SELECT lo_unlink(7)");
            sides.pair.await();
            sides.pair.cutover(failback);
            assertThat(sides.source
                            .sql("SELECT encode(lo_get(oid), 'escape') FROM pg_largeobject_metadata ORDER BY oid")
                            .lines())
                    .containsExactly("new", "same", "made");
        }
    }

    @Test
    void theSourcesDefaultPrivilegesNeverReachTheirObjectsUnasked() {
        try (Sides sides = between("13", "18")) {
            String forAll = "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC";
            sides.source.sql(
                    "CREATE SCHEMA moved; CREATE TABLE moved.t (id int PRIMARY KEY); ALTER DEFAULT PRIVILEGES IN SCHEMA moved GRANT USAGE ON SEQUENCES TO PUBLIC;"
                            + forAll);
            Supplier<List<Problem>> obstacles =
                    () -> sides.pair.subscription().check(RunOptions.defaults()).obstacles();
            assertThat(obstacles.get()).isEmpty();

            sides.target.sql("CREATE TABLE theirs (n int)");
            assertThat(Sides.messages(obstacles.get()))
                    .containsExactly(
                            "the source's default privileges would also apply to the target's other users: role postgres");
            assertThat(sides.pair
                            .subscription()
                            .check(RunOptions.builder().noPrivileges(true).build())
                            .obstacles())
                    .isEmpty();
            sides.target.sql(forAll);
            assertThat(obstacles.get()).isEmpty();
        }
    }

    @Test
    void replayedPrivilegesStopShortOfTheirObjects() {
        try (Sides sides = between("13", "18")) {
            sides.target.sql("""
                    CREATE TABLE theirs (id serial, n int GENERATED ALWAYS AS IDENTITY); CREATE PROCEDURE tidy() LANGUAGE sql AS 'SELECT 0';
                    CREATE FUNCTION secret() RETURNS int LANGUAGE sql AS 'SELECT 42'; GRANT SELECT ON theirs TO PUBLIC
                    """);
            sides.pair.replicate(
                    "CREATE ROLE shop; CREATE SCHEMA s; CREATE TABLE item (id serial PRIMARY KEY); CREATE TABLE s.t (id int PRIMARY KEY)");
            String theirs = """
                    SELECT relacl FROM pg_class WHERE relname ~ '^theirs' ORDER BY oid; SELECT proacl FROM pg_proc WHERE proname IN ('secret', 'tidy') ORDER BY oid;
                    SELECT has_schema_privilege('public', 'public', 'USAGE'); SELECT defaclacl FROM pg_default_acl WHERE defaclnamespace <> 's'::regnamespace
                    """;
            String before = sides.target.sql(theirs);

            // By the time of the replay, the source has these objects under other names.
            sides.pair.stop();
            sides.source.sql("""
                    CREATE FUNCTION early(a int[]) RETURNS int LANGUAGE sql AS 'SELECT 1'; CREATE VIEW early AS SELECT 1 AS one; CREATE SEQUENCE early_numbers;
                    CREATE TABLE early_rows (id serial PRIMARY KEY);
                    GRANT UPDATE ON ALL TABLES IN SCHEMA public, s TO shop; REVOKE SELECT ON ALL TABLES IN SCHEMA public FROM PUBLIC;
                    GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO shop; GRANT ALL ON ALL PROCEDURES IN SCHEMA public TO shop;
                    REVOKE ALL ON ALL FUNCTIONS IN SCHEMA public FROM PUBLIC; GRANT ALL ON ALL ROUTINES IN SCHEMA public TO shop WITH GRANT OPTION;
                    ALTER FUNCTION early RENAME TO late; ALTER VIEW early RENAME TO late; ALTER SEQUENCE early_numbers RENAME TO late_numbers;
                    ALTER TABLE early_rows RENAME TO late_rows;
                    ALTER DEFAULT PRIVILEGES IN SCHEMA s GRANT SELECT ON TABLES TO shop; ALTER DEFAULT PRIVILEGES FOR ROLE shop IN SCHEMA s GRANT SELECT ON TABLES TO PUBLIC
                    """);
            sides.pair.start();
            sides.pair.await();
            assertThat(sides.target.sql(theirs)).isEqualTo(before);
            sides.assertSame("""
                    SELECT relname, privilege_type FROM pg_class, aclexplode(relacl) WHERE grantee = 'shop'::regrole ORDER BY 1, 2;
                    SELECT proacl FROM pg_proc WHERE proname = 'late'; SELECT count(*) FROM pg_default_acl
                    """);

            for (String reaching : List.of(
                    "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO shop",
                    "REVOKE USAGE ON SCHEMA public FROM PUBLIC")) {
                before = sides.target.sql(theirs);
                sides.source.sql(reaching);
                assertThat(sides.pair.awaitBlocked().message()).contains("the target's other users");
                assertThat(sides.target.sql(theirs)).isEqualTo(before);
                sides.pair.stop();
                sides.target.sql(reaching);
                sides.pair.start();
                eventually(sides.pair::await);
            }
        }
    }

    @Test
    void whatTheSourceHasDroppedSinceIsNotTakenForTheirs() {
        try (Sides sides = between("13", "18")) {
            String objects = """
                    CREATE SCHEMA #; CREATE TYPE #.pair AS (a int); CREATE FUNCTION #.f() RETURNS int LANGUAGE sql AS 'SELECT 1';
                    CREATE TABLE #.p (id serial, n int GENERATED ALWAYS AS IDENTITY) PARTITION BY RANGE (id); CREATE TABLE #.p1 PARTITION OF #.p DEFAULT;
                    CREATE VIEW #.v AS TABLE #.p; CREATE MATERIALIZED VIEW #.m AS SELECT 1; CREATE SEQUENCE #.s; CREATE UNLOGGED TABLE #.u AS SELECT 1;
                    CREATE FOREIGN DATA WRAPPER #; CREATE SERVER # FOREIGN DATA WRAPPER #; CREATE FOREIGN TABLE #.far (n int) SERVER #;
                    """;
            sides.pair.replicate("CREATE TABLE item (id int PRIMARY KEY);" + objects.replace("#", "copied"));
            sides.pair.stop();
            sides.source.sql(objects.replace("#", "replayed") + """
                    ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC; DROP SCHEMA copied CASCADE; DROP SCHEMA replayed CASCADE
                    """);
            sides.pair.start();
            sides.pair.await();
            sides.assertSame("SELECT count(*) FROM pg_default_acl");
        }
    }

    @Test
    void aReplayedCascadeDropsNoneOfTheirTablesOrColumns() {
        try (Sides sides = between("13", "18")) {
            sides.pair.replicate("""
                    CREATE SCHEMA gone; CREATE TABLE gone.p (id int) PARTITION BY RANGE (id); CREATE TABLE gone.p1 PARTITION OF gone.p DEFAULT;
                    CREATE SCHEMA s; CREATE TABLE s.item (id int PRIMARY KEY); CREATE TYPE mood AS ENUM ('calm')
                    """);
            sides.target.sql("CREATE TABLE s.theirs AS SELECT 'calm'::mood");
            sides.source.sql("DROP SCHEMA gone CASCADE");
            sides.pair.await();
            for (String drop : List.of("DROP TYPE mood CASCADE", "DROP SCHEMA s CASCADE")) {
                String before = sides.target.sql("SELECT theirs::text FROM s.theirs");
                sides.source.sql(drop);
                assertThat(sides.pair.awaitBlocked().detail().orElseThrow()).contains("s.theirs");
                assertThat(sides.target.sql("SELECT theirs::text FROM s.theirs"))
                        .isEqualTo(before);
                sides.target.sql(drop + "; ALTER TABLE IF EXISTS s.theirs ADD n int");
                eventually(sides.pair::await);
            }
        }
    }

    @Test
    void aReplayedCascadeDropsNoneOfTheirViewsKeysOrDefaults() {
        try (Sides sides = between("13", "18")) {
            sides.pair.replicate("""
                    CREATE TABLE item (id int PRIMARY KEY, old int, older int); CREATE VIEW ours AS SELECT older FROM item;
                    CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1'
                    """);
            sides.target.sql(
                    "CREATE VIEW theirs_too AS SELECT old FROM item; CREATE TABLE theirs (n int DEFAULT one(), item int REFERENCES item)");
            sides.source.sql("ALTER TABLE item DROP older CASCADE");
            sides.pair.await();
            for (String drop : List.of(
                    "ALTER TABLE item DROP old CASCADE",
                    "DROP FUNCTION one CASCADE",
                    "ALTER TABLE item DROP CONSTRAINT item_pkey CASCADE")) {
                String before = sides.target.dump("--exclude-schema=pgtandem");
                sides.source.sql(drop);
                assertThat(sides.pair.awaitBlocked().detail().orElseThrow()).contains("public.theirs");
                assertThat(sides.target.dump("--exclude-schema=pgtandem")).isEqualTo(before);
                sides.target.sql(drop);
                sides.pair.subscription().skip();
                sides.pair.await();
            }
        }
    }

    @Test
    void aFailbackLeavesTheirLargeObjectsBehind() {
        try (Sides sides = between("13", "18")) {
            sides.target.sql("CREATE ROLE resident; CREATE ROLE clerk; CREATE SCHEMA theirs AUTHORIZATION resident");
            sides.pair.replicate("""
                    CREATE ROLE keeper; CREATE TABLE item (id int PRIMARY KEY); SET ROLE keeper; SELECT lo_from_bytea(7, 'old')
                    """);
            sides.target.sql("GRANT INSERT ON item TO clerk; SET ROLE resident; SELECT lo_from_bytea(900, 'theirs')");
            assertThat(sides.pair.subscription().planCutover(REVERSE).obstacles())
                    .singleElement()
                    .asString()
                    .contains("INSERT for clerk");
            sides.pair.subscription().skip(List.of("item"));
            sides.pair.cutover(REVERSE);
            sides.target.sql("""
                    SET ROLE resident; SELECT lo_from_bytea(901, 'theirs'); SET ROLE keeper; SELECT lo_from_bytea(8, 'kept');
                    SET ROLE clerk; SELECT lo_from_bytea(9, 'filed'); RESET ROLE; SELECT lo_from_bytea(10, 'made')
                    """);
            assertThat(sides.pair
                            .subscription()
                            .verify(VerifyOptions.defaults())
                            .comparisons())
                    .filteredOn(comparison -> comparison.subject() == Comparison.Subject.LARGE_OBJECTS)
                    .flatMap(Comparison::differences)
                    .map(Difference::key)
                    .containsExactly("8", "9", "10");
            sides.pair.subscription().skip(List.of("item"));
            sides.pair.await();
            CutoverOptions failback = CutoverOptions.defaults().withFailback(true);
            String warning = "the large objects of these roles stay on the source: resident";
            assertThat(Sides.messages(
                            sides.pair.subscription().planCutover(failback).warnings()))
                    .contains(warning);
            assertThat(Sides.messages(sides.pair.cutover(failback).warnings())).contains(warning);
            assertThat(sides.source
                            .sql("SELECT oid FROM pg_largeobject_metadata ORDER BY oid")
                            .lines())
                    .containsExactly("7", "8", "9", "10");
        }
    }

    @Test
    void anythingThatIsNotFromTheSourceMakesTheDatabaseShared() {
        try (Sides sides = between("13", "18")) {
            sides.pair.replicate("""
                    CREATE TYPE span AS RANGE (subtype = int); CREATE TYPE pair AS (a int); CREATE DOMAIN code AS text; CREATE EXTENSION citext;
                    CREATE SCHEMA s; CREATE TABLE s.p (id serial, n int GENERATED ALWAYS AS IDENTITY) PARTITION BY RANGE (id);
                    CREATE TABLE s.p1 PARTITION OF s.p DEFAULT; INSERT INTO s.p DEFAULT VALUES; CREATE VIEW v AS TABLE s.p;
                    CREATE PROCEDURE go(a int, INOUT b text) LANGUAGE sql AS 'SELECT b'; SELECT lo_from_bytea(7, 'ours');
                    """);
            sides.pair.stop();
            alter(sides.source, "ALTER @ SET work_mem = '9MB'; CREATE TABLE namesake (n int)");
            alter(
                    sides.target,
                    "CREATE ROLE admin; ALTER @ OWNER TO admin; ALTER @ SET jit = off; CREATE TABLE namesake (n int); CREATE EXTENSION hstore");
            Globals globals = globals(sides);
            assertThat(globals.dryRun().problems()).isEmpty();

            for (String useAndUndo : List.of(
                    "CREATE TABLE own () | DROP TABLE own",
                    "INSERT INTO namesake VALUES (1) | TRUNCATE namesake",
                    "CREATE VIEW report AS TABLE s.p | DROP VIEW report",
                    "CREATE SCHEMA empty | DROP SCHEMA empty",
                    "CREATE FUNCTION f() RETURNS int RETURN 1 | DROP FUNCTION f",
                    "SELECT lo_create(8) | SELECT lo_unlink(8)",
                    "CREATE ROLE reader; GRANT SELECT ON v TO reader | DROP OWNED BY reader; DROP ROLE reader",
                    "CREATE ROLE guest; ALTER ROLE guest IN @ SET jit = on | DROP ROLE guest")) {
                int bar = useAndUndo.indexOf('|');
                alter(sides.target, useAndUndo.substring(0, bar));
                assertThat(globals.dryRun().changes()).as(useAndUndo).isEmpty();
                alter(sides.target, useAndUndo.substring(bar + 1));
            }
            assertThat(globals.synchronize()).isEmpty();
            assertThat(sides.target.sql("SHOW work_mem")).isEqualTo("9MB");
        }
    }

    @Test
    void theDryRunListsEachChangeWithItsValuesAndNoSecret() {
        try (Sides sides = between("13", "18")) {
            String md5 = "md5" + "1".repeat(32);
            sides.onBoth(
                    "CREATE ROLE app LOGIN PASSWORD 'first'; CREATE ROLE former ROLE app; CREATE ROLE standby LOGIN REPLICATION");
            alter(sides.source, """
                    SET password_encryption = 'scram-sha-256'; ALTER ROLE app CREATEDB PASSWORD 'second'; ALTER ROLE standby PASSWORD 'other';
                    REVOKE former FROM app; GRANT pg_monitor TO app WITH ADMIN OPTION; CREATE ROLE boss LOGIN SUPERUSER PASSWORD '%s';
                    ALTER ROLE app SET work_mem = '9MB'; ALTER ROLE ALL SET lock_timeout = '20s';
                    ALTER @ OWNER TO app; REVOKE TEMPORARY ON @ FROM PUBLIC; ALTER @ SET app.jwt_secret = 'hush';
                    """.formatted(md5));
            alter(sides.target, "ALTER ROLE app SET work_mem = '2MB'; ALTER @ SET jit = off");
            String before = sides.target.sql(THEIRS);
            Globals globals = globals(sides);

            Globals.DryRunResult dryRun = globals.dryRun();

            assertThat(sides.target.sql(THEIRS)).isEqualTo(before);
            assertThat(dryRun.changes())
                    .containsExactlyInAnyOrder(
                            "change role app: LOGIN -> LOGIN CREATEDB",
                            "change the password of role app: (hidden, SCRAM) -> (hidden, SCRAM)",
                            "change setting work_mem of role app: '2MB' -> '9MB'",
                            "add the membership of role app in pg_monitor: (none) -> member, ADMIN",
                            "remove the membership of role app in former: member -> (none)",
                            "add role boss: (none) -> LOGIN SUPERUSER",
                            "add the password of role boss: (none) -> (hidden, MD5)",
                            "change the database's owner: postgres -> app",
                            "change the privileges of PUBLIC on the database: CONNECT, TEMPORARY -> CONNECT",
                            "add the privileges of role app on the database: (none) -> CONNECT, CREATE, TEMPORARY",
                            "remove the privileges of role postgres on the database: CONNECT, CREATE, TEMPORARY -> (none)",
                            "add setting app.jwt_secret of the database: (none) -> (hidden)",
                            "remove setting jit of the database: 'off' -> (none)",
                            "add setting lock_timeout of all roles: (none) -> '20s'");
            assertThat(Sides.messages(dryRun.problems()))
                    .containsExactly(
                            "would not copy the password of role standby to the target",
                            "these roles have MD5 passwords: boss");
            assertThat(dryRun.toString()).doesNotContain(md5, "SCRAM-SHA-256$", "hush");

            assertThat(globals.synchronize()).hasSize(2);
            assertThat(globals.dryRun().changes()).isEmpty();
            assertThat(sides.target.as("app").sql("SHOW lock_timeout")).isEqualTo("20s");
        }
    }

    @Test
    void serverWideGlobalsAreCopiedOnlyToAServerWithNoOtherDatabase() {
        try (Sides sides = between("18", "18 again")) {
            sides.source.sql(
                    "CREATE ROLE app LOGIN; GRANT SET ON PARAMETER log_statement TO app; ALTER ROLE ALL SET lock_timeout = '20s'");
            Db other = Db.create(sides.target.server(), "");
            Globals globals = globals(sides);
            assertThat(leftOut(globals.synchronize()))
                    .containsExactly(
                            "setting lock_timeout of all roles",
                            "privilege SET of role app on parameter log_statement");
            assertThat(other.sql("SHOW lock_timeout")).isEqualTo("0");

            other.drop();
            assertThat(globals.dryRun().changes())
                    .contains("add privilege SET of role app on parameter log_statement: (none) -> granted");
            assertThat(globals.synchronize()).isEmpty();
            assertThat(sides.target.as("app").sql("SET log_statement = none; SHOW lock_timeout"))
                    .isEqualTo("20s");
        }
    }
}
