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
 * Replays one statement so that none of the source's CHECK constraints stands in its way: neither one that the target has, nor
 * one that the statement makes. The latter is made {@linkplain BypassedConstraints set aside}, by putting our role's exemption into
 * its text. For the open transaction.
 */
public final class CheckedDdl {
    private static final Logger LOG = LoggerFactory.getLogger(CheckedDdl.class);

    /** Those that can make, rename or validate a constraint, or change a trigger's or a rule's name or mode. */
    private static final String CONCERNED = "(CREATE|ALTER|DROP) (TABLE|DOMAIN|TYPE|SCHEMA|EXTENSION|TRIGGER|RULE)";

    private static final String MARK = "set aside by pgtandem";

    private final PgConnection target;
    private final String id;
    private final boolean concerned;
    private final Collection<String> tables;
    private final ViolatedChecks checks;
    private SqlText script;
    private boolean namesakesSetAside;

    /** @param tables those that it changes, as SQL names them before it */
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
        this.concerned = tag.matches(CONCERNED);
        this.tables = tables;
        this.script = script;
        this.checks = new ViolatedChecks(target, id);
    }

    /** Runs it until no constraint is the cause of its failing. */
    public void runPastChecks(Consumer<String> execution, boolean recoverable) {
        while (true) {
            try {
                run(text -> execution.accept(text.text()), recoverable);
                return;
            } catch (DatabaseException failure) {
                if (!recoverable || !setAsideCauseOf(failure, text -> execution.accept(text.text()))) {
                    throw failure;
                }
            }
        }
    }

    /**
     * Runs it once.
     *
     * @param recoverable whether the transaction must stay usable if it fails
     */
    void run(Consumer<SqlText> execution, boolean recoverable) {
        if (!concerned) {
            execution.accept(script);
            return;
        }
        new BypassedConstraints(target, id).putBackNotNulls();
        Runnable work = () -> new ReplicatedConstraints(target, id)
                .around(List.copyOf(script.names()), () -> execution.accept(script));
        if (recoverable) {
            target.inSavepoint(work);
        } else {
            work.run();
        }
    }

    /** Returns whether anything was done that may let it through. */
    boolean setAsideCauseOf(DatabaseException failure, Consumer<SqlText> execution) {
        if (!concerned || failure.isPassing()) {
            return false;
        }
        if (ViolatedChecks.isMismatch(failure) && !namesakesSetAside) {
            namesakesSetAside = true;
            if (checks.setAsideNamesakes(script.names())) {
                return true;
            }
        }
        // A table's NOT NULL constraint that is NOT VALID refuses no DDL, and would be put back before the next try.
        if ((!failure.hasState("23502") || failure.dataType().isPresent())
                && checks.setAsideCauseOf(failure, tables, true, () -> execution.accept(script))) {
            return true;
        }
        Optional<Integer> cause = checks.causeAmong(ownChecks(), failure, some -> execution.accept(exempting(some)));
        cause.ifPresent(place -> {
            LOG.info(
                    "setting a new constraint aside on the target, because it refuses rows that the source has: {}",
                    script);
            script = exempting(List.of(place));
        });
        return cause.isPresent();
    }

    /** The places of the keyword CHECK, last first, where its expression has no exemption yet. */
    private List<Integer> ownChecks() {
        return IntStream.iterate(script.size() - 1, place -> place >= 0, place -> place - 1)
                .filter(place -> script.has(place, "check", "(") && !script.has(place - 1, "."))
                .filter(place ->
                        !script.between(place, closing(script, place + 1)).contains(MARK))
                .boxed()
                .toList();
    }

    /** The server names a constraint after the columns in its expression, and the exemption adds none. */
    private SqlText exempting(List<Integer> places) {
        String roles = target.queryString("SELECT ARRAY[session_user::text, ?]::text", MARK);
        SqlText changed = script;
        for (int place : places) {
            int end = closing(changed, place + 1);
            changed = changed.replacing(
                    place + 1,
                    end + 1,
                    "(SESSION_USER OPERATOR(pg_catalog.=) ANY (" + Sql.literal(roles) + "::pg_catalog.name[]) OR "
                            + changed.between(place + 1, end + 1) + ")");
        }
        return changed;
    }

    private static int closing(SqlText text, int opening) {
        int open = 0;
        for (int place = opening; ; place++) {
            open += text.has(place, "(") ? 1 : text.has(place, ")") ? -1 : 0;
            if (open == 0 || place == text.size() - 1) {
                return place;
            }
        }
    }
}
