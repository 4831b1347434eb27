package org.pgtandem.internal.mapping;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.model.Mask;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.output.Change;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;

/** A masked value must never reach a plugin, whatever happens to its column. */
@Timeout(120)
class MaskTest {
    private static final String PEOPLE = "CREATE TABLE person (id int PRIMARY KEY, email text);";

    @ParameterizedTest
    @EnumSource(names = {"OLDEST_SOURCE", "NEWEST_SOURCE"})
    void masksCoverSnapshotsKeysAndOldRows(Servers server) {
        try (Streams streams = new Streams(server.get(), """
                CREATE TABLE person (email text PRIMARY KEY, phone int, name text);
                CREATE TABLE visit (email text);
                INSERT INTO person VALUES ('secret', 1, 'secret');
                INSERT INTO visit VALUES ('secret');
                """)) {
            Recorder existing = streams.catchUp(StreamOptions.builder()
                    .mask(Mask.withHash("*", "email"))
                    .mask(Mask.withNull("person", "phone"))
                    .mask(Mask.withConstant("person", "name", "Anon")));
            String hash =
                    existing.all(Change.class).get(0).after().orElseThrow().text("email");
            assertThat(hash).matches("[0-9a-f]{64}");
            assertThat(existing.lines())
                    .containsExactly(
                            "SNAPSHOT person (email=" + hash + " phone=NULL name=Anon)",
                            "SNAPSHOT visit (email=" + hash + ")");

            streams.source.sql("UPDATE person SET name = NULL; DELETE FROM person; UPDATE visit SET email = NULL");
            assertThat(streams.catchUp().lines())
                    .containsExactly(
                            "UPDATE person (email=" + hash + " phone=NULL name=NULL)",
                            "DELETE person (email=" + hash + ")",
                            "UPDATE visit (email=" + hash + ") (email=NULL)");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aMaskFollowsItsColumnThroughRenames(boolean triggers) {
        try (Streams streams = new Streams(PEOPLE)) {
            streams.catchUp(triggers ? masked("email") : masked("email").ddl(RunOptions.Ddl.OFF));
            streams.source.sql("""
                    ALTER TABLE person RENAME email TO first;
                    INSERT INTO person VALUES (1, 'secret');
                    ALTER TABLE person RENAME first TO second;
                    ALTER TABLE person ADD email text;
                    INSERT INTO person VALUES (2, 'secret', 'secret');
                    ALTER TABLE person RENAME second TO third;
                    ALTER TABLE person RENAME TO human;
                    INSERT INTO human VALUES (3, 'secret', 'secret');
                    """);
            assertThat(streams.catchUp().lines())
                    .filteredOn(line -> line.startsWith("INSERT"))
                    .containsExactly(
                            "INSERT person (id=1 first=*)",
                            "INSERT person (id=2 second=* email=*)",
                            "INSERT human (id=3 third=* email=*)");
        }
    }

    @Test
    void aMaskThatIsAddedLaterCoversTheBacklogUnderEarlierNames() {
        try (Streams streams = new Streams(PEOPLE)) {
            streams.catchUp();
            streams.source.sql("INSERT INTO person VALUES (1, 'secret'); ALTER TABLE person RENAME email TO contact");
            assertThat(streams.catchUp(masked("contact")).lines()).startsWith("INSERT person (id=1 email=*)");
        }
    }

    @Test
    void aMaskCoversPartitionsAndChildTablesThatHaveGoneSince() {
        try (Streams streams = new Streams("""
                CREATE TABLE person (id int, email text) PARTITION BY LIST (id);
                CREATE TABLE one PARTITION OF person FOR VALUES IN (1);
                CREATE TABLE parent (id int, email text);
                CREATE TABLE heir () INHERITS (parent);
                """)) {
            streams.catchUp(masked("email")
                    .mask(Mask.withConstant("parent", "email", "*"))
                    .snapshot(false));
            streams.source.sql("""
                    CREATE TABLE two PARTITION OF person FOR VALUES IN (2);
                    INSERT INTO person VALUES (1, 'secret'), (2, 'secret');
                    INSERT INTO heir VALUES (3, 'secret');
                    DROP TABLE one, two, heir;
                    """);
            assertThat(streams.catchUp().lines())
                    .filteredOn(line -> line.startsWith("INSERT"))
                    .containsExactly(
                            "INSERT one (id=1 email=*)", "INSERT two (id=2 email=*)", "INSERT heir (id=3 email=*)");
        }
    }

    @Test
    void aMaskHidesWhatDdlFilledIn() {
        try (Streams streams = new Streams(PEOPLE)) {
            streams.catchUp(masked("email"));
            String addition = "ALTER TABLE person ADD email text DEFAULT current_user, ADD age int DEFAULT 1";
            streams.source.sql("ALTER TABLE person DROP email;" + addition);
            SchemaChange change = streams.catchUp().all(SchemaChange.class).get(1);
            assertThat(change.statement()).contains(addition);
            assertThat(change.filledValues().values()).containsExactly(Map.of("age", "1"));
        }
    }

    @Test
    void masksAreKeptIfTheFirstStartIsCutShort() {
        try (Streams streams = new Streams(PEOPLE + "INSERT INTO person VALUES (1, 'secret')")) {
            Recorder failing = new Recorder();
            failing.beforeFlush(() -> {
                throw new IllegalStateException("not yet");
            });
            assertThatThrownBy(streams.start(masked("email"), failing)::join).hasMessageContaining("not yet");
            assertThat(streams.catchUp().lines()).containsExactly("SNAPSHOT person (id=1 email=*)");
        }
    }

    @Test
    void aMisspeltOrContraryMaskIsRefused() {
        try (Streams streams = new Streams(PEOPLE)) {
            assertThatThrownBy(() -> streams.catchUp(masked("emial"))).hasMessageContaining("no such column");
            assertThat(streams.source.leftovers()).isEmpty();
            streams.catchUp(masked("email"));
            assertThat(streams.stream.check(masked("emial").build()).obstacles().toString())
                    .contains("no such column");
            assertThatThrownBy(() -> streams.catchUp(masked("emial"))).hasMessageContaining("no such column");
            assertThatThrownBy(() -> streams.catchUp(StreamOptions.builder().mask(Mask.withHash("person", "email"))))
                    .hasMessageContaining("masked in another way");
        }
    }

    private static StreamOptions.Builder masked(String column) {
        return StreamOptions.builder().mask(Mask.withConstant("person", column, "*"));
    }
}
