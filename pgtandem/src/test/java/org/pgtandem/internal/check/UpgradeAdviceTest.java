package org.pgtandem.internal.check;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** The advice that an upgrade's warnings give applies, and works when it is followed. */
class UpgradeAdviceTest {
    @Test
    void anUpgradeNamesFunctionsThatNeedTheSearchPathAndContinuesOnceTheSourceGivesThemOne() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE.get(), Servers.NEWEST_TARGET.get())) {
            pair.source.sql("""
                    CREATE FUNCTION shout(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT upper($1)';
                    CREATE FUNCTION loud(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT shout($1)';
                    CREATE FUNCTION qualified(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower(public.shout($1))';
                    CREATE FUNCTION unindexed(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT shout($1)';
                    CREATE TABLE towns (name text PRIMARY KEY); INSERT INTO towns VALUES ('ulm');
                    CREATE INDEX ON towns (loud(name), qualified(name)); CREATE VIEW plain AS SELECT unindexed('');
                    CREATE FUNCTION counted() RETURNS bigint LANGUAGE sql STABLE AS 'SELECT count(*) FROM towns';
                    CREATE MATERIALIZED VIEW total AS SELECT counted()""");
            String statements = """
                    ALTER FUNCTION public.counted() SET search_path FROM CURRENT;
                    ALTER FUNCTION public.loud(text) SET search_path FROM CURRENT;""";
            assertThat(pair.subscription().check(RunOptions.defaults()).warnings())
                    .anyMatch(warning -> warning.hint().orElse("").endsWith("run:\n" + statements));

            pair.start();
            assertThat(pair.awaitBlocked().toString()).contains("shout(text) does not exist", "ALTER FUNCTION");
            pair.source.sql(statements);
            pair.await();
            pair.assertVerifies();
            assertThat(pair.target.sql("TABLE total")).isEqualTo("1");

            pair.source.sql("""
                    CREATE ROLE advised_coder; GRANT CREATE ON SCHEMA public TO advised_coder; SET ROLE advised_coder;
                    SELECT set_config('search_path', '"$user",not_yet,public', false); SET work_mem = '7MB'; SET timezone = 'Asia/Tokyo';
                    CREATE PROCEDURE "Tuned"(int) LANGUAGE sql SET search_path FROM CURRENT SET work_mem FROM CURRENT
                        SET "TimeZone" FROM CURRENT SET jit = off AS 'SELECT 1'""");
            pair.await();
            String settings =
                    "SELECT substring(pg_get_functiondef(oid) FROM ' SET .*') FROM pg_proc WHERE proname = 'Tuned'";
            assertThat(pair.target.sql(settings))
                    .isEqualTo(pair.source.sql(settings))
                    .contains("not_yet", "7MB");
        }
    }

    @Test
    void checkAdvisesNothingThatIsNeedless() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE.get(), Servers.NEWEST_TARGET.get())) {
            pair.source.sql("CREATE EXTENSION citext");
            assertThat(pair.subscription().check(RunOptions.defaults()).warnings())
                    .anyMatch(warning -> warning.message().startsWith("extension citext is version")
                            && warning.hint().isEmpty());
        }
    }
}
