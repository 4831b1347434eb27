package org.pgtandem.internal.target.ddl;

import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.constraints.ReplicatedConstraints;
import org.pgtandem.internal.target.constraints.ViolatedChecks;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Replays one statement in the open transaction, so that no CHECK constraint from the source makes it fail. That covers
 * both the constraints that the target already has and those that the statement creates. A new constraint is created
 * already {@linkplain BypassedConstraints bypassed}, by adding our role's exemption to its text.
 */
public final class CheckedDdl {
    private static final Logger LOG = LoggerFactory.getLogger(CheckedDdl.class);

    /**
     * The command tags that can create, rename or validate a constraint, or change the name or firing mode of a trigger
     * or rule.
     */
    private static final String CONSTRAINT_TAGS =
            "(CREATE|ALTER|DROP) (TABLE|DOMAIN|TYPE|SCHEMA|EXTENSION|TRIGGER|RULE)";

    private static final String EXEMPTION_LABEL = "set aside by pgtandem";

    private final PgConnection target;
    private final String id;
    private final boolean affectsConstraints;
    private final Collection<String> tables;
    private final ViolatedChecks checks;
    private SqlText script;
    private boolean sameNamedBypassed;

    /** @param tables the SQL names of the tables that the statement changes, as they are before it runs */
    public CheckedDdl(
            PgConnection target,
            String id,
            String tag,
            Collection<String> tables,
            String script,
            boolean backslashEscapes) {
        this(target, id, tag, tables, new SqlText(script, backslashEscapes));
    }

    CheckedDdl(PgConnection target, String id, String tag, Collection<String> tables, SqlText script) {
        this.target = target;
        this.id = id;
        this.affectsConstraints = tag.matches(CONSTRAINT_TAGS);
        this.tables = tables;
        this.script = script;
        this.checks = new ViolatedChecks(target, id);
    }

    /** Runs the statement. While a constraint from the source makes it fail, bypasses that constraint and retries. */
    public void runBypassingChecks(Consumer<String> execution, boolean recoverable) {
        while (true) {
            try {
                run(text -> execution.accept(text.text()), recoverable);
                return;
            } catch (DatabaseException failure) {
                if (!recoverable || !bypassCauseOf(failure, text -> execution.accept(text.text()))) {
                    throw failure;
                }
            }
        }
    }

    /**
     * Runs the statement once.
     *
     * @param recoverable whether the transaction must stay usable if the statement fails
     */
    void run(Consumer<SqlText> execution, boolean recoverable) {
        if (!affectsConstraints) {
            execution.accept(script);
            return;
        }
        new BypassedConstraints(target, id).restoreNotNulls();
        Runnable work = () -> new ReplicatedConstraints(target, id)
                .runDdl(List.copyOf(script.names()), () -> execution.accept(script));
        if (recoverable) {
            target.inSavepoint(work);
        } else {
            work.run();
        }
    }

    /** Bypasses the constraint that caused a failure, if there is one. Returns whether a retry may now succeed. */
    boolean bypassCauseOf(DatabaseException failure, Consumer<SqlText> execution) {
        if (!affectsConstraints || failure.isTransientOrDiskFull()) {
            return false;
        }
        if (ViolatedChecks.isInheritanceMismatch(failure) && !sameNamedBypassed) {
            sameNamedBypassed = true;
            if (checks.bypassSameNamed(script.names())) {
                return true;
            }
        }
        // A table's NOT VALID NOT NULL constraint is skipped: it makes no DDL fail, and would be restored before the
        // retry anyway.
        if ((!failure.hasState("23502") || failure.dataType().isPresent())
                && checks.bypassCauseOf(failure, tables, true, () -> execution.accept(script))) {
            return true;
        }
        Optional<Integer> cause = checks.findCause(
                unexemptedChecks(), failure, checkIndexes -> execution.accept(withExemptions(checkIndexes)));
        cause.ifPresent(index -> {
            LOG.info(
                    "bypassing a new constraint on the target, because it refuses rows that the source has: {}",
                    script);
            script = withExemptions(List.of(index));
        });
        return cause.isPresent();
    }

    /** Returns the token indexes of the CHECK keywords whose expression has no exemption yet, last first. */
    private List<Integer> unexemptedChecks() {
        return IntStream.iterate(script.size() - 1, index -> index >= 0, index -> index - 1)
                .filter(index -> script.hasAt(index, "check", "(") && !script.hasAt(index - 1, "."))
                .filter(index -> !script.textBetween(index, closingParenthesis(script, index + 1))
                        .contains(EXEMPTION_LABEL))
                .boxed()
                .toList();
    }

    /**
     * Returns the script with our role's exemption added to these CHECK clauses. Their generated names stay the same:
     * the server derives a name from the columns in the expression, and the exemption adds no column.
     */
    private SqlText withExemptions(List<Integer> indexes) {
        String roles = target.queryString("SELECT ARRAY[session_user::text, ?]::text", EXEMPTION_LABEL);
        SqlText changed = script;
        for (int index : indexes) {
            int end = closingParenthesis(changed, index + 1);
            changed = changed.replacing(
                    index + 1,
                    end + 1,
                    "(SESSION_USER OPERATOR(pg_catalog.=) ANY (" + Sql.literal(roles) + "::pg_catalog.name[]) OR "
                            + changed.textBetween(index + 1, end + 1) + ")");
        }
        return changed;
    }

    private static int closingParenthesis(SqlText text, int opening) {
        int depth = 0;
        for (int index = opening; ; index++) {
            depth += text.hasAt(index, "(") ? 1 : text.hasAt(index, ")") ? -1 : 0;
            if (depth == 0 || index == text.size() - 1) {
                return index;
            }
        }
    }
}
