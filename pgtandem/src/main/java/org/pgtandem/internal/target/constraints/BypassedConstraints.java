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
 * The {@linkplain ReplicatedConstraints carried} constraints, triggers and rules that are set aside: what they are, how they read on the
 * source, and putting them back. A constraint comes back NOT VALID and is validated afterwards. It stays listed in between,
 * so each step can be repeated after a crash.
 */
public final class BypassedConstraints {
    /** Readers and writers queue behind our wait for a lock. This is long enough to make autovacuum yield. */
    static final String SHORT_WAIT = "SET LOCAL lock_timeout = '1500ms'";

    private static final Logger LOG = LoggerFactory.getLogger(BypassedConstraints.class);

    private static final String DROP = """
            DROP VIEW pgtandem.set_aside;
            DROP FUNCTION pgtandem.put_back, pgtandem.constraint_validation, pgtandem.constraint_replacement, pgtandem.constraint_text,
                pgtandem.constraint_family, pgtandem.not_null_script, pgtandem.enabling, pgtandem.has_exemption;""" + ReplicatedConstraints.FORMAT.dropScript();

    private static final String A_SECOND = "SET LOCAL statement_timeout = '900ms'";
    private static final String LISTED = " FROM pgtandem.set_aside WHERE subscription = ? AND ";
    private static final String ON_TABLES = "relation IN (SELECT to_regclass(unnest(?::text[])))";

    /** @param what such as "constraint fresh on public.booking" */
    public record Entry(String what, String reason) {
        @Override
        public String toString() {
            return what + " (" + reason + ")";
        }
    }

    private record Constraint(long oid, String what, boolean onDomain, String reason) {}

    /** Some of what is set aside: all, or that of some tables. */
    private record Part(String condition, List<Object> parameters) {}

    private final PgConnection target;
    private final String id;
    private final Supplier<Map<String, String>> settings = new Lazy<>(this::readSettings);

