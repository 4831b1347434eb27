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
 * Suspends the target's foreign keys, triggers and rules when our role may not set {@code session_replication_role},
 * because they would then act on replicated rows. Foreign keys are recorded and dropped, and triggers and rules are
 * disabled, until a cutover or {@code pgtandem drop}. The SQL objects have the prefix {@code held}.
 *
 * <p>When we create such an object, we suspend it in the same transaction. When a user adds one, our next transaction
 * that writes rows fails before it commits, and the next replication session suspends the object. Restoring first
 * stores its statements, and deletes each as it runs, so it can be repeated after a crash.
 */
public final class SuspendedConstraints {
    /**
     * SQL for the start of a transaction that writes rows. Without {@code session_replication_role}, deferrable unique
     * constraints are checked too, so they have to be deferred until the commit.
     */
    public static final String DEFER = "SET CONSTRAINTS ALL DEFERRED";

    /**
     * SQL for the end of such a transaction, which fails if an object is not suspended. A transaction that writes to
     * {@code pgtandem.position} or {@code pgtandem.shares} does not need it, because triggers there make the same
     * check.
     */
    public static final String GUARD = unlessReplica("PERFORM pgtandem.held_require_none_live()");

    private static final Logger LOG = LoggerFactory.getLogger(SuspendedConstraints.class);
    private static final String AS_REPLICA =
            "SELECT set_config('session_replication_role', 'replica', false) WHERE current_setting('session_replication_role') <> 'replica'";

    /**
     * Keeps a reverse subscription from capturing our DDL as the application's. The lock timeout is long enough for
     * autovacuum to be cancelled.
     */
    private static final String PREAMBLE = "SET LOCAL pgtandem.ddl_stack = 'q'; SET LOCAL lock_timeout = '1500ms'";

    private static final String UNUSED = """
            NOT EXISTS (SELECT FROM pgtandem.held_for UNION ALL SELECT FROM pgtandem.held_steps
                UNION ALL SELECT FROM pgtandem.held_switches UNION ALL SELECT FROM pgtandem.held_keys WHERE definition IS NOT NULL)""";
    private static final String DROP_CODE = """
            DROP VIEW pgtandem.held_switches, pgtandem.held_keys, pgtandem.held_live, pgtandem.held_tables;
            DROP FUNCTION pgtandem.held_run, pgtandem.held_release, pgtandem.held_lend, pgtandem.held_take,
                pgtandem.held_columns, pgtandem.held_guard, pgtandem.held_require_none_live CASCADE;""";
    private static final int URGENT_STEPS_PER_TRANSACTION = 100;

    private final PgConnection target;
    private final String id;

