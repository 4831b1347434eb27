package org.pgtandem.internal.target.constraints;

import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.UserCode;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds the {@linkplain ReplicatedConstraints replicated} constraint that made a write fail, and bypasses it. That is
 * safe because the source has already accepted the row. Call inside a transaction, after the failed write was rolled
 * back.
 *
 * <p>A constraint violation names its constraint, but an error raised by the constraint's expression does not. The
 * write is then retried with more and more suspects bypassed, until it succeeds or fails differently.
 */
public final class ViolatedChecks {
    private static final Logger LOG = LoggerFactory.getLogger(ViolatedChecks.class);

    private static final String REFUSED_REASON = "it refused a row that the source has";

    /**
     * Selects the listed constraints that apply to our role, on the given tables and on domains. A constraint counts as
     * stable if it is valid and calls only built-in immutable functions. It then cannot raise an error on the target
     * that it did not raise on the source.
     */
    private static final String ENFORCED = """
            WITH near AS (@REACHED@ SELECT object FROM reached WHERE catalog = 'pg_constraint'::regclass)
            SELECT DISTINCT k.oid, nspname, conname, contypid <> 0, k.oid IN (TABLE near),
                convalidated AND conbin::text !~ 'COERCE(VIAIO|TODOMAIN)|SQLVALUEFUNCTION' AND NOT EXISTS (
                    SELECT FROM regexp_matches(conbin::text, 'funcid (\\d+)', 'g') call JOIN pg_proc p ON p.oid = call[1]::oid
                    WHERE provolatile <> 'i' OR p.oid >= 16384),
                format('constraint %I on %s', conname, CASE contypid WHEN 0 THEN relation::text ELSE 'domain ' || domain END)
            FROM pgtandem.carried JOIN pg_constraint k ON (conrelid, contypid) = (relation, domain)
                -- A new OID means that a person has replaced it, or that the target was restored. A sink cannot ask the source which.
                AND (k.oid = object OR conname = name AND starts_with(subscription, 'sink '))
            JOIN pg_namespace n ON n.oid = connamespace
            WHERE subscription = ? AND kind = 'constraint' AND (contype = 'c' OR contype = 'n' AND NOT convalidated)
                AND CASE WHEN contypid = 0 AND k.oid NOT IN (TABLE near) THEN false
                    WHEN pgtandem.has_exemption(conbin::text) THEN strpos(pg_get_constraintdef(k.oid),
                        replace(left(ARRAY[session_user::text]::text, -1), '''', '''''') || ',"set aside') = 0
                    ELSE true END
            ORDER BY 4, 3, 1
            """.replace(
                    "@REACHED@", UserCode.reachedFrom("SELECT 'pg_class'::regclass, to_regclass(unnest(?::text[]))"));

    /**
     * Selects the CHECK constraints of the named tables that share a name with a bypassed one. A table can inherit from
     * a parent, or be attached to it, only if their constraints of the same name have the same expression.
     */
    private static final String SAME_NAMED = """
            WITH named AS (
                SELECT k.oid, conname, pgtandem.has_exemption(conbin::text) AS exempts FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
                WHERE contype = 'c' AND relname = ANY (?::name[]))
            SELECT oid FROM named WHERE conname IN (SELECT conname FROM named WHERE exempts)
            """;

    private record Suspect(
            long oid, String qualifiedName, boolean onDomain, boolean usedByTables, boolean stable, String what) {
        static Suspect read(Row row) {
            return new Suspect(
                    row.number(1),
                    Sql.identifier(row.text(2)) + "." + Sql.identifier(row.text(3)),
                    row.flag(4),
                    row.flag(5),
                    row.flag(6),
                    row.text(7));
        }
    }

    private final PgConnection target;
    private final String id;

