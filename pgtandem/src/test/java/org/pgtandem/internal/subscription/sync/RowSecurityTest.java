package org.pgtandem.internal.subscription.sync;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.pgtandem.ChangeStream;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.StreamOptions;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Recorder;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Streams;
import org.pgtandem.testing.Tenant;

/** A policy that hides rows from our role makes a named error, and never a table with fewer rows. */
class RowSecurityTest {
    private static final String ITEMS = """
            CREATE TABLE item (id int PRIMARY KEY, note text); INSERT INTO item VALUES (1, 'shown'), (2, 'hidden'), (3, 'hidden');
            ALTER TABLE item ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON item USING (id = 1);
            """;
    private static final String FORCE = "ALTER TABLE item FORCE ROW LEVEL SECURITY;";
    private static final String NAMED = "row-level security policy for table \"item\"";

    private final Tenant tenant = Tenant.owning(Servers.NEWEST_SOURCE.get(), Servers.NEWEST_SOURCE.get());
    private final Pair pair = tenant.pair;

    @AfterEach
    void close() {
        tenant.close();
        new Db(pair.source.server(), "postgres", "postgres").sql("DROP ROLE " + tenant.mover);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void forcedLaterItStopsVerifyAndCopyUntilThePrintedGrantIsMade(boolean onSource) {
        pair.replicate(ITEMS, RunOptions.builder().ddl(RunOptions.Ddl.OFF));
        tenant.assertCatchesUp();
        (onSource ? pair.source : pair.target).sql(FORCE);
        tenant.admin.target.sql("UPDATE item SET note = 'wrong' WHERE id = 2");
        assertThat(outcomeOfRepair()).contains(NAMED);
        pair.subscription().resync(List.of("item"));
        assertThat(pair.awaitBlocked().toString()).contains(NAMED);

        tenant.runHints(tenant.check().obstacles());
        eventually(tenant::assertCatchesUp);
        tenant.admin.target.sql("DELETE FROM item WHERE id = 3");
        pair.verify(VerifyOptions.defaults().only(List.of("item")).repairing(true));
        tenant.assertCatchesUp();
    }

    /** A hidden row must not be taken for a missing one, which a delete would skip and this conflict policy would insert again. */
    @ParameterizedTest
    @ValueSource(strings = {"DELETE FROM item WHERE id = 2", "UPDATE item SET note = 'new' WHERE id = 2"})
    void forcedOnTheTargetItStopsApply(String change) {
        pair.replicate(
                ITEMS, RunOptions.builder().ddl(RunOptions.Ddl.OFF).onConflict(RunOptions.OnConflict.SOURCE_WINS));
        pair.target.sql(FORCE);
        pair.source.sql(change);
        assertThat(pair.awaitBlocked().toString()).contains(NAMED);
        tenant.runHints(tenant.check().obstacles());
        eventually(tenant::assertCatchesUp);
    }

    @Test
    void aStreamsSnapshotHasAllRowsOrIsRefused() {
        pair.source.sql(ITEMS);
        ChangeStream stream = ChangeStream.from(pair.source.uri());
        Recorder recorder = Recorder.storingItsPosition();
        StreamOptions once = StreamOptions.builder().once(true).build();
        Streams.join(stream.start(once, recorder));
        recorder.assertHasRowsOf(tenant.admin.source, "item");
        // The rewrite calls for a new snapshot.
        pair.source.sql("ALTER TABLE item ADD n float8 DEFAULT random();" + FORCE);
        assertThatThrownBy(() -> Streams.join(stream.start(once, recorder))).hasMessageContaining(NAMED);
        tenant.runHints(stream.check(once).obstacles());
        Streams.join(stream.start(once, recorder));
        recorder.assertHasRowsOf(tenant.admin.source, "item");
        stream.drop();
        assertThat(tenant.admin.source.leftovers()).isEmpty();
    }

    private String outcomeOfRepair() {
        try {
            return pair.verify(VerifyOptions.defaults().only(List.of("item")).repairing(true))
                    .comparisons()
                    .toString();
        } catch (PgtandemException | DatabaseException failure) {
            return failure.getMessage();
        }
    }
}
