package org.pgtandem.internal.target.globals;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.model.Problem;

class RoleMirrorTest extends OwnClusters {
    private static final String ROLES = """
            SELECT rolname, rolsuper, rolinherit, rolcreaterole, rolcreatedb, rolcanlogin, rolreplication, rolbypassrls, rolconnlimit,
                rolpassword, extract(epoch FROM nullif(rolvaliduntil, 'infinity'))::int8, shobj_description(a.oid, 'pg_authid'),
                ARRAY(SELECT unnest(setconfig) FROM pg_db_role_setting WHERE setrole = a.oid ORDER BY 1),
                ARRAY(SELECT roleid::regrole || ' ' || admin_option FROM pg_auth_members WHERE member = a.oid ORDER BY 1)
            FROM pg_authid a WHERE oid >= 16384 ORDER BY 1
            """;

    private static Globals mirror(Sides sides, String role) {
        return sides.globals(role, role, Sides.EVERYTHING);
    }

    @ParameterizedTest
    @CsvSource({"13,18", "18,13"})
    void createsRolesAndFollowsTheirChanges(String from, String to) {
        try (Sides sides = between(from, to)) {
            sides.source.sql("""
                    SET password_encryption = 'scram-sha-256';
                    CREATE ROLE readers; CREATE ROLE writers; CREATE TABLE t (); GRANT SELECT ON t TO readers, writers;
                    CREATE ROLE "O'dd ""one"" ?" LOGIN CREATEDB PASSWORD 'first' CONNECTION LIMIT 7 VALID UNTIL '2090-01-02 03:04+05';
                    CREATE ROLE app LOGIN NOINHERIT PASSWORD 'second'; CREATE ROLE leaver LOGIN;
                    GRANT readers TO app WITH ADMIN OPTION; GRANT pg_monitor, writers TO leaver; COMMENT ON ROLE app IS 'it''s ours';
                    ALTER ROLE app SET search_path = "$user", "a, b", public; ALTER ROLE app SET work_mem = '9MB';
                    ALTER ROLE app SET default_transaction_read_only = on;
                    """);
            Globals mirror = mirror(sides, "postgres");
            assertThat(mirror.synchronize()).isEmpty();
            sides.assertSame(ROLES);

            sides.source.sql("""
                    SET password_encryption = 'scram-sha-256';
                    ALTER ROLE app INHERIT BYPASSRLS PASSWORD 'third'; ALTER ROLE app RESET work_mem; ALTER ROLE app SET search_path = '';
                    REVOKE readers FROM app; GRANT readers, writers TO app; COMMENT ON ROLE app IS NULL;
                    REVOKE pg_monitor, writers FROM leaver; ALTER ROLE leaver NOLOGIN; CREATE ROLE late LOGIN IN ROLE writers;
                    """);
            assertThat(mirror.synchronize()).isEmpty();
            sides.assertSame(ROLES);
            assertThat(sides.target.sql("SELECT pg_has_role('app', 'readers', 'USAGE')"))
                    .isEqualTo("t");
            String hash = sides.source.sql("SELECT rolpassword FROM pg_authid WHERE rolname = 'app'");
            assertThat(sides.target.server().log().lines().filter(line -> line.contains(hash)))
                    .isEmpty();
        }
    }

    @Test
    void leavesOutRolesThatDoNotMatter() {
        try (Sides sides = between("13", "18")) {
            sides.source.sql(
                    "CREATE ROLE idle; CREATE ROLE stranger LOGIN; CREATE ROLE guest LOGIN; CREATE ROLE rdsadmin LOGIN SUPERUSER;"
                            + "REVOKE CONNECT ON DATABASE %1$s FROM PUBLIC; GRANT CONNECT ON DATABASE %1$s TO guest"
                                    .formatted(sides.source.name()));
            assertThat(mirror(sides, "postgres").synchronize()).isEmpty();
            assertThat(sides.target.sql("SELECT rolname FROM pg_roles WHERE oid >= 16384"))
                    .isEqualTo("guest");
        }
    }

    @Test
    void givesNoRoleAccessToWhatTheServersOtherUsersHave() {
        try (Sides sides = between("18", "13")) {
            sides.source.sql("""
                    CREATE ROLE dba LOGIN SUPERUSER CREATEDB; CREATE ROLE standby LOGIN REPLICATION;
                    CREATE ROLE etl LOGIN IN ROLE pg_execute_server_program, pg_monitor;
                    """);
            sides.target.sql("CREATE SCHEMA theirs");
            assertThat(Sides.messages(mirror(sides, "postgres").synchronize()))
                    .containsExactlyInAnyOrder(
                            "could not copy SUPERUSER of role dba to the target",
                            "could not copy REPLICATION of role standby to the target",
                            "could not copy the membership of role etl in pg_execute_server_program to the target");
            assertThat(sides.target.sql("""
                    SELECT string_agg(concat_ws(' ', rolname, rolcanlogin, rolcreatedb, rolsuper OR rolreplication,
                        (SELECT string_agg(roleid::regrole::text, ' ') FROM pg_auth_members WHERE member = r.oid)), ', ' ORDER BY rolname)
                    FROM pg_roles r WHERE oid >= 16384
                    """)).isEqualTo("dba t t f, etl t f f pg_monitor, standby t f f");
        }
    }

