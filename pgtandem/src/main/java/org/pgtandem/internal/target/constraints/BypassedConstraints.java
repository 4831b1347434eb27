package org.pgtandem.internal.target.constraints;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.AcceptedSettings;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.EffectiveSettings;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Lists and restores the {@linkplain ReplicatedConstraints replicated} constraints, triggers and rules that are
 * bypassed, and reports their original definitions. A constraint is restored as NOT VALID and validated afterwards. It
 * stays listed in between, so each step can be repeated after a crash.
 */
public final class BypassedConstraints {
    /**
     * The lock timeout is short because readers and writers queue behind our request, but long enough for autovacuum to
     * be cancelled.
     */
    static final String SHORT_LOCK_TIMEOUT = "SET LOCAL lock_timeout = '1500ms'";

    private static final Logger LOG = LoggerFactory.getLogger(BypassedConstraints.class);

    private static final String DROP = """
            DROP VIEW pgtandem.set_aside;
            DROP FUNCTION pgtandem.put_back, pgtandem.constraint_validation, pgtandem.constraint_replacement, pgtandem.constraint_text,
                pgtandem.constraint_family, pgtandem.not_null_script, pgtandem.enabling, pgtandem.has_exemption;""" + ReplicatedConstraints.FORMAT.dropScript();

    private static final String SHORT_STATEMENT_TIMEOUT = "SET LOCAL statement_timeout = '900ms'";
    private static final String FROM_BYPASSED = " FROM pgtandem.set_aside WHERE subscription = ? AND ";
    private static final String ON_TABLES = "relation IN (SELECT to_regclass(unnest(?::text[])))";

    /** @param what such as "constraint fresh on public.booking" */
    public record Entry(String what, String reason) {
        @Override
        public String toString() {
            return what + " (" + reason + ")";
        }
    }

    private record Constraint(long oid, String what, boolean onDomain, String reason) {}

    /** A SQL condition, with its parameters, that selects all or some of the subscription's bypassed objects. */
    private record Scope(String condition, List<Object> parameters) {}

    private final PgConnection target;
    private final String id;
    private final Supplier<Map<String, String>> settings = new Lazy<>(this::readSettings);

