package org.pgtandem.internal.target.constraints;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.CutoverResult;
import org.pgtandem.model.RunOptions;
import org.pgtandem.model.VerifyOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;
import org.pgtandem.testing.Servers;
import org.pgtandem.testing.Tenant;

/** The source's constraints, triggers and rules have already acted there, so they neither refuse nor add a row on the target. */
class BypassedConstraintsTest {
    /** {@code fresh} holds only in the transaction that writes the row. The others read a table that changes. */
    private static final String CHECKS = """
            CREATE TABLE gate (id int PRIMARY KEY, open boolean); INSERT INTO gate VALUES (1, true);
            CREATE FUNCTION is_open(int) RETURNS boolean LANGUAGE sql STABLE AS 'SELECT EXISTS (SELECT FROM public.gate WHERE id = $1 AND open)';
            CREATE FUNCTION demand(int) RETURNS boolean LANGUAGE plpgsql STABLE AS
                $$ BEGIN IF NOT public.is_open($1) THEN RAISE 'closed'; END IF; RETURN true; END $$;
            CREATE FUNCTION harmless(int) RETURNS boolean LANGUAGE plpgsql STABLE AS 'BEGIN RETURN true; END';
            CREATE TABLE booking (id int PRIMARY KEY CONSTRAINT positive CHECK (id > 0), made timestamptz DEFAULT now() CONSTRAINT fresh CHECK (made >= now() OR id < 0))
                PARTITION BY RANGE (id);
            COMMENT ON CONSTRAINT fresh ON booking IS 'it''s new';
            CREATE TABLE booking1 PARTITION OF booking FOR VALUES FROM (0) TO (10); CREATE TABLE booking2 PARTITION OF booking FOR VALUES FROM (10) TO (20);
            CREATE TABLE payment (id int PRIMARY KEY, gate int CONSTRAINT a_bystander CHECK (harmless(gate)) CONSTRAINT demanded CHECK (demand(gate)));
            """;

    private static final String TRIGGERS = """
            CREATE TABLE log (what text);
            CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.log VALUES (TG_NAME); RETURN NULL; END';
            CREATE TABLE account (id int PRIMARY KEY);
            CREATE TRIGGER noted AFTER INSERT OR TRUNCATE ON account EXECUTE FUNCTION note(); ALTER TABLE account ENABLE ALWAYS TRIGGER noted;
            CREATE TRIGGER for_replicas AFTER INSERT ON account FOR EACH ROW EXECUTE FUNCTION note(); ALTER TABLE account ENABLE REPLICA TRIGGER for_replicas;
            CREATE RULE logged AS ON DELETE TO account DO ALSO INSERT INTO log VALUES ('rule'); ALTER TABLE account ENABLE ALWAYS RULE logged;
            INSERT INTO account VALUES (1), (2);
            """;

    private static final String MODES = """
            SELECT tgrelid::regclass::text, tgname, tgenabled FROM pg_trigger WHERE tgconstraint = 0 AND tgname !~ '^(pgtandem|own)'
            UNION ALL SELECT ev_class::regclass::text, rulename, ev_enabled FROM pg_rewrite WHERE oid >= 16384 AND ev_type <> '1' ORDER BY 1, 2""";

    private static final String CONSTRAINTS = """
            SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid), conislocal, coninhcount, obj_description(oid, 'pg_constraint')
            FROM pg_constraint WHERE connamespace = 'public'::regnamespace AND (contype = 'c' OR NOT convalidated) ORDER BY 1, 2""";

