package org.pgtandem.internal.target.constraints;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.util.Resources;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The target's foreign keys, triggers and rules, where our role may not set {@code session_replication_role} and they
 * would act on replicated rows. Keys are dropped and remembered, and the others disabled, until a cutover or a drop.
 *
 * <p>Whatever creates one takes it in the same transaction. One that a person adds fails the next transaction that
 * writes rows, before that commits, and is taken by the session that follows. Releasing first lists its statements and
 * then strikes each off as it runs, so it can be repeated.
 */
public final class SuspendedConstraints {
    /** For the start of a transaction that writes rows: a deferrable unique key is not quiet either, so it must wait. */
    public static final String DEFER = "SET CONSTRAINTS ALL DEFERRED";

    /** For its end, unless it stores a position or a share, which does the same. */
    public static final String GUARD = unlessReplica("PERFORM pgtandem.held_require_none_live()");

    private static final Logger LOG = LoggerFactory.getLogger(SuspendedConstraints.class);
    private static final String AS_REPLICA =
            "SELECT set_config('session_replication_role', 'replica', false) WHERE current_setting('session_replication_role') <> 'replica'";

    /** A way back must not take our DDL for the application's. The wait is long enough to make autovacuum yield. */
    private static final String PREAMBLE = "SET LOCAL pgtandem.ddl_stack = 'q'; SET LOCAL lock_timeout = '1500ms'";

    private static final String UNUSED = """
            NOT EXISTS (SELECT FROM pgtandem.held_for UNION ALL SELECT FROM pgtandem.held_steps
                UNION ALL SELECT FROM pgtandem.held_switches UNION ALL SELECT FROM pgtandem.held_keys WHERE definition IS NOT NULL)""";
    private static final String DROP_CODE = """
            DROP VIEW pgtandem.held_switches, pgtandem.held_keys, pgtandem.held_live, pgtandem.held_tables;
            DROP FUNCTION pgtandem.held_run, pgtandem.held_release, pgtandem.held_lend, pgtandem.held_take,
                pgtandem.held_columns, pgtandem.held_guard, pgtandem.held_require_none_live CASCADE;""";
    private static final int URGENT_AT_ONCE = 100;

    private final PgConnection target;
    private final String id;

