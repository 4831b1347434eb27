package org.pgtandem.internal.target.ddl;

import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.WithoutConcurrently;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Chooses how one command's change is made, and makes it: from the logged definitions by {@link DeltaReplay}, or from the
 * statement by {@link TextReplay}.
 */
final class ChangeReplay {
    private static final Logger LOG = LoggerFactory.getLogger(ChangeReplay.class);

    private final ReplayContext context;
    private final PgConnection target;
    private final StoredSubscription subscription;
    private final DdlCommand command;
    private final Dialect dialect;
    private final ChangedTables changed;
    private final RewrittenTables rewrittenTables;
    private final StaleRows staleRows;
    private final ReplayScripts scripts;
    private final boolean withRows;
    private boolean wasAlreadyReplayed;
    private boolean usedDefinitions;

    /** @param withRows whether materialized views can be populated now */
    ChangeReplay(
            ReplayContext context,
            ChangedTables changed,
            RewrittenTables rewrittenTables,
            StaleRows staleRows,
            boolean withRows) {
        this.context = context;
        this.target = context.target();
        this.subscription = context.subscription();
        this.command = context.command();
        this.dialect = context.dialect();
        this.changed = changed;
        this.rewrittenTables = rewrittenTables;
        this.staleRows = staleRows;
        this.scripts = new ReplayScripts(command, context.scope(), subscription.settings());
        this.withRows = withRows;
    }

    /** Whether another subscription from the same source had already replayed the command. */
    boolean wasAlreadyReplayed() {
        return wasAlreadyReplayed;
    }

    /** Whether the change was made from its definitions. Each new table that is replicated has then been created. */
    boolean usedDefinitions() {
        return usedDefinitions;
    }

    /** Makes the change. Returns false if it is left out, because it concerns nothing that the target has or needs. */
    boolean run() {
        Optional<DeltaReplay> definitions =
                command.delta().filter(unused -> !needsStatement()).map(delta -> new DeltaReplay(context, delta));
        if (definitions.isPresent() && !isFirstToReplay(definitions.get().key())) {
            return true;
        }
        if (definitions.isEmpty()
                || definitions.get().altersWhatIsMissing()
                || definitions.get().needsItsRole()) {
            definitions.ifPresent(found -> attempt(!found.changesEnum(), found::requireNoObstacle));
            Optional<TextReplay> text = textReplay();
            if (text.isEmpty()) {
                context.runAsRole().adoptWithoutReplay();
            }
            return text.isPresent() && runStatement(text.get());
        }
        if (definitions.get().isEmpty()) {
            return false;
        }
        runDefinitions(definitions.get());
        return true;
    }

    /**
     * Whether only the statement will do. A concurrent detach does more than its last transaction shows. A view that comes to
     * read what the target lacks must go with its dependents. A drop may reach the tables of another subscription.
     */
    private boolean needsStatement() {
        return command.text().filter(WithoutConcurrently::detachesConcurrently).isPresent()
                || (command.is("CREATE VIEW") && context.scope().lacksDependencies())
                || (command.isDrop() && context.state().replayed().isShared());
    }

    /** Makes the change from its definitions. The statement is tried too, where they may not be enough. */
    private void runDefinitions(DeltaReplay definitions) {
        boolean recoverable = !definitions.changesEnum();
        boolean triesStatementFirst = recoverable
                && (definitions.mayMissSomething()
                        || rewrittenTables.needStatement()
                        || (dialect.isSameVersion() && definitions.mayChangeWords()));
        if (triesStatementFirst) {
            attempt(true, definitions::requireNoObstacle);
            if (tryStatement(definitions)) {
                return;
            }
        }
        rewrittenTables.empty("The statement cannot be run on the old rows.");
        TargetOnlyObjects targetOnly = context.targetOnlyObjects();
        while (true) {
            try {
                attempt(recoverable, () -> targetOnly.guardDefinitions(() -> definitions.run(recoverable)));
                usedDefinitions = true;
                break;
            } catch (PlanRunner.Refusal refusal) {
                if (recoverable && (staleRows.removeCauseOf(refusal.failure) || definitions.adaptTo(refusal))) {
                    continue;
                }
                LOG.debug(
                        "the definitions of {} were refused: {}: {}",
                        command.summary(),
                        refusal.statement.sql(),
                        refusal.getMessage());
                if (recoverable && !wouldRemoveCauseOf(refusal.failure) && tryStatement(definitions)) {
                    return;
                }
                throw definitions.blockedBy(refusal);
            }
        }
        if (command.is("CREATE MATERIALIZED VIEW") && command.populatesView() && withRows) {
            runStatement(textReplayOf(scripts.refresh()));
        }
        if (subscription.settings().noOwner() && command.tag().matches("ALTER .*|GRANT|REVOKE")) {
            context.runAsRole().adoptWithoutReplay();
        }
    }