    public BypassedConstraints(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** SQL for what {@code pg_get_constraintdef} would give if nothing were set aside, for a row of {@code pg_constraint}. */
    public static String constraintDefinition(PgConnection connection, String alias) {
        String plain = "pg_get_constraintdef(" + alias + ".oid)";
        return ReplicatedConstraints.exists(connection)
                ? "CASE WHEN @.oid IN (SELECT object FROM pgtandem.set_aside WHERE kind = 'constraint') THEN pgtandem.constraint_text(@.oid, NULL) || CASE WHEN @.oid IN (SELECT object FROM pgtandem.set_aside WHERE valid) THEN '' ELSE ' NOT VALID' END ELSE "
                                .replace("@", alias)
                        + plain + " END"
                : plain;
    }

    /**
     * SQL for the mode that a trigger or rule would have if nothing were set aside.
     *
     * @param oid SQL for its OID
     * @param mode SQL for the mode that it has
     */
    public static String mode(PgConnection connection, String kind, String oid, String mode) {
        return ReplicatedConstraints.exists(connection)
                ? "coalesce(((SELECT jsonb_object_agg(object, enabled) FROM pgtandem.set_aside WHERE kind = "
                        + Sql.literal(kind) + ") ->> " + oid + "::text)::\"char\", " + mode + ")"
                : mode;
    }

    /** SQL for whether the domain in a row of {@code pg_type} would be NOT NULL if nothing were set aside. */
    public static String domainNotNull(PgConnection connection, String alias) {
        return ReplicatedConstraints.exists(connection)
                ? "(typnotnull OR " + alias + ".oid IN (SELECT object FROM pgtandem.set_aside WHERE kind = 'not null'))"
                : "typnotnull";
    }

    /** Whether the database has anything set aside, for any subscription or sink. */
    public static boolean isAnyIn(PgConnection connection) {
        return ReplicatedConstraints.exists(connection)
                && connection.queryBoolean("SELECT true FROM pgtandem.set_aside LIMIT 1");
    }

    /** What is set aside, and why. It takes no lock on any table. */
    public List<Entry> all() {
        return ReplicatedConstraints.exists(target)
                ? target.query(
                        "SELECT DISTINCT what, reason" + LISTED + "true ORDER BY 1",
                        row -> new Entry(row.text(1), row.text(2)),
                        id)
                : List.of();
    }

    /** After a copy: puts back each constraint that can be as it is on the source. */
    public void putBackWhereRowsAllow() {
        putBackWhereRowsAllow(whole());
    }

    /** The same for some tables, as SQL names them. */
    public void putBackWhereRowsAllow(Collection<String> tables) {
        putBackWhereRowsAllow(on(tables));
    }

    /** Call before replaying DDL, which would not find a NOT NULL constraint in the CHECK constraint that stands for it. */
    public void putBackNotNulls() {
        if (ReplicatedConstraints.exists(target)) {
            putBackConstraints(
                    new Part(
                            "starts_with(CASE WHEN exempts THEN pgtandem.constraint_text(object, NULL) END, 'NOT NULL')",
                            List.of(id)),
                    Runnable::run);
        }
    }

    /**
     * Puts all back without reading a row. Call once nothing more can be applied, and {@link #validate} afterwards.
     *
     * @param onBusy called whenever a lock was not to be had
     */
    public void restore(Runnable onBusy) {
        restore(whole(), onBusy);
        if (ReplicatedConstraints.exists(target)) {
            new DomainNotNulls(target, id)
                    .restorations()
                    .forEach(script -> patiently(() -> OwnSchema.withoutEventTriggers(target, script), onBusy));
        }
    }

    /** Puts back and validates what these tables have, for when they are no longer replicated. */
    public void release(Collection<String> tables) {
        restore(on(tables), () -> {});
        validate(on(tables), false);
        if (ReplicatedConstraints.exists(target)) {
            target.update("DELETE FROM pgtandem.carried WHERE subscription = ? AND " + ON_TABLES, id, tables);
        }
    }

    /**
     * Validates the restored constraints that are valid on the source, and forgets all. Returns those that stay NOT VALID.
     *
     * @param besideWrites whether the application is writing. Validating a domain holds writes up, so it then gets a second
     */
    public List<Problem> validate(boolean besideWrites) {
        List<Problem> problems = validate(whole(), besideWrites);
        if (ReplicatedConstraints.exists(target)) {
            new DomainNotNulls(target, id)
                    .validations()
                    .forEach(each -> validateNotNull(each.getValue(), besideWrites)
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

    /** What restores and validates in psql, for a target that we cannot reach. */
    public static String releaseScript(String name) {
        return "DO " + Sql.block("""
                DECLARE validation text;
                BEGIN
                    IF to_regclass('pgtandem.carried') IS NULL OR to_regclass('pgtandem.subscription') IS NULL THEN RETURN; END IF;
                    FOR validation IN SELECT pgtandem.put_back(id) FROM pgtandem.subscription WHERE name = @NAME@ LOOP
                        RAISE WARNING 'a constraint that was set aside is NOT VALID' USING HINT = validation;
                    END LOOP;
                    IF NOT EXISTS (SELECT FROM pgtandem.carried) THEN @DROP@ END IF;
                END""".replace("@DROP@", DROP).replace("@NAME@", Sql.literal(name))) + ";\n";
    }

    /** The source's while we replicate, and afterwards those that the application gets here. */
    private Map<String, String> readSettings() {
        AcceptedSettings ofSource = target.codeSettings();
        Map<String, String> values = new HashMap<>(
                ofSource.wanted().isEmpty() ? EffectiveSettings.read(target).values() : ofSource.takenBy(target));
        values.computeIfPresent("datestyle", (name, style) -> AcceptedSettings.withIsoOutput(style));
        return values;
    }

    private Part whole() {
        return new Part("true", List.of(id));
    }

    private Part on(Collection<String> tables) {
        return new Part(ON_TABLES, List.of(id, tables));
    }

    private void putBackWhereRowsAllow(Part part) {
        if (!ReplicatedConstraints.exists(target)) {
            return;
        }
        Consumer<Runnable> briefly = work -> target.atomically(() -> {
            target.execute(SHORT_WAIT);
            work.run();
            target.execute("SET LOCAL lock_timeout = 0");
        });
        putBackConstraints(part, briefly);
        for (Constraint constraint : constraints(part, "NOT exempts")) {
            if (validate(constraint, "").isPresent()) {
                briefly.accept(() -> new ConstraintFamily(target, id, constraint.oid()).setAside(constraint.reason()));
            }
        }
    }

    private void restore(Part part, Runnable onBusy) {
        if (!ReplicatedConstraints.exists(target)) {
            return;
        }
        target.query(
                        "SELECT pgtandem.enabling(kind, relation, name, enabled)" + LISTED + "enabled IS NOT NULL AND "
                                + part.condition(),
                        row -> row.text(1),
                        part.parameters().toArray())
                .forEach(script -> patiently(() -> OwnSchema.withoutEventTriggers(target, script), onBusy));
        putBackConstraints(part, work -> patiently(work, onBusy));
    }

    private void putBackConstraints(Part part, Consumer<Runnable> transaction) {
        for (Constraint constraint : constraints(part, "exempts")) {
            // Most are gone, if the first was one of many partitions'.
            if (target.queryBoolean("SELECT true FROM pg_constraint WHERE oid = ?::oid", constraint.oid())) {
                transaction.accept(new ConstraintFamily(target, id, constraint.oid())::putBack);
            }
        }
    }

    private List<Problem> validate(Part part, boolean besideWrites) {
        List<Problem> problems = new ArrayList<>();
        for (Constraint constraint :
                ReplicatedConstraints.exists(target) ? constraints(part, "NOT exempts") : List.<Constraint>of()) {
            validate(constraint, besideWrites && constraint.onDomain() ? A_SECOND : "")
                    .ifPresent(invalid -> problems.add(report(constraint.what(), invalid)));
        }
        return problems;
    }

    /** It is logged too, since the command may not live to give its result. */
    private static Problem report(String what, ConstraintFamily.Invalid invalid) {
        Problem problem = Problem.of(
                what + " was set aside, and is back as NOT VALID",
                invalid.cause() + ". It binds new and changed rows.",
                "Once the rows allow it, run: " + invalid.statement() + ";");
        LOG.warn("{}", problem);
        return problem;
    }

    private Optional<ConstraintFamily.Invalid> validateNotNull(String script, boolean besideWrites) {
        return ConstraintFamily.Invalid.of(
                script,
                () -> target.inTransaction(() -> {
                    target.execute(besideWrites ? A_SECOND : "");
                    OwnSchema.withoutEventTriggers(target, script);
                }));
    }

    private Optional<ConstraintFamily.Invalid> validate(Constraint constraint, String preamble) {
        List<ConstraintFamily.Invalid> invalid = new ArrayList<>();
        target.atomically(() -> {
            target.execute(preamble);
            new ConstraintFamily(target, id, constraint.oid())
                    .validate(settings.get())
                    .ifPresent(invalid::add);
        });
        return invalid.stream().findFirst();
    }

    /** Heirs come before their parents, which can only be valid if all of them are. */
    private List<Constraint> constraints(Part part, String condition) {
        return target.query(
                "SELECT object, what, domain::oid <> 0, reason" + LISTED + "kind = 'constraint' AND " + condition
                        + " AND "
                        + part.condition()
                        + " ORDER BY relation::oid IN (SELECT inhparent FROM pg_inherits), relation DESC, name",
                row -> new Constraint(row.number(1), row.text(2), row.flag(3), row.text(4)),
                part.parameters().toArray());
    }

    private void patiently(Runnable work, Runnable onBusy) {
        while (true) {
            try {
                target.inTransaction(() -> {
                    target.execute(SHORT_WAIT);
                    work.run();
                });
                return;
            } catch (DatabaseException failure) {
                if (!failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE, "40P01")) {
                    throw failure;
                }
                LOG.info("waiting for a lock, to put back a constraint, trigger or rule");
                onBusy.run();
                Waits.sleep(100);
            }
        }
    }
}
