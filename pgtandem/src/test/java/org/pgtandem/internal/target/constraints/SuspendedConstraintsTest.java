package org.pgtandem.internal.target.constraints;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.pgtandem.Subscription;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.AddOptions;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.CutoverResult;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Tenant;

/** A target on which our role may not set session_replication_role. */
class SuspendedConstraintsTest {
    private static final String SHOP = """
            CREATE TABLE orders (id int PRIMARY KEY, note text, place int UNIQUE DEFERRABLE);
            CREATE TABLE lines (id int PRIMARY KEY, "order" int CONSTRAINT of_order REFERENCES orders ON DELETE CASCADE DEFERRABLE);
            COMMENT ON CONSTRAINT of_order ON lines IS 'it''s needed';
            CREATE TABLE events (id int PRIMARY KEY, "order" int REFERENCES orders ON UPDATE CASCADE ON DELETE SET NULL) PARTITION BY RANGE (id);
            CREATE TABLE events1 PARTITION OF events FOR VALUES FROM (0) TO (10);
            CREATE TABLE events2 PARTITION OF events FOR VALUES FROM (10) TO (20);
            CREATE TABLE log (what text);
            CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.log VALUES (TG_TABLE_NAME); RETURN NULL; END';
            CREATE TRIGGER noted AFTER INSERT OR UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION note();
            CREATE TRIGGER noted AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION note();
            CREATE TRIGGER off AFTER INSERT ON lines EXECUTE FUNCTION note(); ALTER TABLE lines DISABLE TRIGGER off;
            CREATE RULE logged AS ON DELETE TO lines DO ALSO INSERT INTO log VALUES ('deleted');
            INSERT INTO orders SELECT n, 'new', n FROM generate_series(1, 4) n;
            INSERT INTO lines SELECT n, n FROM generate_series(1, 4) n; INSERT INTO events VALUES (1, 1), (11, 2);
            """;

    private static final String CHANGES = """
            DELETE FROM orders WHERE id = 1; DELETE FROM lines WHERE id = 2;
            BEGIN; SET CONSTRAINTS ALL DEFERRED; INSERT INTO lines VALUES (5, 5); INSERT INTO orders VALUES (5, 'late', 3);
            INSERT INTO events VALUES (2, 5); TRUNCATE log; UPDATE orders SET place = 1 WHERE id = 3; COMMIT;
            """;

    private static Server old;
    private static Server recent;

    /** A cutover changes roles, which would affect other tests through shared servers. */
    @BeforeAll
    static void startServers() {
        old = Servers.start("13", Map.of());
        recent = Servers.start("18", Map.of());
    }

    @AfterAll
    static void stopServers() {
        old.close();
        recent.close();
    }

    @Test
    void anUpgradeAndItsReverseSubscriptionNeedNoSuperuser() {
        try (Tenant tenant = Tenant.owning(old, recent)) {
            Pair pair = tenant.pair;
            pair.source.sql(SHOP);
            assertThat(tenant.check().warnings().toString()).contains("suspended", "GRANT SET ON PARAMETER");
            pair.start();
            pair.await();
            pair.source.sql(CHANGES);
            tenant.assertCatchesUp();
            assertThat(pair.status().warnings().toString())
                    .contains("6 foreign keys, triggers and rules are suspended");
            pair.assertVerifies();

            CutoverResult result = pair.cutover(CutoverOptions.defaults().withReverse(true));
            assertThat(result.warnings().toString()).doesNotContain("could not finish");
            assertThat(guardsOf(pair.target)).isEqualTo(guardsOfShop(pair.target.server()));
            assertThatThrownBy(() -> pair.source.sql("SET default_transaction_read_only = off; DELETE FROM events1"))
                    .hasMessageContaining("has fenced it");
            pair.target.sql(
                    "DELETE FROM orders WHERE id = 5; INSERT INTO orders VALUES (6); INSERT INTO events VALUES (3, 6)");
            tenant.assertCatchesUp();
            pair.assertVerifies();

            pair.cutover(CutoverOptions.defaults().withFailback(true));
            assertThat(guardsOf(pair.source)).isEqualTo(guardsOfShop(old));
            pair.stop();
            pair.subscription().dropAndUnfence();
            assertThat(tenant.admin.source.leftovers() + tenant.admin.target.leftovers())
                    .isEmpty();
        }
    }