    public BypassedConstraints(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /**
     * Returns SQL for what {@code pg_get_constraintdef} would give for a row of {@code pg_constraint} if nothing were
     * bypassed.
     */
    public static String constraintDefinition(PgConnection connection, String alias) {
        String plain = "pg_get_constraintdef(" + alias + ".oid)";
        return ReplicatedConstraints.exists(connection)
                ? "CASE WHEN @.oid IN (SELECT object FROM pgtandem.set_aside WHERE kind = 'constraint') THEN pgtandem.constraint_text(@.oid, NULL) || CASE WHEN @.oid IN (SELECT object FROM pgtandem.set_aside WHERE valid) THEN '' ELSE ' NOT VALID' END ELSE "
                                .replace("@", alias)
                        + plain + " END"
                : plain;
    }

    /**
     * Returns SQL for the firing mode that a trigger or rule would have if nothing were bypassed.
     *
     * @param oid SQL for its OID
     * @param mode SQL for its current firing mode
     */
    public static String firingMode(PgConnection connection, String kind, String oid, String mode) {
        return ReplicatedConstraints.exists(connection)
                ? "coalesce(((SELECT jsonb_object_agg(object, enabled) FROM pgtandem.set_aside WHERE kind = "
                        + Sql.literal(kind) + ") ->> " + oid + "::text)::\"char\", " + mode + ")"
                : mode;
    }

    /** Returns SQL for whether the domain in a row of {@code pg_type} would be NOT NULL if nothing were bypassed. */
    public static String domainNotNull(PgConnection connection, String alias) {
        return ReplicatedConstraints.exists(connection)
                ? "(typnotnull OR " + alias + ".oid IN (SELECT object FROM pgtandem.set_aside WHERE kind = 'not null'))"
                : "typnotnull";
    }

    /** Whether anything in the database is bypassed, for any subscription or sink. */
    public static boolean isAnyIn(PgConnection connection) {
        return ReplicatedConstraints.exists(connection)
                && connection.queryBoolean("SELECT true FROM pgtandem.set_aside LIMIT 1");
    }

    /** Returns the bypassed objects with the reason for each. Locks none of the user's tables. */
    public List<Entry> all() {
        return ReplicatedConstraints.exists(target)
                ? target.query(
                        "SELECT DISTINCT what, reason" + FROM_BYPASSED + "true ORDER BY 1",
                        row -> new Entry(row.text(1), row.text(2)),
                        id)
                : List.of();
    }

    /**
     * Restores and validates each bypassed constraint, and bypasses it again if the validation fails. Call after a
     * copy.
     */
    public void restoreWhereRowsAllow() {
        restoreWhereRowsAllow(wholeScope());
    }

    /** Does the same as {@link #restoreWhereRowsAllow()} for the tables with these SQL names. */
    public void restoreWhereRowsAllow(Collection<String> tables) {
        restoreWhereRowsAllow(scopeOf(tables));
    }

    /** Does the same as {@link #restoreWhereRowsAllow()} for the constraints of these names, which the source has validated. */
    public void restoreValidated(Collection<String> names) {
        if (!names.isEmpty()) {
            restoreWhereRowsAllow(new Scope("name = ANY (?::name[])", List.of(id, names)));
        }
    }

    /**
     * Restores the bypassed NOT NULL constraints of tables. Call before replaying DDL, which would not recognise a NOT
     * NULL constraint in the CHECK constraint that replaces it.
     */
    public void restoreNotNulls() {
        if (ReplicatedConstraints.exists(target)) {
            restoreConstraints(
                    new Scope(
                            "starts_with(CASE WHEN exempts THEN pgtandem.constraint_text(object, NULL) END, 'NOT NULL')",
                            List.of(id)),
                    Runnable::run);
        }
    }

    /**
     * Restores everything without scanning any table. Call once nothing more can be applied, and call {@link #validate}
     * afterwards.
     *
     * @param onBusy called whenever a lock could not be acquired
     */
    public void restore(Runnable onBusy) {
        restore(wholeScope(), onBusy);
        if (ReplicatedConstraints.exists(target)) {
            new DomainNotNulls(target, id)
                    .restoreScripts()
                    .forEach(script -> retryUntilLocked(() -> OwnSchema.withoutEventTriggers(target, script), onBusy));
        }
    }

    /** Restores, validates and unlists the objects of tables that are no longer replicated. */
    public void release(Collection<String> tables) {
        restore(scopeOf(tables), () -> {});
        validate(scopeOf(tables), false);
        if (ReplicatedConstraints.exists(target)) {
            target.update("DELETE FROM pgtandem.carried WHERE subscription = ? AND " + ON_TABLES, id, tables);
        }
    }

    /**
     * Validates the restored constraints that are valid on the source, and deletes the subscription's list. Returns a
     * problem for each constraint that stays NOT VALID.
     *
     * @param applicationIsWriting whether the application is writing. Validating a domain blocks writes, so it is then limited
     *     to a second
     */
    public List<Problem> validate(boolean applicationIsWriting) {
        List<Problem> problems = validate(wholeScope(), applicationIsWriting);
        if (ReplicatedConstraints.exists(target)) {
            new DomainNotNulls(target, id)
                    .validationScripts()
                    .forEach(each -> validateNotNull(each.getValue(), applicationIsWriting)
                            .ifPresent(invalid -> problems.add(report(each.getKey(), invalid))));
            target.inTransaction(() -> {
                OwnSchema.lock(target);
                target.update("DELETE FROM pgtandem.carried WHERE subscription = ?", id);
                if (!target.queryBoolean("SELECT true FROM pgtandem.carried LIMIT 1")) {
                    OwnSchema.withoutEventTriggers(target, DROP);
                }
            });
        }
        return problems;
    }

    /**
     * Returns a psql script that restores the objects, and warns of each constraint that remains to be validated. It is
     * for a target that we cannot reach.
     */
    public static String releaseScript(String name) {
        return "DO " + Sql.dollarQuote("""
                DECLARE validation text;
                BEGIN
                    IF to_regclass('pgtandem.carried') IS NULL OR to_regclass('pgtandem.subscription') IS NULL THEN RETURN; END IF;
                    FOR validation IN SELECT pgtandem.put_back(id) FROM pgtandem.subscription WHERE name = @NAME@ LOOP
                        RAISE WARNING 'a constraint that was bypassed is NOT VALID' USING HINT = validation;
                    END LOOP;
                    IF NOT EXISTS (SELECT FROM pgtandem.carried) THEN @DROP@ END IF;
                END""".replace("@DROP@", DROP).replace("@NAME@", Sql.literal(name))) + ";\n";
    }

    /**
     * Returns the settings under which to validate: the source's while we replicate, and afterwards those that the
     * application gets on the target.
     */
    private Map<String, String> readSettings() {
        AcceptedSettings ofSource = target.sourceSettings();
        Map<String, String> values = new HashMap<>(
                ofSource.sourceValues().isEmpty()
                        ? EffectiveSettings.read(target).values()
                        : ofSource.acceptedBy(target));
        values.computeIfPresent("datestyle", (name, style) -> AcceptedSettings.withIsoOutput(style));
        return values;
    }

    private Scope wholeScope() {
        return new Scope("true", List.of(id));
    }

    private Scope scopeOf(Collection<String> tables) {
        return new Scope(ON_TABLES, List.of(id, tables));
    }

    private void restoreWhereRowsAllow(Scope scope) {
        if (!ReplicatedConstraints.exists(target)) {
            return;
        }
        Consumer<Runnable> withShortLockTimeout = work -> target.atomically(() -> {
            target.execute(SHORT_LOCK_TIMEOUT);
            work.run();
            target.execute("SET LOCAL lock_timeout = 0");
        });
        restoreConstraints(scope, withShortLockTimeout);
        for (Constraint constraint : constraints(scope, "NOT exempts")) {
            if (validate(constraint, "").isPresent()) {
                withShortLockTimeout.accept(
                        () -> new ConstraintTree(target, id, constraint.oid()).bypass(constraint.reason()));
            }
        }
    }

    private void restore(Scope scope, Runnable onBusy) {
        if (!ReplicatedConstraints.exists(target)) {
            return;
        }
        target.query(
                        "SELECT pgtandem.enabling(kind, relation, name, enabled)" + FROM_BYPASSED
                                + "enabled IS NOT NULL AND " + scope.condition(),
                        row -> row.text(1),
                        scope.parameters().toArray())
                .forEach(script -> retryUntilLocked(() -> OwnSchema.withoutEventTriggers(target, script), onBusy));
        restoreConstraints(scope, work -> retryUntilLocked(work, onBusy));
    }

    private void restoreConstraints(Scope scope, Consumer<Runnable> transaction) {
        for (Constraint constraint : constraints(scope, "exempts")) {
            // Restoring a constraint recreates it on all partitions, so many of the listed OIDs may be gone by now.
            if (target.queryBoolean("SELECT true FROM pg_constraint WHERE oid = ?::oid", constraint.oid())) {
                transaction.accept(new ConstraintTree(target, id, constraint.oid())::restore);
            }
        }
    }

    private List<Problem> validate(Scope scope, boolean applicationIsWriting) {
        List<Problem> problems = new ArrayList<>();
        for (Constraint constraint :
                ReplicatedConstraints.exists(target) ? constraints(scope, "NOT exempts") : List.<Constraint>of()) {
            validate(constraint, applicationIsWriting && constraint.onDomain() ? SHORT_STATEMENT_TIMEOUT : "")
                    .ifPresent(invalid -> problems.add(report(constraint.what(), invalid)));
        }
        return problems;
    }

    /**
     * Logs and returns the problem for a failed validation. It is logged because the process may die before the command
     * returns its result.
     */
    private static Problem report(String what, ConstraintTree.Invalid invalid) {
        Problem problem = Problem.of(
                what + " was bypassed, and is restored as NOT VALID",
                invalid.cause() + ". It is enforced for new and changed rows.",
                "Once the rows allow it, run: " + invalid.statement() + ";");
        LOG.warn("{}", problem);
        return problem;
    }

    private Optional<ConstraintTree.Invalid> validateNotNull(String script, boolean applicationIsWriting) {
        return ConstraintTree.Invalid.of(
                script,
                () -> target.inTransaction(() -> {
                    target.execute(applicationIsWriting ? SHORT_STATEMENT_TIMEOUT : "");
                    OwnSchema.withoutEventTriggers(target, script);
                }));
    }

    private Optional<ConstraintTree.Invalid> validate(Constraint constraint, String preamble) {
        List<ConstraintTree.Invalid> invalid = new ArrayList<>();
        target.atomically(() -> {
            target.execute(preamble);
            new ConstraintTree(target, id, constraint.oid())
                    .validate(settings.get())
                    .ifPresent(invalid::add);
        });
        return invalid.stream().findFirst();
    }

    /**
     * Returns the matching constraints, child tables first. A parent's constraint can be valid only if those of all its
     * children are.
     */
    private List<Constraint> constraints(Scope scope, String condition) {
        return target.query(
                "SELECT object, what, domain::oid <> 0, reason" + FROM_BYPASSED + "kind = 'constraint' AND " + condition
                        + " AND "
                        + scope.condition()
                        + " ORDER BY relation::oid IN (SELECT inhparent FROM pg_inherits), relation DESC, name",
                row -> new Constraint(row.number(1), row.text(2), row.flag(3), row.text(4)),
                scope.parameters().toArray());
    }

    private void retryUntilLocked(Runnable work, Runnable onBusy) {
        while (true) {
            try {
                target.inTransaction(() -> {
                    target.execute(SHORT_LOCK_TIMEOUT);
                    work.run();
                });
                return;
            } catch (DatabaseException failure) {
                if (!failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE, "40P01")) {
                    throw failure;
                }
                LOG.info("waiting for a lock, to restore a constraint, trigger or rule");
                onBusy.run();
                Waits.sleep(100);
            }
        }
    }
}