    /** Whether the statement would drop or overwrite the target's own object that has made the definitions fail. */
    private boolean wouldRemoveCauseOf(DatabaseException failure) {
        return (failure.hasState("2BP01") && !command.dropped().isEmpty())
                || (failure.hasState("42P07", "42710", "42723")
                        && command.text()
                                .filter(text -> text.contains("or", "replace"))
                                .isPresent());
    }

    /**
     * Tries the command's own statement, if it cannot reach more than the definitions would. Undoes it unless it gives the
     * logged definitions, as it does not if it says {@code 'now'}. Returns whether it has run.
     */
    private boolean tryStatement(DeltaReplay definitions) {
        Optional<TextReplay> text = definitions.isWhole()
                        && command.text().filter(this::isSafeToTry).isPresent()
                ? textReplay()
                : Optional.empty();
        while (text.isPresent()) {
            try {
                return target.tryAndKeepIf(() -> {
                    text.get().run(true);
                    return definitions.isOnTarget();
                });
            } catch (DatabaseException failure) {
                if (failure.isTransientOrDiskFull()) {
                    throw failure;
                }
                if (!text.get().adaptTo(failure)) {
                    LOG.debug("the statement of {} was refused", command.summary(), failure);
                    break;
                }
            }
        }
        return false;
    }

    /** An ALTER that drops a column or a constraint IF EXISTS may find one that only the target has. */
    private boolean isSafeToTry(SqlText text) {
        boolean dropsIfExists =
                text.findAll("drop").anyMatch(drop -> text.hasAt(drop + 1, "if") || text.hasAt(drop + 2, "if"));
        return dialect.obstacle(text).isEmpty()
                && (command.isDrop() || !dropsIfExists)
                && !(subscription.settings().noOwner() && text.contains("owner", "to"));
    }

    /** Runs a statement, and retries for as long as the cause of a failure can be removed. Returns false if it is left out. */
    private boolean runStatement(TextReplay text) {
        if (!isFirstToReplay(text.key())) {
            return true;
        }
        if (!rewrittenTables.needStatement()) {
            rewrittenTables.empty("The statement cannot be run on the old rows.");
        }
        // From version 17, a new label of a new enum is usable in the same transaction only if no savepoint was used.
        boolean recoverable = !command.is("CREATE TYPE", "ALTER TYPE");
        while (true) {
            try {
                text.run(recoverable);
                return true;
            } catch (DatabaseException failure) {
                if (!recoverable || failure.isTransientOrDiskFull()) {
                    throw failure;
                }
                if (!text.adaptTo(failure) && !staleRows.removeCauseOf(failure)) {
                    if (text.canBeLeftOut(failure)) {
                        return false;
                    }
                    throw failure;
                }
            }
        }
    }

    private Optional<TextReplay> textReplay() {
        return scripts.script(withRows).map(this::textReplayOf);
    }

    private TextReplay textReplayOf(SqlText script) {
        dialect.obstacle(script).ifPresent(cause -> {
            throw command.blocked("cannot replay " + command.tag() + " on an older version", cause);
        });
        return new TextReplay(
                context,
                dialect.translate(script),
                changed,
                work -> rewrittenTables.guardSideEffects(() -> withSuspendedRestored(work)));
    }

    private boolean isFirstToReplay(String key) {
        wasAlreadyReplayed = !context.state().replayed().tryRecord(command.commit(), command.skipId(), key);
        return !wasAlreadyReplayed;
    }

    private void attempt(boolean recoverable, Runnable work) {
        if (recoverable) {
            target.inSavepoint(() -> withSuspendedRestored(work));
        } else {
            work.run();
        }
    }

    private void withSuspendedRestored(Runnable work) {
        SuspendedConstraints suspended = new SuspendedConstraints(target, subscription.id());
        if (command.is("CREATE TYPE", "ALTER TYPE") || !suspended.isActive()) {
            work.run();
            return;
        }
        Set<String> words = new HashSet<>(command.names());
        command.dropped().forEach(dropped -> words.add(dropped.identity()));
        suspended.withRestored(String.join(" ", words), work);
    }
}
