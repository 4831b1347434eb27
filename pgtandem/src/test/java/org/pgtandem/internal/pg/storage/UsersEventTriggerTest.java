package org.pgtandem.internal.pg.storage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.pgtandem.testing.Conditions.eventually;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.TableFilter;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.OpenConnection;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.WriteProbe;

/** The users' event triggers lock nobody out, and those that were replicated do not fire for us. */
class UsersEventTriggerTest {
    private static final String RECORDING_FUNCTION = """
            CREATE TABLE noted (id serial PRIMARY KEY, event text, program text);
            CREATE FUNCTION note() RETURNS event_trigger SECURITY DEFINER LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO public.noted (event, program) VALUES (TG_EVENT, current_setting('application_name'));
            END $$;
            """;
    private static final String NOTES = "SELECT string_agg(noted::text, ' ' ORDER BY id) FROM noted";
    private static final String LOGIN =
            "CREATE EVENT TRIGGER at_login ON login EXECUTE FUNCTION note(); ALTER EVENT TRIGGER at_login ENABLE ALWAYS;";

    @Test
    void bothSidesLetEveryoneInThroughACutoverAndNoRowCollides() {
        try (Pair pair = new Pair();
                OpenConnection target = pair.target.connect()) {
            pair.source.sql(WriteProbe.SCHEMA + RECORDING_FUNCTION + LOGIN + """
                    CREATE UNLOGGED TABLE cache AS SELECT 1 AS id;
                    CREATE EVENT TRIGGER at_start ON ddl_command_start EXECUTE FUNCTION note();
                    CREATE EVENT TRIGGER at_end ON ddl_command_end EXECUTE FUNCTION note(); ALTER EVENT TRIGGER at_end ENABLE ALWAYS;
                    """);
            pair.start();
            eventually(() -> assertThat(target.sql("SELECT count(*) FROM pg_event_trigger"))
                    .isEqualTo("3"));
            pair.source.sql("ALTER TABLE door ADD note text; CREATE TABLE later (id int PRIMARY KEY)");
            pair.subscription().resync(List.of("door"));
            await(pair);
            pair.once(FaultPoint.CUTOVER_DRAINED, () -> {
                WriteProbe.takesWrites(pair.source);
                assertThat(pair.source.sql(NOTES)).isEqualTo(target.sql(NOTES));
            });

            pair.cutover(CutoverOptions.defaults().withReverse(true));

            WriteProbe.assertOnlyWritable(pair.target, pair.source);
            assertThat(pair.source.sql("SHOW default_transaction_read_only")).isEqualTo("on");
            assertThatThrownBy(() -> pair.source.sql("SET default_transaction_read_only = off; DELETE FROM noted"))
                    .hasMessageContaining("fenced");
            await(pair);
            assertThat(pair.source.sql(NOTES)).isEqualTo(target.sql(NOTES));
            pair.stop();
            pair.subscription().dropAndUnfence();
            WriteProbe.assertClean(pair.source);
        }
    }

    @Test
    void aTriggerThatInsistsOnItsRowDoesNotKeepUsFromLiftingTheFence() {
        try (Pair pair = new Pair()) {
            pair.source.sql(WriteProbe.SCHEMA + """
                    CREATE TABLE visit (id uuid PRIMARY KEY DEFAULT gen_random_uuid());
                    CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS $$ DECLARE made uuid; BEGIN
                        INSERT INTO public.visit DEFAULT VALUES RETURNING id INTO STRICT made;
                    END $$;
                    """ + LOGIN);
            pair.start();
            await(pair);
            CutoverOptions reverse = CutoverOptions.defaults().withReverse(true);
            pair.once(FaultPoint.CUTOVER_DRAINED, () -> {
                throw new IllegalStateException("a failure in the pause");
            });
            assertThatThrownBy(() -> pair.cutover(reverse)).hasMessageContaining("takes writes as before");
            assertThat(WriteProbe.takesWrites(pair.source)).isTrue();

            pair.cutover(reverse);
            pair.stop();
            pair.subscription().dropAndUnfence();
            assertThat(WriteProbe.takesWrites(pair.source)).isTrue();
        }
    }

    @Test
    void theOtherTenantsLoginsAreStillNoted() {
        try (Pair pair = new Pair()) {
            pair.source.sql(WriteProbe.SCHEMA + RECORDING_FUNCTION + LOGIN);
            pair.start(RunOptions.builder().filter(TableFilter.of("door").where("id = 7")));
            await(pair);
            pair.cutover(CutoverOptions.defaults());

            String count = "SELECT count(*) FROM noted";
            assertThat(Long.parseLong(pair.source.sql(count))).isLessThan(Long.parseLong(pair.source.sql(count)));
            assertThatThrownBy(() -> pair.source.sql("DELETE FROM noted")).hasMessageContaining("fenced");
        }
    }

    @Test
    void aLoginToATargetLeavesNoRowAsFarAsTheRoleAllows() {
        try (Pair pair = new Pair();
                OpenConnection watcher = pair.target.connect()) {
            watcher.sql(RECORDING_FUNCTION + LOGIN + """
                    CREATE ROLE login_plain LOGIN; CREATE ROLE login_granted LOGIN;
                    GRANT SET ON PARAMETER event_triggers TO login_granted;
                    """);
            assertThat(settingOn(pair.target, Side.TARGET)).isEqualTo("on");
            assertThat(settingOn(pair.target.as("login_granted"), Side.TARGET)).isEqualTo("on");
            assertThat(watcher.sql("SELECT count(*) FROM noted")).isEqualTo("0");

            watcher.sql("ALTER DATABASE " + pair.target.name() + " SET default_transaction_read_only = on");
            settingOn(pair.target.as("login_plain"), Side.TARGET);
            settingOn(pair.target, Side.SOURCE);
            assertThat(watcher.sql("SELECT count(*) FROM noted")).isEqualTo("2");
        }
    }

    private static String settingOn(Db db, Side side) {
        try (PgConnection connection = PgConnection.open(Endpoint.parse(side, db.uri(), Map.of()), "pgtandem test")) {
            return connection.queryString("SHOW event_triggers");
        }
    }

    /** {@link Pair#await} would log in to the target as somebody else. */
    private static void await(Pair pair) {
        Waits.call(() -> {
            pair.subscription().await(Duration.ofSeconds(60));
            return true;
        });
    }
}
