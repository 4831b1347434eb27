package org.pgtandem.internal.check.inventory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Reports.lines;

import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.Difference;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.model.VerifyReport;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;
import org.pgtandem.testing.Reports;
import org.pgtandem.testing.Servers;

/** Whatever the copy forgets, verify and cutover name; whatever it leaves out on purpose, they give the reason for. */
class InventoryTest {
    private static final VerifyOptions ALL = VerifyOptions.defaults().withMaxKeys(1000);

    /** @param drop makes the target as it would be had the object never been copied */
    private record Kind(String identity, String create, String drop) {
        Kind(String identity, String create) {
            this(identity, create, "DROP " + identity);
        }
    }

    /** What the objects below are attached to or made of. */
    private static final String BASE = """
            CREATE TABLE base (id int PRIMARY KEY, a int, b text); INSERT INTO base VALUES (1, 2, 'three');
            CREATE TABLE parted (id int) PARTITION BY LIST (id); CREATE TABLE kept PARTITION OF parted FOR VALUES IN (1);
            CREATE FUNCTION joined(text, text) RETURNS text LANGUAGE sql AS 'SELECT $1 || $2';
            CREATE FUNCTION on_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
            CREATE FUNCTION on_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
            CREATE FUNCTION on_call() RETURNS language_handler LANGUAGE c AS '$libdir/plpgsql', 'plpgsql_call_handler';
            CREATE DOMAIN wide AS int; CREATE TYPE tone AS ENUM ('low');
            CREATE FOREIGN DATA WRAPPER wrapper; CREATE SERVER near FOREIGN DATA WRAPPER wrapper;
            CREATE OPERATOR FAMILY family USING hash;
            CREATE EXTENSION tcn;
            """;

