package org.pgtandem.internal.target.constraints;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.AcceptedSettings;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.SecurityDefiner;
import org.pgtandem.internal.pg.catalog.ExpressionSettings;
import org.pgtandem.internal.pg.catalog.UserCode;
import org.pgtandem.internal.pg.storage.OwnSchema;

/**
 * One replicated constraint, together with the constraints that are tied to it by inheritance. All methods need an open
 * transaction.
 *
 * <p>Bypassing recreates the constraint as {@code CHECK (SESSION_USER = our role OR its expression) NOT VALID}. So it
 * still applies to other roles, and the server still handles renames, drops and inheritance for it.
 */
final class ConstraintTree {
    private static final String MEMBERS =
            " FROM pgtandem.constraint_family(?::oid) family JOIN pg_constraint k ON k.oid = family.object";

    private static final String OWNER =
            "coalesce((SELECT relowner FROM pg_class WHERE oid = conrelid), (SELECT typowner FROM pg_type WHERE oid = contypid))";

    /**
     * Selects the statements that lock the members. SQL has no statement that locks a domain, so an advisory lock is
     * used for that.
     */
    private static final String LOCKS = "SELECT CASE contypid WHEN 0 THEN 'LOCK TABLE ' || conrelid::regclass"
            + " ELSE format('SELECT pg_advisory_xact_lock(%s, %s)', " + (OwnSchema.LOCK_CLASS + 1)
            + ", contypid::int4) END"
            + MEMBERS + " WHERE coninhcount = 0 ORDER BY depth, conrelid";

    /**
     * Selects the script that recreates the constraint, and the role to run it as, if not ours. Parsing a constant of a
     * user-defined type can run a domain's check, so such a script runs as the owner.
     */
    private static final String REPLACEMENT =
            "SELECT pgtandem.constraint_replacement(k.oid, CASE WHEN ? THEN session_user END),"
                    + " CASE WHEN conbin::text ~ ':consttype \\d{5}' THEN pg_get_userbyid(" + OWNER
                    + ") END FROM pg_constraint k WHERE oid = ?::oid";

    /**
     * Stores the tree's members before they are recreated. An inherited member is stored under its parent's name: a
     * partition's NOT NULL constraint can have its own name, but gets the parent's when it is recreated.
     */
    private static final String STORE_MEMBERS = """
            WITH members AS (SELECT k.*, first_value(conname) OVER (ORDER BY depth) AS top_name @MEMBERS@),
            earlier AS (DELETE FROM pgtandem.carried c USING members m WHERE subscription = ? AND kind = 'constraint' AND c.object = m.oid RETURNING c.*)
            INSERT INTO pgtandem.carried (subscription, kind, relation, domain, name, object, valid, reason)
            SELECT ?, 'constraint', conrelid, contypid, CASE WHEN conislocal THEN conname ELSE top_name END, m.oid,
                convalidated OR m.oid IN (SELECT object FROM earlier WHERE valid), coalesce(?, (SELECT min(reason) FROM earlier))
            FROM members m
            """.replace("@MEMBERS@", MEMBERS);

    /**
     * Selects the validating statement, the owner that runs it, and whether that is unsafe. It is unsafe if the owner
     * is as privileged as our role and the expression calls an ordinary role's function, which would then run with
     * those privileges.
     */
    private static final String VALIDATION =
            "SELECT pgtandem.constraint_validation(conrelid, contypid, conname), pg_get_userbyid(owner),"
                    + " NOT " + UserCode.isUntrusted("owner") + " AND EXISTS ("
                    + UserCode.reachedFrom(
                            "SELECT refclassid, refobjid FROM pg_depend WHERE classid = k.tableoid AND objid = k.oid AND deptype = 'n' AND refclassid <> 'pg_class'::regclass")
                    + " SELECT FROM code WHERE " + UserCode.isUntrusted("author") + ")"
                    + " FROM pg_constraint k, LATERAL (SELECT " + OWNER + ") owners (owner) WHERE k.oid = ?::oid";

    /** A validation that did not succeed. */
    record Invalid(String statement, String cause) {
        /**
         * Runs a validation, which must roll itself back if it fails, and returns its failure. A statement timeout
         * counts as a failure.
         */
        static Optional<Invalid> of(String statement, Runnable validation) {
            try {
                validation.run();
                return Optional.empty();
            } catch (DatabaseException failure) {
                if (failure.isTransientOrDiskFull() && !failure.hasState("57014")) {
                    throw failure;
                }
                return Optional.of(new Invalid(statement, failure.explanation()));
            }
        }
    }

    private record Validation(String statement, String owner, boolean unsafe) {}

    private final PgConnection target;
    private final String id;
    private final long member;

    /**
     * @param member the OID of any constraint in the tree. If it no longer exists, as after another member was
     *     recreated, the methods change nothing
     */
    ConstraintTree(PgConnection target, String id, long member) {
        this.target = target;
        this.id = id;
        this.member = member;
    }

    void bypass(String reason) {
        replace(Optional.of(reason));
    }

    /** Recreates the tree's constraints with their original expression, as NOT VALID. */
    void restore() {
        replace(Optional.empty());
    }

    /**
     * Validates this member and the constraints that inherit from it, evaluating the expression under the given
     * settings.
     */
    Optional<Invalid> validate(Map<String, String> settings) {
        return target.queryFirst(VALIDATION, row -> new Validation(row.text(1), row.text(2), row.flag(3)), member)
                .flatMap(validation -> validate(validation, settings));
    }

    private Optional<Invalid> validate(Validation validation, Map<String, String> settings) {
        if (validation.unsafe()) {
            return Optional.of(new Invalid(
                    validation.statement(),
                    "Validating it would run an ordinary role's function as " + validation.owner()));
        }
        Map<String, String> safe =
                ExpressionSettings.forRole(target, validation.owner(), settings).values();
        return Invalid.of(
                validation.statement(),
                () -> target.inSavepoint(() -> runAs(validation.owner(), validation.statement(), safe)));
    }

    private void replace(Optional<String> reason) {
        List<String> locks = target.queryStrings(LOCKS, member);
        // A table with pending deferred checks cannot be altered.
        target.execute(String.join(";", locks) + "; SET CONSTRAINTS ALL IMMEDIATE");
        target.queryFirst(
                        REPLACEMENT,
                        row -> Map.entry(row.text(1), Optional.ofNullable(row.textOrNull(2))),
                        reason.isPresent(),
                        member)
                .ifPresent(replacement -> {
                    target.update(STORE_MEMBERS, member, id, id, reason.orElse(null));
                    replacement
                            .getValue()
                            .ifPresentOrElse(
                                    owner -> runAs(owner, replacement.getKey(), AcceptedSettings.OUR_VALUES),
                                    () -> OwnSchema.withoutEventTriggers(target, replacement.getKey()));
                    new ReplicatedConstraints(target, id).refresh(true);
                });
        target.execute(SuspendedConstraints.unlessReplica(SuspendedConstraints.DEFER));
    }

    private void runAs(String owner, String script, Map<String, String> settings) {
        SecurityDefiner role = new SecurityDefiner(
                target, SecurityDefiner.effectiveRole(target, owner).orElseThrow());
        OwnSchema.withoutEventTriggers(target, () -> role.execute(script, settings));
    }
}