    @Test
    void noCheckRefusesACopiedRowAndEachIsBackAsFarAsTheRowsAllow() {
        try (Pair pair = new Pair()) {
            pair.source.sql(CHECKS + """
                    INSERT INTO booking VALUES (1), (11); INSERT INTO payment VALUES (1, 1); UPDATE gate SET open = false;
                    CREATE TABLE stock (id int PRIMARY KEY, units int, note text); CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (stock);
                    INSERT INTO stock VALUES (1, -4, NULL); INSERT INTO heir VALUES (2, -1, NULL);
                    ALTER TABLE stock ADD CONSTRAINT no_debt CHECK (units >= 0) NOT VALID, ADD CONSTRAINT noted NOT NULL note NOT VALID;
                    CREATE DOMAIN small AS int; CREATE TYPE span AS (low small, high small);
                    CREATE TABLE sized (id int PRIMARY KEY, many small[], span span, other int); INSERT INTO sized VALUES (1, '{1,500}', (1, 700), 0);
                    ALTER DOMAIN small ADD CONSTRAINT below CHECK (VALUE < 100) NOT VALID;
                    CREATE DOMAIN needed AS int NOT NULL; CREATE TABLE joined (id int PRIMARY KEY, n needed); INSERT INTO joined VALUES (1, (SELECT n FROM joined));
                    """);
            pair.start();
            pair.assertCatchesUp();
            assertThat(bypassedIn(pair.target))
                    .isEqualTo("booking fresh, booking1 fresh, booking2 fresh, payment demanded");

            pair.source.sql("ALTER TABLE stock ADD made timestamptz NOT NULL DEFAULT now()");
            pair.assertCatchesUp();
            pair.subscription().resync(List.of("stock", "heir", "sized"));
            pair.assertCatchesUp();
            pair.target.sql("DELETE FROM ONLY stock");
            pair.verify(VerifyOptions.defaults().repairing(true));
            pair.assertCatchesUp();
            assertThat(bypassedIn(pair.target)).doesNotContain("stock", "below");

            // The stream has the whole row, with the old values that the source did not check again.
            pair.source.sql("DELETE FROM joined; UPDATE sized SET other = 1; UPDATE gate SET open = true");
            pair.assertCatchesUp();
            pair.assertVerifies();
            assertThat(pair.status().warnings().toString())
                    .contains("constraint below on domain public.small (it refused a row that the source has)");

            pair.stop();
            assertThat(pair.subscription().drop().toString())
                    .contains(
                            "put back constraint demanded on public.payment",
                            "ALTER TABLE public.booking1 VALIDATE CONSTRAINT fresh;")
                    .doesNotContain("VALIDATE CONSTRAINT demanded");
            assertThat(pair.target.sql(CONSTRAINTS))
                    .isEqualTo(pair.source.sql(CONSTRAINTS).replace("(id < 0)))", "(id < 0))) NOT VALID"));
            assertThat(pair.target.sql("SELECT typnotnull FROM pg_type WHERE typname = 'needed'"))
                    .isEqualTo("t");
            assertThat(pair.target.leftovers()).isEmpty();
        }
    }

    @Test
    void aBypassedCheckFollowsDdlAndStillBindsOtherRoles() {
        try (Pair pair = new Pair(Servers.OLDEST_SOURCE)) {
            pair.replicate(CHECKS);
            assertThat(bypassedIn(pair.target)).isEmpty();
            pair.stop();
            pair.target.sql("ALTER TABLE payment ADD CONSTRAINT own CHECK (harmless(id) AND id <> 7)");
            pair.source.sql("""
                    INSERT INTO booking VALUES (1);
                    BEGIN; INSERT INTO gate VALUES (2, true); INSERT INTO payment VALUES (1, 2); UPDATE gate SET open = false; COMMIT;
                    ALTER TABLE booking RENAME made TO created; ALTER TABLE booking RENAME CONSTRAINT fresh TO recent; ALTER FUNCTION demand RENAME TO insist;
                    CREATE TABLE booking3 PARTITION OF booking FOR VALUES FROM (20) TO (30);
                    CREATE TABLE booking4 (LIKE booking INCLUDING CONSTRAINTS); ALTER TABLE booking ATTACH PARTITION booking4 FOR VALUES FROM (30) TO (40);
                    CREATE TABLE booking5 (id int NOT NULL CONSTRAINT positive CHECK (id > 0), created timestamptz CONSTRAINT recent CHECK (created >= now() OR id < 0));
                    ALTER TABLE booking ATTACH PARTITION booking5 FOR VALUES FROM (40) TO (50);
                    INSERT INTO booking VALUES (21), (31), (41);
                    CREATE TABLE brief (id int PRIMARY KEY, at timestamptz CHECK (at >= now())); INSERT INTO brief VALUES (1, now()); ALTER TABLE brief DROP at;
                    CREATE DOMAIN moment AS timestamptz;
                    BEGIN;
                    CREATE TABLE late (id int PRIMARY KEY, at timestamptz, m moment); INSERT INTO late VALUES (1, now(), now());
                    ALTER TABLE late ADD CHECK (id > 0), ADD CHECK (at >= now()), ADD CONSTRAINT later CHECK (at = now()) NOT VALID;
                    ALTER TABLE late VALIDATE CONSTRAINT later; ALTER DOMAIN moment ADD CHECK (VALUE >= now());
                    COMMIT;
                    INSERT INTO late VALUES (2, now(), now()); UPDATE gate SET open = true; INSERT INTO payment VALUES (7, 1);
                    """);
            pair.start();
            assertThat(pair.awaitBlocked().toString()).contains("check constraint \"own\"");
            pair.target.sql("ALTER TABLE payment DROP CONSTRAINT own");
            pair.assertCatchesUp();
            pair.assertVerifies();
            assertThat(bypassedIn(pair.target))
                    .contains("booking5 recent", "late late_at_check, late later, payment demanded", "moment_check")
                    .doesNotContain("bystander", "positive", "late_id_check", "brief");
            assertThatThrownBy(
                            () -> pair.target.sql(
                                    "SET SESSION AUTHORIZATION pg_write_all_data; INSERT INTO booking VALUES (2, '2000-01-01')"))
                    .hasMessageContaining("violates check constraint \"recent\"");

            pair.source.sql("DELETE FROM booking; DELETE FROM late");
            pair.assertCatchesUp();
            pair.assertSameSchemaAfterDrop();
        }
    }

