package org.pgtandem.internal.target.write;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** What the target computes, it computes under the source database's settings. */
class SourceSettingsTest {
    private static final String SCHEMA = """
            CREATE FUNCTION public.rendered(at timestamptz, span interval, ratio float8, body text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
                BEGIN RETURN concat_ws(' ', at::date, span, ratio, to_tsvector(body), current_setting('app.unit'), shout(body)); END $$;
            CREATE FUNCTION public.day_of(timestamptz) RETURNS date LANGUAGE sql IMMUTABLE AS 'SELECT $1::date';
            CREATE TABLE public.keyed (id int PRIMARY KEY, at timestamptz, span interval, ratio float8, body text,
                shown text GENERATED ALWAYS AS (rendered(at, span, ratio, body)) STORED);
            CREATE TABLE public.keyless (LIKE keyed INCLUDING GENERATED);
            CREATE TABLE public.shifts (began timestamptz PRIMARY KEY, day date CHECK (began::date = day));
            CREATE TABLE public.visits (at timestamptz) PARTITION BY LIST (day_of(at));
            CREATE TABLE public.visits_2 PARTITION OF visits FOR VALUES IN ('2026-03-02');
            CREATE UNIQUE INDEX ON shifts (day_of(began));
            """;

    /** The times fall on other days in UTC, and the two ratios print alike under the source's settings. */
    private static final String ROWS = """
            INSERT INTO keyed VALUES (@, '2026-03-02 07:30+09', '-1 day +2 hours', 0.1::float8 + 0.2, 'Häuser'),
                (@ + 1, '2026-03-02 07:30+09', '-1 day +2 hours', 0.3, 'Häuser');
            INSERT INTO keyless SELECT 0, at, span, ratio, body FROM keyed WHERE id >= @;
            INSERT INTO shifts VALUES ('20@-03-02 07:30+09', '20@-03-02'), ('20@-03-01 20:00+09', '20@-03-01');
            INSERT INTO visits VALUES ('2026-03-02 07:30+09');
            """;

    @ParameterizedTest
    @CsvSource({"postgres, ISO", "author, German"})
    void inTheCopyTheStreamAndAResync(String owner, String dateStyle) {
        try (Server server = Servers.start("13", Map.of("timezone", "Asia/Tokyo", "app.unit", "kg"));
                Pair pair = new Pair(server, Servers.NEWEST_TARGET.get())) {
            alter(
                    pair.source,
                    "search_path = public, tools",
                    "datestyle = " + dateStyle,
                    "intervalstyle = sql_standard",
                    "extra_float_digits = 0",
                    "default_text_search_config = german");
            alter(pair.target, "timezone = 'America/Denver'", "search_path = public");
            pair.source.sql("""
                    CREATE ROLE author; CREATE SCHEMA tools; GRANT USAGE ON SCHEMA tools TO PUBLIC;
                    CREATE FUNCTION tools.shout(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT upper($1)'""");
            pair.replicate(
                    "SET ROLE " + owner + ";" + SCHEMA + ROWS.replace("@", "10")
                            + "CREATE MATERIALIZED VIEW public.daily AS SELECT DISTINCT began::date::text FROM shifts WHERE day < '2015-01-01'");
            pair.assertCatchesUp();

            pair.source.sql(ROWS.replace("@", "20") + """
                    UPDATE keyed SET at = at + '1 day'; DELETE FROM keyless WHERE ratio > 0.3;
                    CREATE MATERIALIZED VIEW public.later AS SELECT began::date::text, current_setting('app.unit') FROM shifts""");
            pair.assertCatchesUp();
            pair.subscription().resync(List.of("keyed", "keyless", "shifts"));
            pair.assertCatchesUp();

            pair.assertVerifies();
        }
    }