    private static final List<Kind> KINDS = List.of(
            new Kind(
                    "table public.no_partitions",
                    "CREATE TABLE no_partitions (id int PRIMARY KEY) PARTITION BY RANGE (id)"),
            new Kind("table public.plain", "CREATE TABLE plain (id serial PRIMARY KEY, v text UNIQUE CHECK (v <> ''))"),
            new Kind("table public.lost_part", "CREATE TABLE lost_part PARTITION OF parted FOR VALUES IN (2)"),
            new Kind("table public.cache", "CREATE UNLOGGED TABLE cache (id int PRIMARY KEY)"),
            new Kind("table public.only_unlisted", "CREATE TABLE only_unlisted (id int PRIMARY KEY)", ""),
            new Kind(
                    "table public.adopted",
                    "CREATE TABLE adopted (id int PRIMARY KEY); INSERT INTO adopted VALUES (1); ALTER EXTENSION tcn ADD TABLE adopted",
                    "ALTER EXTENSION tcn DROP TABLE adopted; DROP TABLE adopted"),
            new Kind("foreign table public.distant", "CREATE FOREIGN TABLE distant (n int) SERVER near"),
            new Kind("view public.seen", "CREATE VIEW seen AS TABLE base"),
            new Kind(
                    "materialized view public.frozen",
                    "CREATE MATERIALIZED VIEW frozen AS TABLE base; CREATE INDEX ON frozen (a)"),
            new Kind("sequence public.counter", "CREATE SEQUENCE counter"),
            new Kind("sequence public.unlisted_counter", "CREATE SEQUENCE unlisted_counter", ""),
            new Kind("type public.mood", "CREATE TYPE mood AS ENUM ('sad')"),
            new Kind("type public.floats", "CREATE TYPE floats AS RANGE (subtype = float8)"),
            new Kind("type public.shell", "CREATE TYPE shell"),
            new Kind("composite type public.pair", "CREATE TYPE pair AS (a int, b int)", "DROP TYPE pair"),
            new Kind("type public.percent", "CREATE DOMAIN percent AS int CHECK (VALUE <= 100)", "DROP DOMAIN percent"),
            new Kind(
                    "domain constraint narrow on public.wide",
                    "ALTER DOMAIN wide ADD CONSTRAINT narrow CHECK (VALUE > 0)",
                    "ALTER DOMAIN wide DROP CONSTRAINT narrow"),
            new Kind("function public.one()", "CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1'"),
            new Kind("procedure public.idle(integer)", "CREATE PROCEDURE idle(n int) LANGUAGE plpgsql AS 'BEGIN END'"),
            new Kind(
                    "aggregate public.all_joined(pg_catalog.text)",
                    "CREATE AGGREGATE all_joined(text) (sfunc = joined, stype = text)"),
            new Kind(
                    "operator public.###(pg_catalog.text,pg_catalog.text)",
                    "CREATE OPERATOR ### (leftarg = text, rightarg = text, function = joined)"),
            new Kind(
                    "operator class public.whole USING hash",
                    "CREATE OPERATOR CLASS whole FOR TYPE int USING hash FAMILY family AS OPERATOR 1 =, FUNCTION 1 hashint4(int)"),
            new Kind("operator family public.loose USING hash", "CREATE OPERATOR FAMILY loose USING hash"),
            new Kind(
                    "access method other_heap",
                    "CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler"),
            new Kind("language other_sql", "CREATE LANGUAGE other_sql HANDLER on_call"),
            new Kind("cast (public.tone AS integer)", "CREATE CAST (tone AS int) WITH INOUT"),
            new Kind("collation public.bytewise", "CREATE COLLATION bytewise FROM \"C\""),
            new Kind(
                    "conversion public.latin", "CREATE CONVERSION latin FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8"),
            new Kind("text search dictionary public.words", "CREATE TEXT SEARCH DICTIONARY words (template = simple)"),
            new Kind(
                    "text search configuration public.prose",
                    "CREATE TEXT SEARCH CONFIGURATION prose (copy = english)"),
            new Kind(
                    "text search template public.stems", "CREATE TEXT SEARCH TEMPLATE stems (lexize = dsimple_lexize)"),
            new Kind(
                    "text search parser public.tokens",
                    "CREATE TEXT SEARCH PARSER tokens (start = prsd_start, gettoken = prsd_nexttoken, end = prsd_end, lextypes = prsd_lextype)"),
            new Kind(
                    "statistics object public.pairs",
                    "CREATE STATISTICS pairs ON a, b FROM base",
                    "DROP STATISTICS pairs"),
            new Kind("index public.by_a", "CREATE INDEX by_a ON base (a)"),
            constraint("positive", "CHECK (a > 0)"),
            constraint("one_b", "UNIQUE (b)"),
            constraint("to_self", "FOREIGN KEY (id) REFERENCES base"),
            new Kind(
                    "trigger noted on public.base",
                    "CREATE TRIGGER noted BEFORE INSERT ON base FOR EACH ROW EXECUTE FUNCTION on_row()"),
            new Kind("rule told on public.base", "CREATE RULE told AS ON DELETE TO base DO ALSO NOTIFY gone"),
            new Kind("policy own on public.base", "CREATE POLICY own ON base USING (a > 0)"),
            new Kind(
                    "event trigger watching",
                    "CREATE EVENT TRIGGER watching ON ddl_command_end EXECUTE FUNCTION on_ddl()"),
            new Kind("extension hstore", "CREATE EXTENSION hstore"),
            new Kind("schema vacant", "CREATE SCHEMA vacant"),
            new Kind(
                    "foreign-data wrapper spare",
                    "CREATE FOREIGN DATA WRAPPER spare",
                    "DROP FOREIGN DATA WRAPPER spare"),
            new Kind("server far", "CREATE SERVER far FOREIGN DATA WRAPPER wrapper"),
            new Kind(
                    "user mapping postgres on server near",
                    "CREATE USER MAPPING FOR postgres SERVER near",
                    "DROP USER MAPPING FOR postgres SERVER near"),
            new Kind(
                    "default acl for role postgres on sequences",
                    "ALTER DEFAULT PRIVILEGES GRANT USAGE ON SEQUENCES TO PUBLIC",
                    "ALTER DEFAULT PRIVILEGES REVOKE USAGE ON SEQUENCES FROM PUBLIC"),
            // pg_dump itself passes over this one.
            new Kind(
                    "function pg_catalog.hidden()",
                    "CREATE FUNCTION pg_catalog.hidden() RETURNS int LANGUAGE sql AS 'SELECT 1'",
                    "DROP FUNCTION IF EXISTS pg_catalog.hidden"),
            new Kind(
                    "function public.adopted_function()",
                    "CREATE FUNCTION adopted_function() RETURNS int LANGUAGE sql AS 'SELECT 1'; ALTER EXTENSION tcn ADD FUNCTION adopted_function",
                    "ALTER EXTENSION tcn DROP FUNCTION adopted_function; DROP FUNCTION adopted_function"));

    private static Kind constraint(String name, String definition) {
        return new Kind(
                "table constraint " + name + " on public.base",
                "ALTER TABLE base ADD CONSTRAINT " + name + " " + definition,
                "ALTER TABLE base DROP CONSTRAINT " + name);
    }