    @Test
    void replicatedTriggersAndRulesActOnceAndFollowDdlWhileTheTargetsOwnFire() {
        try (Pair pair = new Pair()) {
            pair.replicate(TRIGGERS + """
                    CREATE TABLE event (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE event1 PARTITION OF event FOR VALUES FROM (0) TO (10);
                    CREATE TRIGGER noted AFTER INSERT ON event FOR EACH ROW EXECUTE FUNCTION note(); ALTER TABLE event ENABLE ALWAYS TRIGGER noted;
                    """);
            pair.target.sql("""
                    CREATE SEQUENCE pgtandem.fired; CREATE FUNCTION pgtandem.count() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('pgtandem.fired'); RETURN NULL; END $$;
                    CREATE TRIGGER own AFTER INSERT ON event FOR EACH ROW EXECUTE FUNCTION pgtandem.count(); ALTER TABLE event ENABLE ALWAYS TRIGGER own""");
            pair.source.sql("""
                    INSERT INTO account VALUES (3); DELETE FROM account WHERE id = 1; TRUNCATE account; INSERT INTO account VALUES (4);
                    CREATE TABLE event2 PARTITION OF event FOR VALUES FROM (10) TO (20); INSERT INTO event VALUES (1), (11);
                    ALTER TRIGGER noted ON account RENAME TO renamed; ALTER TABLE account RENAME TO client;
                    BEGIN; CREATE TRIGGER later AFTER INSERT ON client EXECUTE FUNCTION note(); ALTER TABLE client ENABLE ALWAYS TRIGGER later; INSERT INTO client VALUES (5); COMMIT;
                    ALTER TABLE client ENABLE TRIGGER later, DISABLE TRIGGER for_replicas; ALTER TABLE event1 ENABLE REPLICA TRIGGER noted;
                    INSERT INTO event VALUES (2); INSERT INTO client VALUES (6);
                    """);
            pair.await();
            assertThat(
                            pair.target.sql(
                                    "SELECT last_value FROM pgtandem.fired; DROP FUNCTION pgtandem.count CASCADE; DROP SEQUENCE pgtandem.fired"))
                    .isEqualTo("3");
            pair.subscription().resync(List.of("client"));
            pair.assertCatchesUp();
            pair.assertVerifies();

            pair.subscription().remove(List.of("client"));
            pair.await();
            assertThat(pair.target.sql(MODES)).contains("client|renamed|A", "client|logged|A", "event2|noted|O");
            pair.stop();
            pair.subscription().drop();
            assertThat(pair.target.sql(MODES)).isEqualTo(pair.source.sql(MODES));
        }
    }