    @Test
    void reportsWhatAnOlderServerLacks() {
        try (Sides sides = between("18", "13")) {
            sides.source.sql("""
                    CREATE ROLE staff; CREATE ROLE app LOGIN IN ROLE pg_read_all_data; GRANT staff TO app WITH INHERIT false, SET false;
                    ALTER ROLE app SET transaction_timeout = '1h'; ALTER ROLE app SET work_mem = '9MB';
                    """);
            assertThat(Sides.messages(mirror(sides, "postgres").synchronize()))
                    .containsExactly(
                            "could not copy setting transaction_timeout of role app to the target",
                            "could not copy the membership of role app in pg_read_all_data to the target",
                            "the target cannot have the INHERIT and SET options of these memberships: app in staff");
            assertThat(
                            sides.target.sql(
                                    "SELECT rolconfig, pg_has_role(oid, 'staff', 'MEMBER') FROM pg_roles WHERE rolname = 'app'"))
                    .isEqualTo("{work_mem=9MB}|f");
        }
    }

    @Test
    void neverWeakensOurRole() {
        try (Sides sides = between("18", "13")) {
            sides.source.sql(
                    "CREATE ROLE mover LOGIN PASSWORD 'theirs'; CREATE ROLE team ROLE mover; CREATE ROLE owners; CREATE ROLE direct");
            sides.target.sql("""
                    CREATE ROLE mover LOGIN CREATEROLE PASSWORD 'ours'; ALTER ROLE mover SET session_replication_role = replica;
                    CREATE ROLE team ROLE mover; CREATE ROLE owners ROLE team; CREATE ROLE direct ROLE mover;
                    """);
            String before = sides.target.sql(ROLES);
            List<Problem> problems =
                    sides.globals("postgres", "mover", Sides.EVERYTHING).synchronize();
            assertThat(Sides.messages(problems))
                    .containsExactly(
                            "could not copy NOCREATEROLE of role mover to the target",
                            "could not copy the password of role mover to the target",
                            "could not copy the membership of role team in owners to the target");
            assertThat(sides.target.sql(ROLES)).isEqualTo(before);
        }
    }

    @Test
    void keepsWhatTheTargetNeedsForItself() {
        try (Sides sides = between("13", "18")) {
            sides.source.sql(
                    "CREATE ROLE busy LOGIN CREATEDB; CREATE ROLE local LOGIN; CREATE ROLE modern LOGIN PASSWORD 'md5"
                            + "0".repeat(32) + "'");
            sides.target.sql(
                    "CREATE ROLE busy LOGIN; GRANT CREATE ON DATABASE postgres TO busy; CREATE ROLE local LOGIN PASSWORD 'a'; CREATE ROLE modern LOGIN PASSWORD 'b'");
            String before = sides.target.sql(ROLES);
            assertThat(Sides.messages(mirror(sides, "postgres").synchronize()))
                    .containsExactly(
                            "could not copy CREATEDB of role busy to the target",
                            "could not copy the password of role local to the target",
                            "could not copy the password of role modern to the target");
            assertThat(sides.target.sql(ROLES)).isEqualTo(before);
        }
    }

    @ParameterizedTest
    @CsvSource({"13,18", "18,13"})
    void copiesWhatItMayWithoutASuperuser(String from, String to) {
        try (Sides sides = between(from, to)) {
            sides.onBoth("CREATE ROLE mover LOGIN CREATEROLE");
            sides.source.sql(
                    "CREATE ROLE staff; CREATE ROLE app LOGIN BYPASSRLS PASSWORD 'secret' IN ROLE staff; ALTER ROLE app SET work_mem = '9MB'");
            assertThat(Sides.messages(mirror(sides, "mover").synchronize()))
                    .containsExactly(
                            "could not copy BYPASSRLS of role app to the target",
                            "could not copy the passwords of these roles to the target: app");
            sides.assertSame(
                    "SELECT rolcanlogin, rolconfig, pg_has_role(oid, 'staff', 'USAGE') FROM pg_roles WHERE rolname = 'app'");
        }
    }

    @Test
    void aRefusedPasswordShowsNoHash() {
        try (Sides sides = between("13", "18")) {
            sides.onBoth("CREATE ROLE mover LOGIN; CREATE ROLE app LOGIN");
            String hash = sides.source.sql(
                    "ALTER ROLE app PASSWORD 'secret'; CREATE ROLE more LOGIN; SELECT rolpassword FROM pg_authid WHERE rolname = 'app'");
            sides.target.sql("ALTER ROLE mover IN DATABASE " + sides.target.name() + " SET log_statement = ddl");
            List<Problem> problems =
                    sides.globals("postgres", "mover", Sides.EVERYTHING).synchronize();
            assertThat(Sides.messages(problems))
                    .contains(
                            "could not copy the password of role app to the target",
                            "could not copy role more to the target");
            assertThat(problems + sides.target.server().log()).doesNotContain(hash);
        }
    }

    @Test
    void namesRolesThatWereRenamedOrDropped() {
        try (Sides sides = between("13", "18")) {
            sides.pair.replicate(
                    "CREATE TABLE t (id int PRIMARY KEY); CREATE ROLE early LOGIN; CREATE ROLE gone LOGIN");
            sides.pair.stop();
            Globals mirror = mirror(sides, "postgres");
            assertThat(mirror.synchronize()).isEmpty();
            sides.source.sql("ALTER ROLE early RENAME TO later; DROP ROLE gone");
            List<Problem> problems = mirror.synchronize();
            assertThat(problems).hasSize(2);
            problems.forEach(
                    problem -> sides.target.sql(problem.hint().orElseThrow().replaceFirst(".*: ", "")));
            assertThat(mirror.synchronize()).isEmpty();
            sides.assertSame(ROLES);
        }
    }

    @Test
    void reportsNothingWithinOneCluster() {
        try (Sides sides = between("18", "18")) {
            sides.source.sql("CREATE ROLE mover LOGIN; CREATE ROLE app LOGIN PASSWORD 'secret'");
            assertThat(mirror(sides, "mover").synchronize()).isEmpty();
        }
    }
}