    /** No run is up afterwards, which would replicate some of them again. */
    @Test
    void eachKindOfObjectThatTheCopyForgetsIsNamedOnce() {
        try (Pair pair = new Pair()) {
            pair.replicate(BASE + script(KINDS.stream().map(Kind::create)) + "SELECT lo_from_bytea(7001, 'contract');");
            pair.stop();
            String names =
                    "ANY (ARRAY['no_partitions', 'plain', 'lost_part', 'cache', 'only_unlisted', 'adopted', 'unlisted_counter'])";
            pair.target.sql("DELETE FROM pgtandem.relations WHERE (parse_ident(first_name))[2] = " + names
                    + "; DELETE FROM pgtandem.tables WHERE table_name = " + names
                    + "; DELETE FROM pgtandem.objects; DELETE FROM pgtandem.large_objects; SELECT lo_unlink(7001);"
                    + script(KINDS.stream().map(Kind::drop)));
            List<String> expected = KINDS.stream().map(Kind::identity).toList();

            VerifyReport report = pair.verify(ALL);

            // The comparison of definitions names a unique constraint's index too.
            List<String> named = Stream.concat(expected.stream(), Stream.of("index public.one_b"))
                    .toList();
            assertThat(keys(report, "schema")).containsExactlyInAnyOrderElementsOf(named);
            assertThat(keys(report, "large-objects")).containsExactly("7001");
            assertThat(known(pair)).containsExactlyInAnyOrderElementsOf(named);

            // The comparison of definitions finds many of them too, so this checks the inventory alone.
            assertThat(gaps(pair)).containsExactlyInAnyOrderElementsOf(expected);
        }
    }

    @Test
    void betweenVersionsEachKindIsFoundUnderItsNameAlsoInReverse() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.target.sql("CREATE SCHEMA theirs; CREATE SEQUENCE theirs.n; CREATE VIEW their_view AS SELECT 1 AS n");
            // Only the newer version quotes these names.
            pair.replicate(
                    "REVOKE CREATE ON SCHEMA public FROM PUBLIC;" + BASE
                            + script(KINDS.stream()
                                    .filter(kind ->
                                            !kind.identity().matches(".*(hidden|adopted_function|default acl).*"))
                                    .map(Kind::create))
                            + "CREATE TABLE json_table (n int CONSTRAINT merge_action CHECK (n > 0)); CREATE FUNCTION takes(json) RETURNS int LANGUAGE sql AS 'SELECT 1';");
            assertThat(gaps(pair)).isEmpty();
            pair.assertVerifies();