    @Test
    void aFunctionInAnIndexFindsWhatItNamesButNoOrdinaryRolesObjectOfTheSameNameAlsoInReverse() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE.get(), Servers.OLDEST_TARGET.get())) {
            alter(pair.source, "search_path = public, tools");
            pair.source.sql("""
                    CREATE ROLE namesakes_owner; CREATE SCHEMA own AUTHORIZATION namesakes_owner; CREATE SCHEMA tools;
                    CREATE FUNCTION tools.shout(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT upper($1)';
                    CREATE FUNCTION loud(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT shout($1)';
                    CREATE TABLE towns (name text, sign text GENERATED ALWAYS AS (loud(name)) STORED, id serial PRIMARY KEY);
                    CREATE INDEX ON towns (loud(name)); INSERT INTO towns VALUES ('ulm');
                    CREATE MATERIALIZED VIEW signs AS SELECT loud(name) FROM towns WHERE name = 'ulm';
                    SET ROLE namesakes_owner;
                    CREATE FUNCTION own.shout(text) RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT 'ran as ' || current_user $$""");
            alter(pair.source, "search_path = own, public, tools");
            pair.start();
            pair.await();
            pair.source.sql("SET search_path = public, tools; INSERT INTO towns VALUES ('bonn')");
            pair.await();
            assertThat(pair.target.sql("SET search_path = public, tools; SELECT sign FROM towns ORDER BY 1"))
                    .isEqualTo("BONN\nULM");
            pair.assertVerifies();

            pair.cutover(CutoverOptions.defaults().withReverse(true));
            pair.target.sql("SET search_path = public, tools; INSERT INTO towns VALUES ('jena')");
            pair.await();
            assertThat(pair.source.sql("SET search_path = public, tools; SELECT sign FROM towns WHERE name = 'jena'"))
                    .isEqualTo("JENA");
        }
    }

    @Test
    void aStreamReadsATableWhoseIndexNeedsTheSearchPath() {
        try (Streams streams = new Streams(Servers.OLDEST_SOURCE.get(), """
                CREATE FUNCTION shout(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT upper($1)';
                CREATE FUNCTION loud(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT shout($1)';
                CREATE TABLE towns (name text PRIMARY KEY); CREATE INDEX ON towns (loud(name)); INSERT INTO towns VALUES ('ulm')""")) {
            assertThat(streams.catchUp().lines()).anyMatch(line -> line.contains("ulm"));
        }
    }

    @Test
    void moneyArrivesExactlyAndIsComputedInTheSourcesCurrencyIfTheTargetHasIt() {
        String fares = """
                CREATE FUNCTION amount(money) RETURNS numeric LANGUAGE sql IMMUTABLE AS 'SELECT $1::numeric';
                CREATE DOMAIN price AS money;
                CREATE TABLE fares (id int PRIMARY KEY, price price, yen numeric GENERATED ALWAYS AS (amount(price)) STORED);
                CREATE TABLE tolls (price money CHECK (price <> '12' AND price::numeric <> 15));
                CREATE TABLE tariffs (id int PRIMARY KEY, steps money[], CHECK (id::text <> ''));
                INSERT INTO fares VALUES (1, 1500), (2, NULL); INSERT INTO tolls VALUES (1500), (-7); INSERT INTO tariffs VALUES (1, '{1500}')""";
        try (Server server = Servers.start("18", Map.of())) {
            server.addLocales(List.of("ja_JP"));
            try (Pair pair = new Pair(server, server)) {
                alter(pair.source, "lc_monetary = 'ja_JP.UTF-8'");
                pair.replicate(fares);
                pair.source.sql("""
                        INSERT INTO fares VALUES (3, -1234567); UPDATE fares SET price = 3 WHERE id = 2; UPDATE tariffs SET steps = '{7,8}';
                        DELETE FROM tolls WHERE price < '0'; INSERT INTO tolls VALUES (1500)""");
                pair.await();
                String all = "SET lc_monetary = 'C'; TABLE fares ORDER BY 1; TABLE tolls; TABLE tariffs";
                assertThat(pair.target.sql(all)).isEqualTo(pair.source.sql(all)).contains("1|$15.00|1500");
            }
            try (Pair pair = new Pair(server, Servers.NEWEST_TARGET.get())) {
                alter(pair.source, "lc_monetary = 'ja_JP.UTF-8'");
                pair.source.sql(fares.replace("<> 15", "<> 0"));
                pair.start();
                assertThat(pair.awaitBlocked().toString())
                        .contains("rows of public.fares", "does not take the source's lc_monetary");
            }
        }
    }

    /** Two versions word a view differently, so no comparison of the schemas would find the wrong amount. */
    @Test
    void anAmountOfMoneyInDdlMeansTheSameOnATargetWithoutTheLocale() {
        try (Server server = Servers.start("13", Map.of())) {
            server.addLocales(List.of("ja_JP", "en_US"));
            try (Pair pair = new Pair(server, Servers.NEWEST_TARGET.get())) {
                alter(pair.source, "lc_monetary = 'ja_JP.UTF-8'");
                pair.replicate("CREATE TABLE fares (price money CHECK (price > '3')) PARTITION BY LIST (price)");
                pair.source.sql("""
                        CREATE TABLE free PARTITION OF fares FOR VALUES IN ('0');
                        SET lc_monetary = 'en_US.UTF-8'; ALTER TABLE fares ALTER price SET DEFAULT '1.50'""");
                pair.await();

                pair.source.sql("CREATE VIEW dear AS SELECT * FROM fares WHERE price > '1500'");
                pair.await();
                String printed = "SET lc_monetary = 'C'; SELECT substring(pg_get_viewdef('dear') FROM '[$][0-9.,]+')";
                assertThat(pair.target.sql(printed))
                        .isEqualTo(pair.source.sql(printed))
                        .isEqualTo("$15.00");
            }
        }
    }

    private static void alter(Db db, String... settings) {
        for (String setting : settings) {
            db.sql("ALTER DATABASE " + db.name() + " SET " + setting);
        }
    }
}