    public SuspendedConstraints(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** Tries the setting, since managed servers allow it in ways of their own. */
    public static boolean isNeeded(PgConnection target) {
        return !target.permits(AS_REPLICA);
    }

    /** Whether the database has anything held back that our role can see. */
    public static boolean exists(PgConnection connection) {
        return connection.queryBoolean(
                "SELECT has_table_privilege(oid, 'SELECT') FROM pg_class WHERE relname = 'held_for' AND relnamespace = to_regnamespace('pgtandem')");
    }

    /** A statement that runs some PL/pgSQL only on a connection that has been kept quiet by holding back. */
    public static String unlessReplica(String code) {
        return "DO "
                + Sql.block("BEGIN IF pg_catalog.current_setting('session_replication_role') <> 'replica' THEN " + code
                        + "; END IF; END");
    }

    public boolean isOn() {
        return exists(target) && target.queryBoolean("SELECT true FROM pgtandem.held_for WHERE subscription = ?", id);
    }

    /** Keeps the target's foreign keys, triggers and rules away from this connection's writes, in one way or the other. */
    public void silence() {
        if (!isOn()) {
            actAsReplica(target);
        }
    }

    /** Sets {@code session_replication_role}, which our role may do unless {@link #isNeeded}. */
    public static void actAsReplica(PgConnection target) {
        target.configure(AS_REPLICA);
    }

    /** For the start of a session. Once begun, holding back goes on whatever our role is granted later. */
    public void beginIfNeeded() {
        if (!isOn() && !isNeeded(target)) {
            return;
        }
        target.inTransaction(() -> {
            OwnSchema.lock(target);
            target.execute(PREAMBLE);
            if (!OwnSchema.OF_HELD.exists(target)) {
                OwnSchema.OF_HELD.createIfMissing(target);
                target.execute(Resources.read(SuspendedConstraints.class, "held.sql"));
            }
            target.update(
                    "INSERT INTO pgtandem.held_for SELECT id FROM pgtandem.subscription WHERE id = ? AND phase IN ('CREATING', 'RUNNING') FOR SHARE ON CONFLICT DO NOTHING",
                    id);
        });
        takeNew();
    }

    /** Takes what a person has added, in a transaction of its own. */
    public void takeNew() {
        if (!isOn()) {
            return;
        }
        target.execute(SuspendedKeyColumns.FOLLOW);
        if (target.queryBoolean("SELECT true FROM pgtandem.held_live LIMIT 1")) {
            target.inTransaction(() -> {
                target.execute(PREAMBLE);
                take(false);
            });
        }
    }

    /** Call before taking in a transaction that has written rows: what is taken no longer fails their commit. */
    public void requireNoneLive() {
        if (isOn()) {
            target.execute("SELECT pgtandem.held_require_none_live()");
        }
    }

    /** Takes what the open transaction has made, or brought among our tables. */
    public void take() {
        if (isOn()) {
            take(false);
            target.execute(SuspendedKeyColumns.FOLLOW);
        }
    }

    /** Runs work in the open transaction that adds keys as NOT VALID, and takes them as ones to validate at the end. */
    public void takeAsValid(Runnable work) {
        take(false);
        work.run();
        take(true);
    }

    /**
     * Runs DDL in the open transaction, with all that it may be about back in place. If it fails, that must be rolled back.
     *
     * @param words has the statement's keywords, and the names of what it touches
     */
    public void lendTo(String words, Runnable ddl) {
        quietly("SELECT pgtandem.held_lend(" + Sql.literal(words) + ")");
        ddl.run();
        take(false);
        target.execute(DEFER);
    }

    /** How many objects are held back, if this subscription holds any. */
    public long count() {
        return isOn()
                ? target.queryLong(
                        "SELECT (SELECT count(*) FROM pgtandem.held_switches) + count(definition) FROM pgtandem.held_keys")
                : 0;
    }

    /** Forgets a key that the source has dropped. The identity is the server's, as in "name on schema.table". */
    public void forgetKey(String identity) {
        target.update(
                "DELETE FROM pgtandem.held WHERE kind = 'key' AND format('%I on %s', name, relation) = ?", identity);
    }

    /** Leaves triggers and rules disabled for good. Each is given as "trigger name on schema.table", or "rule ...". */
    public void leaveDisabled(List<String> identities) {
        target.update(
                "DELETE FROM pgtandem.held WHERE format('%s %I on %s', kind, name, relation) = ANY (?)", identities);
    }

    /** Forgets a trigger or rule whose mode is being set anew. If it is left plainly enabled, it is taken again. */
    void forgetSwitch(long object) {
        if (isOn()) {
            target.update("DELETE FROM pgtandem.held WHERE kind <> 'key' AND object = ?::oid", object);
        }
    }

    /** Call once nothing more can be applied. {@link #restore} and {@link #validate} then do the work. */
    public void end() {
        if (exists(target)) {
            target.update("DELETE FROM pgtandem.held_for WHERE subscription = ?", id);
        }
    }

    /**
     * Puts back all that concerns no replicated table any more, without reading a row. Returns what could not be.
     *
     * @param onBusy called whenever a lock was not to be had
     */
    public List<Problem> restore(Runnable onBusy) {
        if (!exists(target)) {
            return List.of();
        }
        target.inTransaction(() -> {
            OwnSchema.lock(target);
            target.execute(SuspendedKeyColumns.FOLLOW + "; SELECT pgtandem.held_release()");
        });
        return run(true, onBusy);
    }

    /** Checks the restored keys against the rows, beside any writes. Returns those that fail, and stay NOT VALID. */
    public List<Problem> validate() {
        if (!exists(target)) {
            return List.of();
        }
        if (target.queryBoolean("SELECT true FROM pgtandem.held_steps LIMIT 1")) {
            LOG.info("validating the foreign keys that were held back");
        }
        List<Problem> problems = run(false, () -> {});
        target.inTransaction(() -> {
            OwnSchema.lock(target);
            if (exists(target) && target.queryBoolean("SELECT " + UNUSED)) {
                quietly(DROP_CODE + OwnSchema.OF_HELD.dropScript());
            }
        });
        return problems;
    }

    /** {@link #restore} and {@link #validate} together. */
    public List<Problem> release() {
        List<Problem> problems = new ArrayList<>(restore(() -> {}));
        problems.addAll(validate());
        return problems;
    }

    /** What ends and releases in psql, for a target that we cannot reach. */
    public static String releaseScript(String name) {
        return "DO "
                + Sql.block("""
                DECLARE failure record;
                BEGIN
                    IF to_regclass('pgtandem.held_for') IS NULL THEN RETURN; END IF;
                    DELETE FROM pgtandem.held_for USING pgtandem.subscription s WHERE s.id = held_for.subscription AND s.name = @NAME@;
                    @FOLLOW@;
                    PERFORM pgtandem.held_release();
                    FOR failure IN SELECT * FROM pgtandem.held_run(true, NULL) UNION ALL SELECT * FROM pgtandem.held_run(false, NULL) LOOP
                        RAISE WARNING 'could not finish %: %', failure.what, failure.cause USING HINT = failure.undone;
                    END LOOP;
                    IF @UNUSED@ THEN @DROP@ END IF;
                END""".replace("@FOLLOW@", SuspendedKeyColumns.FOLLOW)
                        .replace("@UNUSED@", UNUSED)
                        .replace("@DROP@", DROP_CODE + OwnSchema.OF_HELD.dropScript())
                        .replace("@NAME@", Sql.literal(name)))
                + ";\n";
    }

    private List<Problem> run(boolean urgent, Runnable onBusy) {
        List<Problem> problems = new ArrayList<>();
        while (target.queryBoolean("SELECT true FROM pgtandem.held_steps WHERE urgent = ? LIMIT 1", urgent)) {
            try {
                target.inTransaction(() -> {
                    target.execute(PREAMBLE);
                    List<Problem> failed = target.query(
                            "SELECT * FROM pgtandem.held_run(?, ?)",
                            this::failure,
                            urgent,
                            urgent ? URGENT_AT_ONCE : 1);
                    // The commit forgets their statements, and the command may not live to give its result.
                    failed.forEach(problem -> LOG.warn("{}", problem));
                    problems.addAll(failed);
                });
            } catch (DatabaseException failure) {
                if (!failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE, "40P01")) {
                    throw failure;
                }
                LOG.info("waiting for a lock, to put back a foreign key, trigger or rule");
                onBusy.run();
                Waits.sleep(urgent ? 10 : 1000);
            }
        }
        return problems;
    }

    private Problem failure(Row row) {
        return Problem.of(
                "could not finish " + row.text(1) + ", which was held back",
                "The " + target.side() + " said: " + row.text(2) + ".",
                "Remove the cause, and run: " + row.text(3));
    }

    private void take(boolean checked) {
        try {
            quietly("SELECT pgtandem.held_take(" + checked + ")");
        } catch (DatabaseException failure) {
            if (!failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
                throw failure;
            }
            throw PgtandemException.blocked(Problem.of(
                    "could not hold back a foreign key, trigger or rule on the target",
                    failure.explanation() + ". It would act on replicated rows.",
                    "Our role must be able to act for that table's owner; `pgtandem check` says how."));
        }
    }

    /** The DDL that follows in the transaction may be the application's, and is logged as before. */
    private void quietly(String script) {
        String stack = target.queryString("SELECT coalesce(current_setting('pgtandem.ddl_stack', true), '')");
        target.execute("SET LOCAL pgtandem.ddl_stack = 'q';" + script + "; SET LOCAL pgtandem.ddl_stack = "
                + Sql.literal(stack));
    }
}
