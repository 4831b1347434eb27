package org.pgtandem.kafka;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Conditions.eventually;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.pgtandem.kafka.testing.Broker;
import org.pgtandem.kafka.testing.Connectors;
import org.pgtandem.kafka.testing.Worker;
import org.pgtandem.testing.Bank;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.RepeatingStatement;

/** Both connectors, as the manual sets them up, on a real broker and real distributed workers. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class ClusterTest {
    private static final String GROUP = "cluster";

    private static Worker survivor;
    private static Worker workerToKill;

    @BeforeAll
    static void startWorkers() {
        survivor = new Worker(Broker.shared(), GROUP, Map.of());
        workerToKill = new Worker(Broker.shared(), GROUP, Map.of());
        survivor.awaitReady();
        workerToKill.awaitReady();
    }

    @AfterAll
    static void stopWorkers() {
        workerToKill.close();
        survivor.close();
    }

    /** It comes first, since Connect spreads tasks evenly only over workers that are equally loaded. */
    @Test
    @Order(1)
    void twoSourcesUnderLoadReachThreeTargetsThoughAWorkerIsKilled() {
        try (Pair east = prepared(Bank.SCHEMA);
                Pair west = prepared(Bank.SCHEMA)) {
            Db spare = Db.create(east.target.server(), "");

            try (RepeatingStatement eastTraffic = Bank.traffic(east.source);
                    RepeatingStatement westTraffic = Bank.traffic(west.source)) {
                connect("banks", List.of(east, west));
                Map<String, String> second = Connectors.sink(List.of(east), 1);
                second.put("target", spare.uri());
                survivor.putConnector("spare", second);
                List.of(east, west).forEach(ClusterTest::awaitWhatIsCommitted);

                try (RepeatingStatement eastReader = new RepeatingStatement(east.target, Bank.BALANCED);
                        RepeatingStatement westReader = new RepeatingStatement(west.target, Bank.BALANCED)) {
                    eventually(() -> assertThat(List.of(workersOf("banks"), workersOf("banks-sink")))
                            .allSatisfy(workers -> assertThat(workers).contains(workerToKill.id())));
                    east.source.sql("ALTER TABLE account ADD opened timestamptz DEFAULT now()");
                    workerToKill.close();
                    west.source.sql("CREATE TABLE card (id serial PRIMARY KEY); INSERT INTO card DEFAULT VALUES");
                    eastTraffic.awaitMore(100);
                    List.of(east, west).forEach(ClusterTest::awaitWhatIsCommitted);

                    assertThat(
                                    east.target.sql(
                                            "SELECT bool_or(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE application_name = 'pgtandem sink'"))
                            .isEqualTo("t");
                    westTraffic.awaitMore(100);
                    assertThat(eastReader.outcomes()).containsExactly("t");
                    assertThat(westReader.outcomes()).containsExactly("t");
                }
            }

            awaitEqual(east.source, east.target);
            awaitEqual(west.source, west.target);
            awaitEqual(east.source, spare);
            assertThat(east.source.sql("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"))
                    .isEqualTo("1");
            delete(List.of("banks", "banks-sink", "spare"));
            spare.drop();
        }
    }

    @Test
    void aConflictFailsTheSinkAtItsTransactionUntilTheTargetIsCorrected() {
        try (Pair pair = prepared("CREATE TABLE t (id int PRIMARY KEY, v text)")) {
            connect("shop", List.of(pair));
            eventually(() -> assertThat(pair.source.sql("SELECT snapshot_begun FROM pgtandem.streams"))
                    .isEqualTo("t"));
            pair.target.sql("INSERT INTO t VALUES (2, 'mine')");
            pair.source.sql(
                    "INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, 'b'); INSERT INTO t VALUES (3, 'c')");

            eventually(() -> assertThat(
                            survivor.status("shop-sink").at("/tasks/0/trace").asText())
                    .contains("(2, b)", "(2, mine)", "restart the task"));
            assertThat(pair.target.sql("DELETE FROM t WHERE id = 2; TABLE t")).isEqualTo("1|a");

            eventually(() -> assertThat(survivor.request("POST", "/connectors/shop-sink/tasks/0/restart", null)
                            .status())
                    .isEqualTo(204));
            awaitEqual(pair.source, pair.target);
            delete(List.of("shop", "shop-sink"));
        }
    }

    @Test
    void aSourceContinuesAndMovesItsSlotWhenAFilterDropsWholeBatches() {
        try (Pair pair = new Pair()) {
            pair.source.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
            Map<String, String> settings = Connectors.source(List.of(pair));
            settings.putAll(Map.of(
                    "transforms", "drop",
                    "transforms.drop.type", "org.apache.kafka.connect.transforms.Filter",
                    "transforms.drop.predicate", "changes",
                    "predicates", "changes",
                    "predicates.changes.type", "org.apache.kafka.connect.transforms.predicates.TopicNameMatches",
                    "predicates.changes.pattern", pair.target.name()));
            survivor.putConnector("filtered", settings);
            for (int id = 2; id <= 3; id++) {
                String written = pair.source.sql("INSERT INTO t VALUES (" + id + "); SELECT pg_current_wal_lsn()");
                eventually(() -> assertThat(pair.source.sql("SELECT confirmed_flush_lsn >= '" + written
                                + "' FROM pg_replication_slots WHERE database = current_database() AND NOT temporary"))
                        .as(survivor::log)
                        .isEqualTo("t"));
            }
            assertThat(workersOf("filtered")).hasSize(1);
            delete(List.of("filtered"));
        }
    }

    @Test
    void aSinkThatWouldReadAbortedRecordsIsRefused() {
        Map<String, String> careless = Map.of(
                "connector.class", "PgtandemSinkConnector",
                "topics", "any",
                "target", "dbname=any",
                "consumer.override.isolation.level", "read_uncommitted");

        Worker.Answer answer =
                survivor.request("PUT", "/connector-plugins/PgtandemSinkConnector/config/validate", careless);

        assertThat(answer.body().toString()).contains("or aborted records would be applied too");
    }

    private static Pair prepared(String schema) {
        Pair pair = new Pair();
        pair.source.sql(schema);
        pair.target.sql(pair.source.dump());
        return pair;
    }

    private static void connect(String name, List<Pair> pairs) {
        survivor.putConnector(name, Connectors.source(pairs));
        eventually(() -> assertThat(workersOf(name)).hasSameSizeAs(pairs));
        survivor.putConnector(name + "-sink", Connectors.sink(pairs, pairs.size()));
    }

    private static List<String> workersOf(String connector) {
        JsonNode tasks = survivor.status(connector).path("tasks");
        return tasks.valueStream()
                .filter(task -> task.path("state").asText().equals("RUNNING"))
                .map(task -> task.path("worker_id").asText())
                .toList();
    }

    private static void awaitWhatIsCommitted(Pair pair) {
        String now = pair.source.sql("SELECT now()");
        eventually(() -> assertThat(pair.target.sql("SELECT source_time > '" + now + "' FROM pgtandem.sinks"
                        + " WHERE EXISTS (SELECT FROM journal)"))
                .as(survivor::log)
                .isEqualTo("t"));
    }

    private static void awaitEqual(Db source, Db target) {
        List<String> rows = source.rows();
        List<String> sequences = source.sequences();
        eventually(() -> assertThat(List.of(target.rows(), target.sequences()))
                .as(survivor::log)
                .isEqualTo(List.of(rows, sequences)));
    }

    private static void delete(List<String> connectors) {
        for (String name : connectors) {
            eventually(() -> assertThat(survivor.request("DELETE", "/connectors/" + name, null)
                            .status())
                    .isIn(204, 404));
        }
    }
}