    public ViolatedChecks(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /**
     * Runs a write of the source's values, and bypasses the replicated constraints that reject it. Returns whether any
     * did.
     *
     * @param table the table's SQL name
     */
    public boolean writeBypassingChecks(String table, Runnable write) {
        for (boolean refused = false; ; refused = true) {
            try {
                target.inSavepoint(write);
                return refused;
            } catch (DatabaseException failure) {
                if (!bypassCauseOf(failure, List.of(table), false, write)) {
                    throw failure;
                }
            }
        }
    }

    /**
     * Bypasses the replicated constraint that caused a failure. Returns false, with nothing changed, if there is none.
     *
     * @param anyDomain whether the write can involve domains that the tables don't use yet
     * @param write repeats the failed write; it is always rolled back
     */
    public boolean bypassCauseOf(
            DatabaseException failure, Collection<String> tables, boolean anyDomain, Runnable write) {
        if (bypassDomainNotNull(failure)) {
            return true;
        }
        List<Suspect> suspects = suspects(failure, tables, anyDomain);
        Optional<Suspect> cause = suspects.size() == 1 && failure.constraint().isPresent()
                ? Optional.of(suspects.get(0))
                : findCause(suspects, failure, candidates -> {
                    candidates.forEach(suspect -> new ConstraintTree(target, id, suspect.oid()).bypass(""));
                    write.run();
                });
        cause.ifPresent(suspect -> bypass(suspect, failure));
        return cause.isPresent();
    }

    /**
     * Bypasses the suspects for a failed copy, which is too costly to retry for each of them. Returns whether there
     * were any.
     *
     * <p>All of the tables' suspects are bypassed at once, and {@link BypassedConstraints#restoreWhereRowsAllow} later
     * restores those that the rows satisfy. Domain constraints are bypassed last and one at a time, because the server
     * cannot validate them again if an array or a composite type uses the domain.
     */
    public boolean bypassSuspectsOf(DatabaseException failure, Collection<String> tables) {
        if (bypassDomainNotNull(failure)) {
            return true;
        }
        List<Suspect> suspects = suspects(failure, tables, false);
        List<Suspect> chosen = suspects.stream()
                .filter(suspect -> !suspect.onDomain() || suspect.equals(suspects.get(0)))
                .toList();
        chosen.forEach(suspect -> bypass(suspect, failure));
        return !chosen.isEmpty();
    }

    /** Whether the error can mean that a parent's constraint differs from its child's. */
    public static boolean isInheritanceMismatch(DatabaseException failure) {
        return failure.hasState("42804", "42710", "42P17");
    }

    /**
     * Bypasses the constraints that have the same name as a bypassed one, among the tables with these unqualified
     * names. Returns whether there were any.
     */
    public boolean bypassSameNamed(Collection<String> names) {
        List<Long> sameNamed = ReplicatedConstraints.exists(target) ? target.queryLongs(SAME_NAMED, names) : List.of();
        sameNamed.forEach(oid -> new ConstraintTree(target, id, oid)
                .bypass("it has to read like a parent's or a partition's, which refused rows of the source"));
        return !sameNamed.isEmpty();
    }

    /**
     * Returns the first suspect such that, without it and those before it, the write no longer fails in the same way.
     *
     * @param writeWithout repeats the write without the given suspects; it is always rolled back
     */
    public <T> Optional<T> findCause(List<T> suspects, DatabaseException failure, Consumer<List<T>> writeWithout) {
        for (int count = 1; count <= suspects.size(); count++) {
            List<T> candidates = suspects.subList(0, count);
            try {
                target.runAndRollBack(() -> {
                    target.execute("SET LOCAL lock_timeout = 0");
                    writeWithout.accept(candidates);
                });
            } catch (DatabaseException next) {
                if (next.isTransientOrDiskFull()) {
                    throw next;
                }
                if (next.isSameErrorAs(failure)) {
                    continue;
                }
            }
            return Optional.of(suspects.get(count - 1));
        }
        return Optional.empty();
    }

    private boolean bypassDomainNotNull(DatabaseException failure) {
        Optional<String> domain = failure.dataType().isPresent() && ReplicatedConstraints.exists(target)
                ? new DomainNotNulls(target, id).bypassCauseOf(failure, REFUSED_REASON)
                : Optional.empty();
        domain.ifPresent(
                name -> LOG.info("bypassing NOT NULL on domain {} on the target, because {}", name, REFUSED_REASON));
        return domain.isPresent();
    }

    private List<Suspect> suspects(DatabaseException failure, Collection<String> tables, boolean anyDomain) {
        if (failure.isTransientOrDiskFull() || !ReplicatedConstraints.exists(target)) {
            return List.of();
        }
        return target.query(ENFORCED, Suspect::read, tables, id).stream()
                .filter(suspect -> failure.constraint()
                        .map(suspect.qualifiedName()::equals)
                        .orElse(!suspect.stable() && (suspect.usedByTables() || anyDomain)))
                .toList();
    }

    private void bypass(Suspect suspect, DatabaseException failure) {
        String reason = failure.constraint().isPresent() || failure.hasState("23502")
                ? REFUSED_REASON
                : "checking a row that the source has raised error " + failure.state();
        new ConstraintTree(target, id, suspect.oid()).bypass(reason);
        LOG.info("bypassing {} on the target, because {}", suspect.what(), reason);
    }
}