            pair.cutover(CutoverOptions.defaults().withReverse(true));
            pair.await();
            VerifyReport back = pair.subscription().verify(ALL);
            assertThat(lines(back)).isEmpty();
            assertThat(back.leftOut())
                    .anySatisfy(line -> assertThat(line)
                            .contains("a reverse subscription does not replicate", "view public.their_view"));
        }
    }

    @Test
    void whatIsLeftOutHasItsReasonInTheSameWordsFromEachCommand() {
        try (Pair pair = new Pair()) {
            pair.source.sql("""
                    CREATE SCHEMA app; CREATE TABLE app.orders (id serial PRIMARY KEY, n int); CREATE TABLE app.later (id int PRIMARY KEY);
                    CREATE TABLE app.audit (id serial PRIMARY KEY); CREATE VIEW app.recent AS TABLE app.audit; CREATE VIEW app.of_view AS TABLE app.recent;
                    ALTER TABLE app.orders ADD CONSTRAINT logged FOREIGN KEY (n) REFERENCES app.audit;
                    SELECT lo_create(0); CREATE TABLE other (id serial); CREATE INDEX ON other (id);
                    CREATE TABLE app.events (day int PRIMARY KEY) PARTITION BY LIST (day); CREATE TABLE app.new PARTITION OF app.events FOR VALUES IN (2);
                    CREATE TABLE app.audit_old PARTITION OF app.events FOR VALUES IN (1); INSERT INTO app.events VALUES (1), (2);
                    CREATE MATERIALIZED VIEW app.total AS SELECT count(*) FROM app.events;
                    CREATE PUBLICATION theirs FOR TABLE app.orders; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;
                    CREATE INDEX failed ON app.orders (n); UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'app.failed'::regclass
                    """);
            RunOptions.Builder options =
                    RunOptions.builder().table("app.*").exclude("app.audit*").noPrivileges(true);
            List<String> expected = List.of(
                    "tables that --table does not choose: public.other",
                    "relations that --exclude names: app.audit, app.audit_old",
                    "objects that depend on what is left out: table constraint logged on app.orders, view app.of_view, view app.recent",
                    "large objects, which --table does not bring along: all 1",
                    "the rows of materialized views that read what is left out or filtered: app.total",
                    "default privileges (--no-privileges): default acl for role postgres on tables",
                    "publications and subscriptions: publication theirs",
                    "indexes that are not valid: index app.failed");
            List<String> warnings =
                    expected.stream().map(line -> "left out: " + line).toList();
            assertThat(pair.subscription().check(options.build()).warnings())
                    .extracting(Problem::message)
                    .containsAll(warnings);

            pair.start(options);
            pair.await();
            pair.subscription().remove(List.of("app.later"));
            pair.await();
            pair.source.sql("CREATE INDEX ON app.later (id)");
            VerifyReport report = pair.verify(ALL);

            assertThat(lines(report)).isEmpty();
            assertThat(report.leftOut()).containsAll(expected).anyMatch(line -> line.matches(".*removed.*: app.later"));
            assertThat(pair.subscription().check(options.build()).warnings())
                    .extracting(Problem::message)
                    .containsAll(warnings);
            assertThat(pair.subscription().planCutover(CutoverOptions.defaults()))
                    .satisfies(plan -> {
                        assertThat(plan.obstacles()).isEmpty();
                        assertThat(plan.warnings()).extracting(Problem::message).containsAll(warnings);
                    });
        }
    }

    @Test
    void migrationsThatRunMeanwhileRaiseNoAlarm() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate(BASE);
            try (RepeatingStatement migrations = new RepeatingStatement(
                            pair.source,
                            "DROP TABLE IF EXISTS passing CASCADE; CREATE TABLE passing (id serial PRIMARY KEY); CREATE VIEW of_passing AS TABLE passing; SELECT pg_sleep(0.3)");
                    RepeatingStatement temporary = new RepeatingStatement(
                            pair.source,
                            "CREATE TEMP TABLE scratch (id serial PRIMARY KEY) ON COMMIT DROP; SELECT pg_sleep(0.02)")) {
                for (int round = 0; round < 3; round++) {
                    migrations.awaitMore(1);
                    temporary.awaitMore(1);
                    assertThat(pair.verify(ALL).comparisons())
                            .noneMatch(each -> each.outcome() == Comparison.Outcome.DIFFERENT);
                }
            }
            assertThat(known(pair)).isEmpty();
        }
    }

    @Test
    void aMaterializedViewOfOlderRowsStopsACutoverUntilItIsRefreshedOrAccepted() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE TABLE sale (id int PRIMARY KEY); INSERT INTO sale VALUES (1);
                    CREATE MATERIALIZED VIEW stale AS TABLE sale; CREATE MATERIALIZED VIEW snapshot AS TABLE sale; INSERT INTO sale VALUES (2);
                    CREATE MATERIALIZED VIEW fresh AS TABLE sale; CREATE MATERIALIZED VIEW vacant AS TABLE sale WITH NO DATA
                    """);
            assertThatThrownBy(() -> pair.cutover(CutoverOptions.defaults()))
                    .hasMessageContainingAll(
                            "rows of public.snapshot",
                            "rows of public.stale",
                            "Refresh it on the source",
                            "pgtandem skip");
            assertThat(known(pair)).containsExactly("rows of public.snapshot", "rows of public.stale");

            pair.source.sql("REFRESH MATERIALIZED VIEW stale");
            assertThat(pair.verify(ALL.only(List.of("stale"))).isEqual()).isTrue();
            assertThat(known(pair)).containsExactly("rows of public.snapshot");
            pair.subscription().skip(List.of("rows of public.snapshot"));

            VerifyReport report = pair.verify(ALL);
            assertThat(lines(report)).containsExactly("public.snapshot accepted: extra (id)=(2)");
            assertThat(report.isEqual()).isFalse();
            pair.cutover(CutoverOptions.defaults());
        }
    }

    @Test
    void aMaterializedViewThatIsRefreshedDuringACutoverIsComparedAgain() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE TABLE sale (id int PRIMARY KEY); CREATE TABLE audit (id int); INSERT INTO audit VALUES (1);
                    CREATE MATERIALIZED VIEW "All (sales)" AS TABLE sale; CREATE MATERIALIZED VIEW of_audit AS TABLE audit;
                    CREATE MATERIALIZED VIEW drawn AS SELECT id, random() FROM sale; CREATE UNIQUE INDEX ON drawn (id)
                    """, RunOptions.builder().exclude("audit"));
            String refresh =
                    "REFRESH MATERIALIZED VIEW \"All (sales)\"; REFRESH MATERIALIZED VIEW of_audit; REFRESH MATERIALIZED VIEW CONCURRENTLY drawn";
            CutoverOptions options = CutoverOptions.defaults()
                    .withBeforeFence(() -> pair.source.sql("INSERT INTO sale SELECT count(*) FROM sale;" + refresh));
            assertThatThrownBy(() -> pair.cutover(options))
                    .hasMessageContainingAll("rows of public.drawn", "takes writes as before");
            assertThat(known(pair)).containsExactly("rows of public.drawn");

            // The acceptance holds for this cutover, although its first comparison finds the view equal.
            pair.subscription().skip(List.of("drawn"));
            pair.source.sql("DELETE FROM sale;" + refresh);
            pair.await();
            pair.once(FaultPoint.CUTOVER_BEGUN, () -> pair.source.sql(refresh));
            pair.cutover(options);
            assertThat(pair.target.sql("TABLE \"All (sales)\"")).isEqualTo("0");
        }
    }

    @Test
    void aMaterializedViewIsComparedAlthoughItsIndexNeedsTheSearchPath() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate("""
                    CREATE TABLE word (w text PRIMARY KEY); INSERT INTO word VALUES ('A');
                    CREATE FUNCTION folded(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower($1)';
                    CREATE FUNCTION sort_key(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT public.folded($1)';
                    CREATE MATERIALIZED VIEW words AS TABLE word; CREATE INDEX ON words (sort_key(w))
                    """);
            pair.source.sql(
                    "CREATE OR REPLACE FUNCTION sort_key(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT folded($1)'");
            pair.assertVerifies();
        }
    }

    @Test
    void withoutDdlACutoverNamesWhatIsNewAndRefreshesNoViewThatIsEqual() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE TABLE sale (id int PRIMARY KEY); CREATE MATERIALIZED VIEW snapshot AS TABLE sale",
                    RunOptions.builder().ddl(RunOptions.Ddl.OFF));
            pair.source.sql("INSERT INTO sale VALUES (1); CREATE TABLE events (id int) PARTITION BY LIST (id)");
            assertThatThrownBy(() -> pair.cutover(CutoverOptions.defaults()))
                    .hasMessageContaining("table public.events: only on the source");

            pair.target.sql("CREATE TABLE events (id int) PARTITION BY LIST (id)");
            pair.await();
            pair.cutover(CutoverOptions.defaults());
            assertThat(pair.target.rows()).isEqualTo(pair.source.rows());
        }
    }

    @Test
    void wrongRowsAreRememberedUntilTheyAreFoundEqualOrCopiedAgain() {
        try (Pair pair = new Pair()) {
            List<String> tables = List.of("by_hand", "removed", "renamed", "repaired", "resynced");
            pair.replicate(script(tables.stream()
                    .map(table -> "CREATE TABLE %1$s (id int PRIMARY KEY); INSERT INTO %1$s VALUES (1), (2), (3)"
                            .formatted(table))));
            pair.target.sql(script(tables.stream().map(table -> "DELETE FROM " + table + " WHERE id = 1")));
            pair.verify(ALL);
            assertThat(known(pair))
                    .isEqualTo(tables.stream()
                            .map(table -> "rows of public." + table)
                            .toList());

            pair.target.sql("INSERT INTO by_hand VALUES (1)");
            pair.source.sql("ALTER TABLE renamed RENAME TO anew");
            pair.subscription().resync(List.of("resynced"));
            pair.subscription().remove(List.of("removed"));
            assertThat(pair.awaitBlocked().detail().orElseThrow())
                    .contains("by_hand", "renamed", "repaired")
                    .doesNotContain("removed", "resynced");

            pair.verify(ALL.only(List.of("by_hand", "repaired")).repairing(true));
            assertThat(known(pair)).containsExactly("rows of public.renamed");
            pair.verify(ALL);
            assertThat(known(pair)).containsExactly("rows of public.anew");
        }
    }

    private static String script(Stream<String> statements) {
        return String.join(";\n", statements.toList()) + ";\n";
    }

    private static List<String> keys(VerifyReport report, String name) {
        return Reports.of(report, name).differences().stream()
                .map(Difference::key)
                .toList();
    }

    private static List<String> known(Pair pair) {
        return pair.target
                .sql("SELECT name FROM pgtandem.differences ORDER BY name COLLATE \"C\"")
                .lines()
                .toList();
    }

    private static List<String> gaps(Pair pair) {
        try (PgConnection source = PgConnection.open(Endpoint.parse(Side.SOURCE, pair.source.uri(), Map.of()), "test");
                PgConnection target =
                        PgConnection.open(Endpoint.parse(Side.TARGET, pair.target.uri(), Map.of()), "test")) {
            return Inventory.take(new BothSides<>(source, target), new SubscriptionStore(target).require("default"))
                    .unreplicated()
                    .stream()
                    .map(UnreplicatedObject::identity)
                    .toList();
        }
    }
}