    @Test
    void aForeignKeyComesBackOnItsOwnColumnsInATargetThatWasRestoredFromADump() {
        try (Tenant tenant = Tenant.owning(recent, recent);
                Pair pair = new Pair(tenant.admin.source, tenant.pair.target)) {
            tenant.pair.source.sql(
                    "CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (gone int, parent int REFERENCES parent, other int)");
            pair.start();
            pair.await();
            tenant.pair.source.sql("ALTER TABLE child DROP gone; ALTER TABLE child RENAME parent TO mother");
            pair.await();
            pair.stop();
            Db restored = Db.create(recent, "");
            restored.sql(tenant.admin.target.dump("--no-privileges"));
            Subscription.between(pair.source.uri(), restored.uri()).drop();
            assertThat(restored.sql("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'f'"))
                    .isEqualTo("FOREIGN KEY (mother) REFERENCES parent(id)");
        }
    }

    @Test
    void replicatedDdlAppliesToWhatIsSuspended() {
        try (Tenant tenant = Tenant.owning(old, old)) {
            tenant.pair.source.sql(SHOP);
            try (Pair pair = new Pair(tenant.admin.source, tenant.pair.target)) {
                pair.start();
                pair.await();
                tenant.pair.source.sql("""
                        ALTER TABLE lines RENAME CONSTRAINT of_order TO belongs; ALTER TABLE lines ALTER CONSTRAINT belongs INITIALLY DEFERRED;
                        ALTER TABLE orders RENAME id TO number; ALTER TABLE orders RENAME number TO id; ALTER TABLE events RENAME "order" TO cause;
                        ALTER TABLE events DETACH PARTITION events2; CREATE TABLE events3 PARTITION OF events DEFAULT; INSERT INTO events VALUES (30, 3);
                        CREATE TABLE notes (a int REFERENCES orders ON DELETE CASCADE, b int REFERENCES lines, c int REFERENCES lines);
                        ALTER TABLE notes ADD FOREIGN KEY (a) REFERENCES orders ON DELETE CASCADE NOT VALID;
                        ALTER TABLE notes DROP CONSTRAINT notes_b_fkey, DROP c; ALTER TABLE notes RENAME TO remarks; INSERT INTO remarks VALUES (1);
                        CREATE TRIGGER later AFTER INSERT ON remarks EXECUTE FUNCTION note(); INSERT INTO remarks VALUES (3);
                        ALTER TRIGGER later ON remarks RENAME TO renamed; ALTER TABLE orders DISABLE TRIGGER noted; ALTER TABLE lines ENABLE TRIGGER off;
                        """ + CHANGES);
                pair.assertCatchesUp();
                pair.assertVerifies();
                pair.stop();
                assertThat(pair.subscription().drop().toString()).contains("put back");
                assertThat(guardsOf(pair.target)).isEqualTo(guardsOf(pair.source));
                assertThat(tenant.admin.target.leftovers()).isEmpty();
            }
        }
    }

    @Test
    void withoutEventTriggersForeignKeysFollowAndATriggerMadeByHandNeverFires() {
        try (Tenant tenant = Tenant.owning(recent, recent)) {
            Pair pair = tenant.pair;
            pair.replicate(
                    SHOP
                            + "CREATE TABLE extra (id int REFERENCES orders ON DELETE SET NULL (id)); INSERT INTO extra VALUES (1)",
                    RunOptions.builder().exclude("extra"));
            pair.subscription().add(List.of("extra"), AddOptions.defaults());
            pair.subscription().resync(List.of("orders"));
            pair.await();
            String trigger = "CREATE TRIGGER by_hand AFTER INSERT ON lines FOR EACH ROW EXECUTE FUNCTION note();";
            pair.target.sql(trigger);
            pair.source.sql(trigger + """
                    INSERT INTO lines VALUES (9, 4); ALTER TABLE lines RENAME CONSTRAINT of_order TO belongs;
                    ALTER TABLE events DROP CONSTRAINT events_order_fkey; ALTER TABLE lines DISABLE RULE logged;
                    """ + CHANGES.replace("TRUNCATE log;", ""));
            tenant.assertCatchesUp();
            pair.assertVerifies();

            // What cannot be finished is reported, with its statement.
            pair.stop();
            pair.target.sql("INSERT INTO extra VALUES (99)");
            assertThat(pair.subscription().drop().toString())
                    .contains(
                            "could not finish foreign key extra_id_fkey on public.extra",
                            "VALIDATE CONSTRAINT extra_id_fkey;");
            pair.target.sql("DELETE FROM extra; ALTER TABLE extra VALIDATE CONSTRAINT extra_id_fkey");
            assertThat(guardsOf(pair.target)).isEqualTo(guardsOf(pair.source));
        }
    }