    @Test
    void eachPartitionsTriggerStaysBypassedThroughDdlAndADisabledOneStaysDisabledWhereTriggersAreSuspended() {
        try (Tenant tenant = Tenant.owning(Servers.OLDEST_TARGET.get(), Servers.NEWEST_TARGET.get());
                Pair pair = new Pair(tenant.admin.source, tenant.pair.target)) {
            tenant.pair.source.sql(TRIGGERS + """
                    CREATE TABLE event (id int PRIMARY KEY) PARTITION BY RANGE (id);
                    CREATE TABLE event1 PARTITION OF event FOR VALUES FROM (0) TO (10); CREATE TABLE event2 PARTITION OF event FOR VALUES FROM (10) TO (20);
                    CREATE TRIGGER noted AFTER INSERT ON event FOR EACH ROW EXECUTE FUNCTION note(); ALTER TABLE event ENABLE ALWAYS TRIGGER noted;
                    """);
            pair.start();
            pair.await();
            tenant.pair.source.sql("""
                    BEGIN; ALTER TABLE account DISABLE TRIGGER noted, DISABLE RULE logged;
                    CREATE TRIGGER other AFTER UPDATE ON event FOR EACH ROW EXECUTE FUNCTION note(); INSERT INTO event VALUES (1), (11);
                    CREATE TABLE later (id int PRIMARY KEY) PARTITION BY RANGE (id);
                    CREATE TABLE later1 PARTITION OF later FOR VALUES FROM (20) TO (30); CREATE TABLE later2 PARTITION OF later DEFAULT;
                    ALTER TABLE event ATTACH PARTITION later FOR VALUES FROM (20) TO (40); INSERT INTO event VALUES (21), (31); COMMIT;
                    """);
            pair.await();
            assertThat(tenant.admin.target.rows()).isEqualTo(tenant.admin.source.rows());
            pair.stop();
            pair.subscription().drop();
            assertThat(pair.target.sql(MODES)).isEqualTo(pair.source.sql(MODES));
        }
    }

    /** Ordinary roles on both sides: no event triggers, no session_replication_role, and a cutover changes roles. */
    @Test
    void bothDirectionsOfAnUpgradeWithoutASuperuserOnlyRecord() {
        try (Server old = Servers.start("13", Map.of());
                Server recent = Servers.start("18", Map.of());
                Tenant tenant = Tenant.owning(old, recent)) {
            Pair pair = tenant.pair;
            pair.replicate(CHECKS + TRIGGERS, RunOptions.builder());
            pair.source.sql(
                    "INSERT INTO booking VALUES (1); INSERT INTO account VALUES (3); ALTER TABLE account ENABLE RULE logged");
            tenant.assertCatchesUp();
            pair.source.sql("CREATE TABLE booking3 PARTITION OF booking DEFAULT; INSERT INTO booking VALUES (21)");
            pair.once(
                    FaultPoint.COPY_BEGUN,
                    () -> pair.source.sql("INSERT INTO booking VALUES (11); INSERT INTO account VALUES (4)"));
            pair.subscription().resync(List.of("account"));
            tenant.assertCatchesUp();
            pair.assertVerifies();
            String modes = pair.source.sql(MODES);

            CutoverResult result = pair.cutover(CutoverOptions.defaults().withReverse(true));
            assertThat(result.warnings().toString())
                    .contains("constraint fresh on public.booking1 was bypassed, and is restored as NOT VALID");
            assertThat(pair.target.sql(MODES)).isEqualTo(modes);
            assertThat(pair.target.sql(CONSTRAINTS)).doesNotContain("pgtandem");
            pair.target.sql(
                    "INSERT INTO booking VALUES (2); INSERT INTO account VALUES (5); DELETE FROM account WHERE id = 1");
            tenant.assertCatchesUp();

            pair.stop();
            pair.subscription().dropAndUnfence();
            assertThat(pair.source.sql(MODES)).isEqualTo(modes);
            assertThat(pair.source.sql(CONSTRAINTS)).isEqualTo(pair.target.sql(CONSTRAINTS));
            assertThat(tenant.admin.source.leftovers() + tenant.admin.target.leftovers())
                    .isEmpty();
        }
    }

    private static String bypassedIn(Db db) {
        return db.sql("""
                SELECT string_agg(conrelid::regclass || ' ' || conname, ', ' ORDER BY conrelid::regclass::text, conname)
                FROM pg_constraint WHERE pg_get_constraintdef(oid) LIKE '%set aside%'""");
    }
}