    public SuspendedConstraints(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /**
     * Whether our role may not set {@code session_replication_role}. This tries the setting, because managed servers
     * allow it in nonstandard ways.
     */
    public static boolean isNeeded(PgConnection target) {
        return !target.hasPrivilegesFor(AS_REPLICA);
    }

    /** Whether the database has the tables that record suspended objects, and our role can read them. */
    public static boolean exists(PgConnection connection) {
        return connection.queryBoolean(
                "SELECT has_table_privilege(oid, 'SELECT') FROM pg_class WHERE relname = 'held_for' AND relnamespace = to_regnamespace('pgtandem')");
    }

    /**
     * Returns a statement that runs PL/pgSQL code only if {@code session_replication_role} is not {@code replica}, that
     * is, on a connection that relies on suspension.
     */
    public static String unlessReplica(String code) {
        return "DO "
                + Sql.dollarQuote("BEGIN IF pg_catalog.current_setting('session_replication_role') <> 'replica' THEN "
                        + code + "; END IF; END");
    }

    public boolean isActive() {
        return exists(target) && target.queryBoolean("SELECT true FROM pgtandem.held_for WHERE subscription = ?", id);
    }

    /**
     * Keeps the target's foreign keys, triggers and rules from acting on this connection's writes, by setting
     * {@code session_replication_role} unless they are suspended.
     */
    public void actAsReplicaUnlessSuspended() {
        if (!isActive()) {
            actAsReplica(target);
        }
    }

    /** Sets {@code session_replication_role}, which our role may do unless {@link #isNeeded}. */
    public static void actAsReplica(PgConnection target) {
        target.configure(AS_REPLICA);
    }

    /**
     * Begins the suspension if our role needs it, and suspends any new objects. Call at the start of a replication
     * session. Once begun, the suspension continues even if our role is later allowed the setting.
     */
    public void beginIfNeeded() {
        if (!isActive() && !isNeeded(target)) {
            return;
        }
        target.inTransaction(() -> {
            OwnSchema.lock(target);
            target.execute(PREAMBLE);
            if (!OwnSchema.SUSPENDED_FORMAT.exists(target)) {
                OwnSchema.SUSPENDED_FORMAT.createIfMissing(target);
                target.execute(Resources.read(SuspendedConstraints.class, "held.sql"));
            }
            target.update(
                    "INSERT INTO pgtandem.held_for SELECT id FROM pgtandem.subscription WHERE id = ? AND phase IN ('CREATING', 'RUNNING') FOR SHARE ON CONFLICT DO NOTHING",
                    id);
        });
        suspendUserAdded();
    }

    /** Suspends the objects that a user has added, in a transaction of its own. */
    public void suspendUserAdded() {
        if (!isActive()) {
            return;
        }
        target.execute(SuspendedForeignKeyColumns.REFRESH);
        if (target.queryBoolean("SELECT true FROM pgtandem.held_live LIMIT 1")) {
            target.inTransaction(() -> {
                target.execute(PREAMBLE);
                suspend(false);
            });
        }
    }

    /**
     * Fails if an object that would act on replicated rows is not suspended. In a transaction that has written rows,
     * call this before suspending anything: the object may have acted on those rows, and the check at commit would no
     * longer find it.
     */
    public void requireAllSuspended() {
        if (isActive()) {
            target.execute("SELECT pgtandem.held_require_none_live()");
        }
    }

    /**
     * Suspends the objects that the open transaction has created, or that are on tables which it has made replicated.
     */
    public void suspend() {
        if (isActive()) {
            suspend(false);
            target.execute(SuspendedForeignKeyColumns.REFRESH);
        }
    }

    /**
     * Runs work that adds foreign keys as NOT VALID in the open transaction, and suspends them, marked to be validated
     * when they are restored.
     */
    public void suspendAsValid(Runnable work) {
        suspend(false);
        work.run();
        suspend(true);
    }

    /**
     * Runs DDL in the open transaction, with the suspended objects that it may concern temporarily restored. If the DDL
     * fails, the caller must roll back everything that this call did.
     *
     * @param words contains the statement's keywords, and the names of the objects that it touches
     */
    public void withRestored(String words, Runnable ddl) {
        restoreForDdl(words);
        ddl.run();
        suspend(false);
        target.execute(DEFER);
    }

    /** Restores the objects that DDL may concern. Call this inside {@link #withRestored}, after they were suspended there. */
    public void restoreForDdl(String words) {
        executeUncaptured("SELECT pgtandem.held_lend(" + Sql.literal(words) + ")");
    }

    /** Keeps foreign keys, triggers and rules from acting on the open transaction's next writes, on any connection. */
    public void keepFromActing() {
        if (isActive()) {
            suspend(false);
        } else {
            target.execute(unlessReplica("SET LOCAL session_replication_role = replica"));
        }
    }

    /** Returns the number of suspended objects in the database, or 0 if this subscription does not use suspension. */
    public long count() {
        return isActive()
                ? target.queryLong(
                        "SELECT (SELECT count(*) FROM pgtandem.held_switches) + count(definition) FROM pgtandem.held_keys")
                : 0;
    }

    /**
     * Forgets a suspended trigger or rule whose firing mode is being set. If the new mode is plain ENABLE, it is
     * suspended again later.
     */
    void forgetTriggerOrRule(long object) {
        if (isActive()) {
            target.update("DELETE FROM pgtandem.held WHERE kind <> 'key' AND object = ?::oid", object);
        }
    }

    /**
     * Ends the suspension for this subscription. Call once nothing more can be applied. {@link #restore} and
     * {@link #validate} then restore the objects.
     */
    public void end() {
        if (exists(target)) {
            target.update("DELETE FROM pgtandem.held_for WHERE subscription = ?", id);
        }
    }

    /**
     * Restores the objects that no longer concern any replicated table, without scanning any table. Returns a problem
     * for each that could not be restored.
     *
     * @param onBusy called whenever a lock could not be acquired
     */
    public List<Problem> restore(Runnable onBusy) {
        if (!exists(target)) {
            return List.of();
        }
        target.inTransaction(() -> {
            OwnSchema.lock(target);
            target.execute(SuspendedForeignKeyColumns.REFRESH + "; SELECT pgtandem.held_release()");
        });
        return runStoredSteps(true, onBusy);
    }

    /**
     * Validates the restored foreign keys, which can be done while the application writes. Returns a problem for each
     * that fails and so stays NOT VALID.
     */
    public List<Problem> validate() {
        if (!exists(target)) {
            return List.of();
        }
        if (target.queryBoolean("SELECT true FROM pgtandem.held_steps LIMIT 1")) {
            LOG.info("validating the foreign keys that were suspended");
        }
        List<Problem> problems = runStoredSteps(false, () -> {});
        target.inTransaction(() -> {
            OwnSchema.lock(target);
            if (exists(target) && target.queryBoolean("SELECT " + UNUSED)) {
                executeUncaptured(DROP_CODE + OwnSchema.SUSPENDED_FORMAT.dropScript());
            }
        });
        return problems;
    }

    /** Calls {@link #restore} and then {@link #validate}. */
    public List<Problem> release() {
        List<Problem> problems = new ArrayList<>(restore(() -> {}));
        problems.addAll(validate());
        return problems;
    }

    /**
     * Returns a psql script that ends the suspension, and restores and validates the objects. It is for a target that
     * we cannot reach.
     */
    public static String releaseScript(String name) {
        return "DO "
                + Sql.dollarQuote("""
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
                END""".replace("@FOLLOW@", SuspendedForeignKeyColumns.REFRESH)
                        .replace("@UNUSED@", UNUSED)
                        .replace("@DROP@", DROP_CODE + OwnSchema.SUSPENDED_FORMAT.dropScript())
                        .replace("@NAME@", Sql.literal(name)))
                + ";\n";
    }

    private List<Problem> runStoredSteps(boolean urgent, Runnable onBusy) {
        List<Problem> problems = new ArrayList<>();
        while (target.queryBoolean("SELECT true FROM pgtandem.held_steps WHERE urgent = ? LIMIT 1", urgent)) {
            try {
                target.inTransaction(() -> {
                    target.execute(PREAMBLE);
                    List<Problem> failed = target.query(
                            "SELECT * FROM pgtandem.held_run(?, ?)",
                            this::failure,
                            urgent,
                            urgent ? URGENT_STEPS_PER_TRANSACTION : 1);
                    // The commit deletes the failed statements, and the process may die before the command returns
                    // them, so they are logged first.
                    failed.forEach(problem -> LOG.warn("{}", problem));
                    problems.addAll(failed);
                });
            } catch (DatabaseException failure) {
                if (!failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE, "40P01")) {
                    throw failure;
                }
                LOG.info("waiting for a lock, to restore a foreign key, trigger or rule");
                onBusy.run();
                Waits.sleep(urgent ? 10 : 1000);
            }
        }
        return problems;
    }

    private Problem failure(Row row) {
        return Problem.of(
                "could not finish " + row.text(1) + ", which was suspended",
                "The " + target.side() + " reported: " + row.text(2) + ".",
                "Remove the cause, and run: " + row.text(3));
    }

    private void suspend(boolean checked) {
        try {
            executeUncaptured("SELECT pgtandem.held_take(" + checked + ")");
        } catch (DatabaseException failure) {
            if (!failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
                throw failure;
            }
            throw PgtandemException.blocked(Problem.of(
                    "could not suspend a foreign key, trigger or rule on the target",
                    failure.explanation() + ". It would act on replicated rows.",
                    "Our role must be able to act for that table's owner; `pgtandem check` says how."));
        }
    }

    /**
     * Runs a script with DDL capture off, and then restores the previous state. Later DDL in the transaction may be the
     * application's, which must be captured as before.
     */
    private void executeUncaptured(String script) {
        String stack = target.queryString("SELECT coalesce(current_setting('pgtandem.ddl_stack', true), '')");
        target.execute("SET LOCAL pgtandem.ddl_stack = 'q';" + script + "; SET LOCAL pgtandem.ddl_stack = "
                + Sql.literal(stack));
    }
}
