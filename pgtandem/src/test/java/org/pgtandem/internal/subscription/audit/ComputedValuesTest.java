package org.pgtandem.internal.subscription.audit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** What the target computes is compared with what the source has, and {@code wait} fails over a difference. */
class ComputedValuesTest {
    private static final String TAXED =
            "CREATE OR REPLACE FUNCTION taxed(numeric) RETURNS numeric LANGUAGE sql IMMUTABLE AS 'SELECT $1 * @';";

    private static final String RECEIPTS = """
            CREATE FUNCTION day_of(timestamptz) RETURNS date LANGUAGE sql IMMUTABLE AS 'SELECT $1::date';
            CREATE TABLE receipts (id int PRIMARY KEY, paid timestamptz, day date GENERATED ALWAYS AS (day_of(paid)) STORED);
            CREATE TABLE notes (LIKE receipts INCLUDING GENERATED);
            INSERT INTO receipts VALUES (1, '2026-03-02 07:30+09');
            """;

    @Test
    void valuesOfAFunctionThatWasReplacedBlockUntilEitherFixIsMade() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.source.sql(TAXED.replace("@", "1.19") + """
                    CREATE TABLE invoices (id int PRIMARY KEY, net numeric, gross numeric GENERATED ALWAYS AS (taxed(net)) STORED);
                    CREATE TABLE archive (LIKE invoices INCLUDING ALL); CREATE TABLE drafts (LIKE invoices INCLUDING ALL);
                    INSERT INTO invoices VALUES (1, 100), (2, 0); INSERT INTO archive VALUES (1, 100); INSERT INTO drafts VALUES (1, 100);
                    """ + TAXED.replace("@", "1.21"));
            pair.start();
            assertThat(pair.awaitBlocked().toString())
                    .contains(
                            "rows of public.invoices: the generated values in gross differ from the source's in 1 row")
                    .contains("public.archive", "public.drafts", "public.taxed(numeric) has been replaced");

            pair.source.sql("UPDATE invoices SET net = net; ALTER TABLE archive ALTER gross DROP EXPRESSION");
            assertThat(pair.awaitBlocked().toString())
                    .contains("public.drafts")
                    .doesNotContain("public.invoices", "public.archive");
            assertThat(pair.target.sql("SELECT gross FROM archive")).isEqualTo("119.00");

            pair.subscription().skip(List.of("rows of public.drafts"));
            pair.source.sql("INSERT INTO drafts VALUES (2, 1)");
            pair.await();
        }
    }

    @Test
    void streamedRowsOfASessionWithItsOwnSettingsBlockAlsoAfterARestart() {
        try (Pair pair = new Pair()) {
            pair.replicate(RECEIPTS);
            for (String table : List.of("receipts", "notes")) {
                String insert = "SET timezone = 'Pacific/Kiritimati'; INSERT INTO " + table
                        + " VALUES (2, '2026-03-02 00:30+14')";
                pair.source.sql(insert);
                assertThat(pair.awaitBlocked().toString()).contains("rows of public." + table);
                pair.source.sql("DELETE FROM " + table + " WHERE id = 2");
                pair.assertCatchesUp();
            }

            // The lock keeps the comparison from reading the row before the run stops, which loses the row's key.
            try (OpenConnection migration = pair.source.connect()) {
                migration.sql(
                        "SET timezone = 'Pacific/Kiritimati'; BEGIN; INSERT INTO receipts VALUES (3, '2026-03-02 00:30+14'); COMMIT; BEGIN; LOCK receipts");
                eventually(() -> assertThat(pair.target.sql("SELECT count(*) FROM receipts"))
                        .isEqualTo("2"));
                pair.stop();
            }
            pair.start();
            assertThat(pair.awaitBlocked().toString()).contains("rows of public.receipts");
        }
    }

    @Test
    void anUnchangedTableIsNotReadAgainAndNewSettingsAreFollowed() {
        try (Pair pair = new Pair()) {
            pair.replicate(RECEIPTS + "INSERT INTO receipts SELECT n, now() FROM generate_series(10, 5000) n; ANALYZE");
            pair.stop();
            // Only a comparison of the whole table would notice that this row's value is now another.
            pair.target.sql("SET timezone = 'Pacific/Kiritimati'; UPDATE receipts SET paid = paid WHERE id = 1");
            assertThat(pair.target.rows()).isNotEqualTo(pair.source.rows());
            pair.start();
            pair.await();
            pair.source.sql("UPDATE receipts SET paid = paid + '1 day' WHERE id = 10");
            pair.await();

            pair.source.sql("ALTER DATABASE " + pair.source.name() + " SET timezone = 'Pacific/Pago_Pago'");
            pair.source.sql(
                    "INSERT INTO receipts VALUES (2, '2026-03-02 23:30-11'); INSERT INTO notes VALUES (2, '2026-03-02 23:30-11'); DELETE FROM receipts WHERE id = 1");
            pair.assertCatchesUp();
        }
    }

    @Test
    void hashPartitionsByOidsAreRefusedAndLaterOnesBlockAlone() {
        String parcels = """
                CREATE TABLE parcels (id int PRIMARY KEY) PARTITION BY HASH (id);
                CREATE TABLE parcels_0 PARTITION OF parcels FOR VALUES WITH (MODULUS 1, REMAINDER 0);
                CREATE TYPE depot AS ENUM ('a', 'b'); CREATE DOMAIN route AS depot[];""";
        String stops = """
                CREATE TABLE stops (id int, at @) PARTITION BY HASH (KEY);
                CREATE TABLE stops_0 PARTITION OF stops FOR VALUES WITH (MODULUS 1, REMAINDER 0);""";
        try (Pair pair = new Pair()) {
            pair.source.sql(parcels);
            for (String key : List.of("depot/at", "route/at", "regclass/at", "depot[]/(at[1])")) {
                String[] parts = key.split("/", 2);
                pair.source.sql(stops.replace("@", parts[0]).replace("KEY", parts[1]));
                assertThat(pair.subscription().check(RunOptions.defaults()).obstacles())
                        .extracting(Problem::message)
                        .singleElement()
                        .asString()
                        .contains("other hash partitions than the source: public.stops");
                pair.source.sql("DROP TABLE stops");
            }
            pair.start();
            pair.await();
            pair.source.sql(stops.replace("@", "depot").replace("KEY", "at")
                    + "INSERT INTO stops VALUES (1, 'a'); INSERT INTO parcels VALUES (1)");
            assertThat(pair.awaitBlocked().table()).contains("public.stops_0");
            eventually(() -> assertThat(pair.target.sql("TABLE parcels")).isEqualTo("1"));
        }
    }
}
