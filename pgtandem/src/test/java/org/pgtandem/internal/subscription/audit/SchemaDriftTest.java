package org.pgtandem.internal.subscription.audit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TableFilter;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** Changes to the schema that no trigger reports, and the differences that a user accepts. */
class SchemaDriftTest {
    private static final String WITHOUT_EVENT_TRIGGERS = "SET event_triggers = off;";

    @Test
    void waitNamesEachChangeThatNoTriggerReportsAndPassesOnceTheTargetHasIt() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE TYPE mood AS ENUM ('low');
                    CREATE TABLE diary (id int PRIMARY KEY, mood mood, page int CHECK (page > 0));
                    CREATE VIEW pages AS SELECT page FROM diary;
                    CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1';
                    CREATE POLICY mine ON diary USING (id = 1);
                    CREATE TEXT SEARCH CONFIGURATION words (COPY = simple);
                    GRANT SELECT ON diary TO PUBLIC
                    """);
            Map<String, String> changes = new LinkedHashMap<>();
            changes.put(
                    "REVOKE SELECT ON diary FROM PUBLIC",
                    "table public.diary: SELECT for PUBLIC (source: none; target: granted)");
            changes.put(
                    "UPDATE pg_enum SET enumlabel = 'blue'",
                    "type public.mood: labels (source: 'blue'; target: 'low')");
            changes.put(
                    "UPDATE pg_attribute SET attnotnull = true WHERE attrelid = 'diary'::regclass AND attname = 'page'",
                    "table column public.diary.page: not null");
            changes.put(
                    "ALTER TABLE diary DROP CONSTRAINT diary_page_check",
                    "table constraint diary_page_check on public.diary: only on the target");
            changes.put("CREATE INDEX by_page ON diary (page)", "index public.by_page: only on the source");
            changes.put(
                    "CREATE OR REPLACE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 2'",
                    "function public.one(): another definition");
            changes.put("ALTER POLICY mine ON diary USING (id = 2)", "policy mine on public.diary: definition");
            changes.put(
                    "ALTER TEXT SEARCH CONFIGURATION words DROP MAPPING FOR url",
                    "text search configuration public.words: another mapping");
            pair.source.sql("CREATE FUNCTION two() RETURNS int RETURN 2;" + WITHOUT_EVENT_TRIGGERS
                    + "REVOKE EXECUTE ON FUNCTION two FROM PUBLIC");
            changes.put("REVOKE EXECUTE ON FUNCTION two FROM PUBLIC", "function public.two(): EXECUTE for PUBLIC");
            changes.put("DROP VIEW pages", "view public.pages: only on the target");
            pair.source.sql(WITHOUT_EVENT_TRIGGERS + String.join(";", changes.keySet()));

            assertThat(pair.awaitBlocked().toString()).contains(changes.values());

            pair.target.sql(String.join(";", changes.keySet()));
            pair.assertCatchesUp();
            assertThat(pair.status().warnings()).isEmpty();
        }
    }

    @Test
    void whatTheTargetChangesForItselfDoesNotStopWaitButStopsACutoverUntilEachIsAccepted() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE TABLE sale (id int PRIMARY KEY, day date, shop int); CREATE INDEX by_day ON sale (day); CREATE INDEX by_shop ON sale (shop)");
            pair.target.sql(
                    "DROP INDEX by_day, by_shop; GRANT SELECT ON sale TO PUBLIC; CREATE INDEX for_reports ON sale (shop, day)");
            pair.source.sql("GRANT INSERT ON sale TO PUBLIC; ALTER TABLE sale ADD note text; TRUNCATE sale");
            pair.await();

            assertThatThrownBy(() -> pair.cutover(CutoverOptions.defaults()))
                    .hasMessageContainingAll(
                            "index public.by_day: only on the source",
                            "index public.by_shop",
                            "table public.sale: SELECT for PUBLIC")
                    .hasMessageNotContaining("for_reports");
            assertThatThrownBy(() -> pair.subscription().skip(List.of("by_day", "by_week")))
                    .hasMessageContaining("no known difference is called 'by_week'");
            assertThat(pair.subscription().skip().message()).startsWith("index public.by_day");
            assertThat(pair.awaitBlocked().toString())
                    .contains("by_shop", "SELECT for PUBLIC")
                    .doesNotContain("by_day");

            pair.subscription().skip(List.of("public.sale"));
            pair.target.sql("CREATE INDEX by_shop ON sale (shop)");
            pair.await();
            // An acceptance is of the difference as it was.
            pair.target.sql("GRANT DELETE ON sale TO PUBLIC");
            assertThatThrownBy(() -> pair.cutover(CutoverOptions.defaults())).hasMessageContaining("DELETE for PUBLIC");
            pair.subscription().skip(List.of("table public.sale"));

            assertThat(pair.cutover(CutoverOptions.defaults()).warnings().toString())
                    .contains("were accepted", "index public.by_day", "table public.sale")
                    .doesNotContain("by_shop");
        }
    }

    @Test
    void aFilterExcusesOnlyWhatItChanges() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    """
                    CREATE TABLE shop (id int PRIMARY KEY); INSERT INTO shop VALUES (1), (2);
                    CREATE TABLE sale (id int PRIMARY KEY, shop int REFERENCES shop, total int DEFAULT 0, card text NOT NULL);
                    INSERT INTO sale VALUES (1, 2, 3, 'secret')
                    """,
                    RunOptions.builder()
                            .filter(TableFilter.of("shop").where("id = 1"))
                            .filter(TableFilter.of("sale").only(List.of("id", "shop", "total"))));
            pair.assertVerifies();

            pair.source.sql(WITHOUT_EVENT_TRIGGERS
                    + "ALTER TABLE sale ALTER total SET DEFAULT 1, ALTER CONSTRAINT sale_shop_fkey DEFERRABLE");
            assertThat(pair.awaitBlocked().toString())
                    .contains("table column public.sale.total: default", "sale_shop_fkey on public.sale: definition")
                    .doesNotContain("card");
        }
    }

    @Test
    void aDifferenceThatIsPartlyRepairedIsDescribedAsItIsNow() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE sale (id int PRIMARY KEY)");
            pair.target.sql("GRANT SELECT ON sale TO PUBLIC");
            pair.source.sql(WITHOUT_EVENT_TRIGGERS + "GRANT INSERT ON sale TO PUBLIC");
            assertThat(pair.awaitBlocked().toString()).contains("INSERT for PUBLIC");

            pair.target.sql("GRANT INSERT ON sale TO PUBLIC");
            assertThat(pair.awaitBlocked().toString())
                    .contains("SELECT for PUBLIC")
                    .doesNotContain("INSERT for PUBLIC");
            pair.subscription().skip(List.of("sale"));
            pair.cutover(CutoverOptions.defaults());
        }
    }

    @Test
    void skippingAStatementAcceptsOnlyWhatItNames() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE a (id int PRIMARY KEY, n int); CREATE TABLE b (id int PRIMARY KEY)");
            pair.target.sql("CREATE TABLE taken ()");
            pair.source.sql("CREATE INDEX taken ON a (n)");
            assertThat(pair.awaitBlocked().toString()).contains("CREATE INDEX taken");
            pair.source.sql(WITHOUT_EVENT_TRIGGERS + "ALTER TABLE b ENABLE ROW LEVEL SECURITY");
            pair.subscription().skip();

            assertThat(pair.awaitBlocked().toString())
                    .contains("table public.b: row security")
                    .doesNotContain("taken");
            assertThat(pair.status().warnings()).anyMatch(warning -> warning.endsWith("accepted: index public.taken"));
        }
    }

    @Test
    void aDetachThatWasLeftPendingIsNamedUntilItIsFinished() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE TABLE log (n int PRIMARY KEY) PARTITION BY LIST (n); CREATE TABLE old PARTITION OF log FOR VALUES IN (1); INSERT INTO log VALUES (1)");
            try (OpenConnection reader = pair.source.connect()) {
                reader.sql("BEGIN; TABLE log");
                assertThatThrownBy(() -> pair.source.sql(
                                "SET statement_timeout = '500ms';\nALTER TABLE log DETACH PARTITION old CONCURRENTLY"))
                        .hasMessageContaining("statement timeout");
            }
            assertThat(pair.awaitBlocked().toString()).contains("table public.old: pending detach");

            pair.source.sql("ALTER TABLE log DETACH PARTITION old FINALIZE");
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void aLockedTableThatHasNotChangedDoesNotHoldUpWait() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY); CREATE VIEW v AS TABLE a");
            try (OpenConnection holder = pair.source.connect()) {
                holder.sql("BEGIN; DROP VIEW v");
                pair.source.sql("CREATE INDEX ON b (id)");
                pair.await();
            }
            assertThat(pair.target.sql("SELECT count(*) FROM pg_indexes WHERE tablename = 'b'"))
                    .isEqualTo(pair.source.sql("SELECT 2"));
        }
    }

    @Test
    void reassigningWhatOurRoleOwnsIsNoGap() {
        String role = "mover_" + Long.toHexString(System.nanoTime());
        Db source = Db.create(Servers.NEWEST_SOURCE.get(), "");
        source.sql("CREATE ROLE " + role + " LOGIN SUPERUSER");
        try (Pair pair = new Pair(source.as(role), Db.create(Servers.NEWEST_TARGET.get(), ""))) {
            pair.replicate("CREATE TABLE t (id int PRIMARY KEY)");
            pair.source.sql(
                    "REASSIGN OWNED BY " + role + " TO postgres; INSERT INTO t VALUES (1); ALTER TABLE t ADD n int");
            pair.assertCatchesUp();
            pair.assertVerifies();

            String publication =
                    pair.source.sql("SELECT pubname FROM pg_publication").strip();
            pair.source.sql(
                    "ALTER PUBLICATION %1$s SET (publish = 'insert'); ALTER PUBLICATION %1$s SET (publish = 'insert, update, delete, truncate')"
                            .formatted(publication));
            assertThat(pair.awaitBlocked().message()).contains("replaced or altered");
        }
    }
}
