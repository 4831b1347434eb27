package org.pgtandem.internal.subscription;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.testing.Reports.lines;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.Replication;
import org.pgtandem.Subscription;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.testing.FaultProxy;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;

/** Faults that the generator has found, each in its plainest form. */
class FoundByTheGeneratorTest {
    @Test
    void whatRefersToARemovedTableIsNoDifference() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE TABLE parent (id int PRIMARY KEY);
                    CREATE TABLE child (id int PRIMARY KEY CONSTRAINT has_parent REFERENCES parent);
                    CREATE POLICY known ON child USING (id IN (TABLE parent))""");
            pair.subscription().remove(List.of("parent"));
            pair.await();
            pair.assertVerifies();
            pair.target.sql("ALTER TABLE child ALTER CONSTRAINT has_parent DEFERRABLE");
            assertThat(lines(pair.verify(VerifyOptions.defaults())))
                    .containsExactly("schema different: changed table constraint has_parent on public.child");
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "CREATE TABLE late (id int DEFAULT nextval('numbers')); INSERT INTO late DEFAULT VALUES",
                "ALTER TABLE kept ALTER id SET DEFAULT nextval('numbers'); INSERT INTO kept DEFAULT VALUES",
                "DROP TABLE excluded"
            })
    void aSequenceThatOnlyAnExcludedTableUsedIsBroughtUpToDateWhenThatEnds(String change) {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE SEQUENCE numbers; CREATE TABLE excluded (id int DEFAULT nextval('numbers')); CREATE TABLE kept (id int)",
                    RunOptions.builder().exclude("excluded"));
            pair.source.sql("ALTER SEQUENCE numbers INCREMENT 4 MINVALUE 50 START 50 RESTART;" + change);
            pair.await();
            String definition = "SELECT * FROM pg_sequences WHERE sequencename = 'numbers'";
            assertThat(pair.target.sql(definition)).isEqualTo(pair.source.sql(definition));
            pair.assertVerifies();
        }
    }

    @Test
    void aSequenceThatOnlyAnExcludedTableUsesIsFollowedUnlessThatOwnsIt() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE SEQUENCE early; CREATE TABLE excluded (id int DEFAULT nextval('early'), own serial); CREATE TABLE kept (id int)",
                    RunOptions.builder().exclude("excluded"));
            pair.source.sql(
                    "ALTER SEQUENCE early INCREMENT 5; CREATE SEQUENCE late; ALTER TABLE excluded ADD n int DEFAULT nextval('late')");
            pair.await();
            pair.assertVerifies();
            assertThat(
                            pair.target.sql(
                                    "SELECT sequencename, increment_by FROM pg_sequences WHERE schemaname = 'public' ORDER BY 1"))
                    .isEqualTo("early|5\nlate|1");
            assertThat(pair.subscription()
                            .planCutover(CutoverOptions.defaults())
                            .warnings())
                    .anyMatch(warning -> warning.message().endsWith("not followed: public.excluded_own_seq"));
        }
    }

    @Test
    void aPartitionsIdentityIsNoDifferenceAcrossVersions() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate("""
                    CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY) PARTITION BY RANGE (id);
                    CREATE TABLE rest PARTITION OF t DEFAULT""");
            pair.assertVerifies();
        }
    }

    @Test
    void aNewForeignKeyCanReferToAPartitionedTableThatIsStillBeingCopied() {
        try (Pair pair = new Pair()) {
            pair.source.sql("""
                    CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
                    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (5) PARTITION BY RANGE (id);
                    CREATE TABLE lowest PARTITION OF low DEFAULT; CREATE TABLE rest PARTITION OF t DEFAULT;
                    INSERT INTO t VALUES (1), (7)""");
            pair.once(
                    FaultPoint.DEFINITIONS_CREATED,
                    () -> pair.source.sql(
                            "CREATE TABLE child (id int REFERENCES t); INSERT INTO child VALUES (1), (7)"));
            pair.start();
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void pgDumpLosingItsConnectionDoesNotCountAsABlock() throws InterruptedException {
        try (Pair pair = new Pair();
                FaultProxy link = new FaultProxy(pair.source)) {
            pair.source.sql("CREATE TABLE t AS SELECT 1 AS id");
            // Only pg_dump asks for this, so all our own connections stay.
            link.injectAt("opcowner", FaultProxy.Fault.CUT);
            try (Replication run = Subscription.between(link.uri(), pair.target.uri())
                    .withPgBin(pair.target.server().postgres().bin())
                    .start(RunOptions.builder().once(true).build())) {
                run.join();
            }
            assertThat(link.isArmed()).isFalse();
            assertThat(pair.target.rows()).isEqualTo(pair.source.rows());
        }
    }

    @Test
    void aTableThatIsAddedAgainHasItsForeignKeyValidated() {
        try (Pair pair = new Pair()) {
            pair.replicate(
                    "CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int CONSTRAINT link REFERENCES parent)");
            pair.subscription().remove(List.of("child"));
            pair.await();
            // As a removal between the foreign key's two steps leaves it.
            pair.target.sql(
                    "ALTER TABLE child DROP CONSTRAINT link, ADD CONSTRAINT link FOREIGN KEY (id) REFERENCES parent NOT VALID");
            pair.subscription().add(List.of("child"), AddOptions.defaults());
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void aPartitionedTableThatIsStillBeingAddedIsNoDifference() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE TABLE item (id int PRIMARY KEY); CREATE TABLE log (id serial PRIMARY KEY) PARTITION BY RANGE (id);
                    CREATE TABLE log_rest PARTITION OF log DEFAULT;
                    """, RunOptions.builder().exclude("log*"));
            try (OpenConnection writer = pair.source.connect()) {
                // Adding a table waits for the transactions that have written.
                writer.sql("BEGIN; INSERT INTO log DEFAULT VALUES");
                pair.subscription().add(List.of("log"), AddOptions.defaults());

                assertThat(pair.verify(VerifyOptions.defaults()).comparisons())
                        .flatExtracting(Comparison::differences)
                        .isEmpty();
                writer.sql("COMMIT");
            }
            pair.assertCatchesUp();
            pair.assertVerifies();
        }
    }

    @Test
    void aCopyGetsPastTheLossOfTheConnectionThatWritesMarkers() {
        try (Pair pair = new Pair()) {
            pair.replicate("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)");
            List<String> terminated = new CopyOnWriteArrayList<>();
            pair.once(FaultPoint.COPY_BEGUN, () -> terminated.add(pair.source.sql("""
                    SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
                    WHERE datname = current_database() AND pid <> pg_backend_pid() AND query ~ 'pg_logical_emit_message'""")));

            pair.subscription().resync(List.of("item"));

            pair.assertCatchesUp();
            assertThat(terminated).containsExactly("t");
        }
    }

    @Test
    void anAddedTableBringsItsOwnSequencesThoughTheirNamesAreExcludedToo() {
        try (Pair pair = new Pair()) {
            pair.replicate("""
                    CREATE TABLE kept (id int GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME audit_numbers));
                    CREATE TABLE audit_serial (id serial PRIMARY KEY); CREATE TABLE audit_identity (id int GENERATED ALWAYS AS IDENTITY);
                    """, RunOptions.builder().exclude("audit*"));
            pair.subscription().add(List.of("audit_serial", "audit_identity"), AddOptions.defaults());
            pair.source.sql(
                    "INSERT INTO kept DEFAULT VALUES; INSERT INTO audit_serial DEFAULT VALUES; INSERT INTO audit_identity DEFAULT VALUES");
            pair.assertCatchesUp();
        }
    }
}