    @Test
    void theUsersOwnSchemaIsRestoredByRemoveAndByTheScriptForAnUnreachableTarget() {
        try (Tenant tenant = Tenant.owning(old, old)) {
            Pair pair = tenant.pair;
            pair.source.sql(SHOP);
            tenant.admin.target.sql("CREATE ROLE builder; SET ROLE builder;" + SHOP + "TRUNCATE orders, log CASCADE");
            RunOptions.Builder options = RunOptions.builder().noSchema(true);
            List<Problem> obstacles = pair.subscription().check(options.build()).obstacles();
            assertThat(obstacles.toString()).contains("cannot suspend", "GRANT builder TO");
            tenant.runHints(obstacles);
            pair.start(options);
            pair.await();
            pair.source.sql(CHANGES);
            tenant.assertCatchesUp();
            pair.subscription().remove(List.of("lines"));
            pair.await();
            assertThat(guardsOf(pair.target))
                    .contains("logged|O", "orders|noted|D")
                    .doesNotContain("of_order");
            pair.stop();
            pair.target.sql(SubscriptionStore.deletionScript("default"));
            assertThat(guardsOf(pair.target)).isEqualTo(guardsOf(pair.source));
            assertThat(pair.target.leftovers()).isEmpty();
        }
    }

    @Test
    void replicatedDdlDoesNotHideATriggerThatFiredEarlierInItsTransaction() {
        try (Tenant tenant = Tenant.owning(old, old)) {
            tenant.pair.source.sql(SHOP);
            try (Pair pair = new Pair(tenant.admin.source, tenant.pair.target)) {
                pair.start();
                pair.await();
                pair.target.sql("CREATE TRIGGER by_hand AFTER INSERT ON lines FOR EACH ROW EXECUTE FUNCTION note()");
                tenant.pair.source.sql("BEGIN; INSERT INTO lines VALUES (9, 4); ALTER TABLE orders ADD x int; COMMIT");
                pair.assertCatchesUp();
            }
        }
    }

    @Test
    void removeAndCutoverContinueAfterBeingInterruptedWhileRestoringConstraints() {
        try (Tenant tenant = Tenant.owning(old, old)) {
            Pair pair = tenant.pair;
            pair.replicate(SHOP);
            // Once in the removal, once before the target opens, and once while the foreign keys are validated.
            tenant.admin.target.sql("""
                    CREATE SCHEMA faults; CREATE SEQUENCE faults.steps;
                    CREATE FUNCTION faults.cut() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
                        IF current_query() ~ 'held_run\\(' AND nextval('faults.steps') IN (1, 4, 13) THEN
                            PERFORM pg_terminate_backend(pg_backend_pid());
                        END IF;
                    END $$;
                    CREATE EVENT TRIGGER cut ON ddl_command_end EXECUTE FUNCTION faults.cut();
                    """);
            pair.subscription().remove(List.of("lines"));
            pair.await();
            assertThat(guardsOf(pair.target)).contains("logged|O");

            pair.cutover(CutoverOptions.defaults());
            assertThat(tenant.admin.target.sql("SELECT last_value > 13 FROM faults.steps"))
                    .isEqualTo("t");
            assertThat(guardsOf(pair.target)).isEqualTo(guardsOfShop(old));
        }
    }

    private static String guardsOfShop(Server server) {
        Db fresh = Db.create(server, "");
        fresh.sql(SHOP);
        String guards = guardsOf(fresh);
        fresh.drop();
        return guards;
    }

    private static String guardsOf(Db db) {
        return db.sql("""
                SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid), conparentid <> 0, obj_description(oid) FROM pg_constraint
                WHERE contype = 'f' AND connamespace = 'public'::regnamespace ORDER BY 1, 2;
                SELECT tgrelid::regclass::text, tgname, tgenabled FROM pg_trigger WHERE tgconstraint = 0 AND tgname <> 'pgtandem_fence' ORDER BY 1, 2;
                SELECT rulename, ev_enabled FROM pg_rewrite WHERE ev_class = 'lines'::regclass;
                """);
    }
}
