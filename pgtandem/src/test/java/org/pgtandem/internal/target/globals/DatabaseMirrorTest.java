package org.pgtandem.internal.target.globals;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.Db;

class DatabaseMirrorTest extends OwnClusters {
    private static final String DATABASE = """
            SELECT datdba::regrole, datconnlimit, shobj_description(oid, 'pg_database'),
                ARRAY(SELECT concat_ws(' ', grantee::regrole, privilege_type, is_grantable) FROM aclexplode(coalesce(datacl, acldefault('d', datdba))) ORDER BY 1),
                ARRAY(SELECT setrole::regrole || ' ' || unnest(setconfig) FROM pg_db_role_setting WHERE setdatabase = d.oid ORDER BY 1)
            FROM pg_database d WHERE datname = current_database()
            """;

    private static void alter(Db db, String script) {
        db.sql(script.replace("@", "DATABASE " + db.name()));
    }

    private static Globals mirror(Sides sides, String role) {
        return sides.globals(role, role, Sides.EVERYTHING);
    }

    @ParameterizedTest
    @CsvSource({"13,18", "18,13"})
    void makesTheDatabaseEqualAndFollowsItsChanges(String from, String to) {
        try (Sides sides = between(from, to)) {
            alter(sides.source, """
                    CREATE ROLE "The Owner"; CREATE ROLE app LOGIN; CREATE ROLE report LOGIN;
                    ALTER @ OWNER TO "The Owner"; ALTER @ CONNECTION LIMIT 40; COMMENT ON @ IS 'it''s a \\ shop';
                    REVOKE ALL ON @ FROM PUBLIC; GRANT CONNECT ON @ TO app WITH GRANT OPTION;
                    ALTER @ SET search_path = "$user", "a, ""b", public; ALTER @ SET datestyle = 'SQL, DMY'; ALTER @ SET shop.motto = 'a=b, ''c''';
                    ALTER @ SET session_preload_libraries = auto_explain;
                    ALTER ROLE report IN @ SET search_path = ''; ALTER ROLE app IN @ SET work_mem = '9MB';
                    """);
            alter(sides.target, "ALTER @ SET jit = off");
            Globals mirror = mirror(sides, "postgres");
            assertThat(mirror.synchronize()).isEmpty();
            sides.assertSame(DATABASE);

            alter(sides.source, """
                    ALTER @ OWNER TO app; ALTER @ CONNECTION LIMIT -1; COMMENT ON @ IS NULL; GRANT TEMPORARY ON @ TO PUBLIC;
                    ALTER @ RESET datestyle; ALTER @ SET search_path = public; ALTER ROLE app IN @ RESET ALL;
                    """);
            assertThat(mirror.synchronize()).isEmpty();
            sides.assertSame(DATABASE);
        }
    }

    @Test
    void ignoredSettingsAreNeitherCopiedNorReset() {
        try (Sides sides = between("13", "18")) {
            alter(
                    sides.source,
                    "CREATE ROLE report; ALTER ROLE report IN @ SET work_mem = '8MB'; ALTER @ SET work_mem = '9MB'");
            alter(sides.target, "ALTER @ SET timezone = 'Asia/Tokyo'");
            assertThat(sides.globals("postgres", "postgres", Sides.EVERYTHING, "work_mem", "TimeZone")
                            .synchronize())
                    .isEmpty();
            assertThat(sides.target
                            .sql("SELECT setconfig FROM pg_db_role_setting ORDER BY setrole")
                            .lines())
                    .containsExactly("{TimeZone=Asia/Tokyo}", "{work_mem=8MB}");
        }
    }

    @Test
    void reportsSettingsThatTheTargetCannotHave() {
        try (Sides sides = between("18", "13")) {
            Globals mirror = mirror(sides, "postgres");
            alter(
                    sides.source,
                    "ALTER @ SET transaction_timeout = '1h'; ALTER @ SET work_mem = '9MB'; ALTER @ SET session_preload_libraries = absent");
            assertThat(Sides.messages(mirror.synchronize()))
                    .containsExactly(
                            "could not copy setting session_preload_libraries of the database to the target",
                            "could not copy setting transaction_timeout of the database to the target");
            assertThat(sides.target.sql("SHOW work_mem")).isEqualTo("9MB");
        }
    }

    @ParameterizedTest
    @CsvSource({"13,18", "18,13"})
    void keepsOurOwnAccessWithoutASuperuser(String from, String to) {
        try (Sides sides = between(from, to)) {
            sides.onBoth("CREATE ROLE mover LOGIN CREATEROLE CREATEDB");
            alter(sides.target, "ALTER @ OWNER TO mover");
            Globals mirror = mirror(sides, "mover");
            alter(sides.source, """
                    CREATE ROLE app; ALTER @ OWNER TO app; REVOKE ALL ON @ FROM PUBLIC, app; ALTER @ CONNECTION LIMIT 0;
                    ALTER @ SET work_mem = '9MB'; ALTER @ SET log_min_duration_statement = 5;
                    """);
            assertThat(Sides.messages(mirror.synchronize()))
                    .containsExactly(
                            "could not copy setting log_min_duration_statement of the database to the target",
                            "could not copy the database's connection limit to the target");
            assertThat(sides.target.as("mover").sql("""
                    SELECT current_setting('work_mem'), datdba::regrole, has_database_privilege('public', oid, 'CONNECT')
                    FROM pg_database WHERE datname = current_database()
                    """)).isEqualTo("9MB|app|f");
        }
    }

    @Test
    void reportsAllThatAGuestMayNotChange() {
        try (Sides sides = between("13", "18")) {
            sides.onBoth("CREATE ROLE mover LOGIN");
            alter(sides.source, "COMMENT ON @ IS 'shop'; REVOKE TEMPORARY ON @ FROM PUBLIC");
            assertThat(Sides.messages(mirror(sides, "mover").synchronize()))
                    .containsExactly(
                            "could not copy the database's comment to the target",
                            "could not copy the database's privileges to the target");
        }
    }

    @Test
    void leavesOwnerAndPrivilegesWhenToldTo() {
        try (Sides sides = between("13", "18")) {
            alter(sides.source, "CREATE ROLE app; ALTER @ OWNER TO app; REVOKE ALL ON @ FROM PUBLIC");
            String before = sides.target.sql(DATABASE);
            SubscriptionSettings settings = SubscriptionSettings.of(
                    RunOptions.builder().noOwner(true).noPrivileges(true).build());
            assertThat(sides.globals("postgres", "postgres", settings).synchronize())
                    .isEmpty();
            assertThat(sides.target.sql(DATABASE)).isEqualTo(before);
        }
    }
}
