package org.pgtandem.internal.target.ddl;

import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.WithoutConcurrently;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.util.Lists;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Makes one command's change on the target, and prepares the copies and steps that it concerns. The change comes from the
 * logged definitions, by {@link DeltaReplay}, or else from the statement, by {@link TextReplay}.
 */
final class CommandExecution {
    private static final Logger LOG = LoggerFactory.getLogger(CommandExecution.class);

    /** Commands that change no table and seldom need its indexes. They are first tried without restarting any copy. */
    private static final Pattern NON_DISRUPTIVE_TAGS =
            Pattern.compile("GRANT|REVOKE|COMMENT|SECURITY LABEL|REFRESH .*|ALTER DEFAULT PRIVILEGES"
                    + "|CREATE (?!(TABLE|INDEX|TRIGGER|RULE|POLICY|SCHEMA|STATISTICS)$).*|SELECT INTO");

    private static final Set<String> ANNOTATIONS = Set.of("COMMENT", "SECURITY LABEL", "ACL", "RULE");
    private static final String[] DATA_ERROR_CLASSES = {"22", "23"};

    private static final String REFERENCING_TABLES = """
            SELECT DISTINCT nspname, relname FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
            WHERE confrelid IN (SELECT to_regclass(name) FROM unnest(?::text[]) name) AND confrelid <> conrelid
            """;

    private final PgConnection target;
    private final Supplier<PgConnection> source;
    private final StoredSubscription subscription;
    private final SubscriptionState state;
    private final DdlCommand command;
    private final Mapping mapping;
    private final Dialect dialect;
    private final DdlScope scope;
    private final CopyRequests copyRequests;
    private final ChangedTables changed;
    private final PendingSteps steps;
    private final ReplayScripts scripts;
    private final RunAsRole runAsRole;
    private final RewrittenTables rewrittenTables;
    private final Set<Long> createdTables = new HashSet<>();
    private boolean withRows;
    private boolean wasAlreadyReplayed;

    CommandExecution(
            PgConnection target,
            Supplier<PgConnection> source,
            StoredSubscription subscription,
            Mapping mapping,
            Dialect dialect,
            DdlCommand command,
            DdlScope scope,
            CopyRequests copyRequests,
            ChangedTables changed) {
        this.target = target;
        this.source = source;
        this.subscription = subscription;
        this.state = subscription.state(target);
        this.command = command;
        this.mapping = mapping;
        this.dialect = dialect;
        this.scope = scope;
        this.copyRequests = copyRequests;
        this.changed = changed;
        this.rewrittenTables = new RewrittenTables(target, command, scope, copyRequests);
        this.steps = new PendingSteps(target, subscription.id(), PendingSteps.Affected.by(command), copyRequests);
        this.scripts = new ReplayScripts(command, scope, subscription.settings());
        this.runAsRole = new RunAsRole(target, source, subscription, command);
    }

    ReplayOutcome run() {
        boolean nonDisruptive = NON_DISRUPTIVE_TAGS.matcher(command.tag()).matches() || command.setsFunctionSetting();
        if (!nonDisruptive) {
            copyRequests.restart(changed.notReady());
        }
        steps.runEarly(step -> !nonDisruptive || (ANNOTATIONS.contains(step.kind()) && !command.is("GRANT", "REVOKE")));
        withRows = !ReplayScripts.populatesView(command) || steps.inputsAreComplete(command);
        List<PendingSteps.TakenStep> takenSteps = nonDisruptive ? List.of() : steps.takeStepsNeedingRows();
        rewrittenTables.prepare(changed.rewritten());
        List<Long> absent = absentTables();
        boolean replayed = execute();
        rewrittenTables.report();
        steps.reinsert(takenSteps);
        if (command.is("DROP OWNED")) {
            runAsRole.revokeOwned();
        } else if (!withRows || command.is("REFRESH MATERIALIZED VIEW")) {
            command.relations().values().stream()
                    .filter(view -> view.kind() == 'm' && (replayed || scope.isReplicated(view.oid())))
                    .forEach(view -> steps.refreshLater(view.name(), !withRows));
        }
        if (wasAlreadyReplayed) {
            copyRequests.restart(changed.withGeneratedValues());
        } else if (replayed) {
            createdTables.addAll(absent);
            copyRequests.restart(changed.withOtherMissingValues());
            command.delta()
                    .ifPresent(delta ->
                            new BypassedConstraints(target, subscription.id()).restoreValidated(delta.validated()));
        }
        return replayed ? ReplayOutcome.CARRIED : ReplayOutcome.LEFT_OUT;
    }

    /**
     * Returns the source OIDs of the tables that this execution created. Any other table that is new on the source may
     * have existed on the target already, and so may have rows or belong to someone else.
     */
    Set<Long> createdTables() {
        return createdTables;
    }

    /**
     * Whether another subscription from the same source had already replayed the command. That subscription may be far
     * ahead, so the names in the command may refer to other objects by now.
     */
    boolean wasAlreadyReplayed() {
        return wasAlreadyReplayed;
    }

    /** Makes the change. Returns false if it is left out, because it concerns nothing that the target has or needs. */
    private boolean execute() {
        Optional<DeltaReplay> definitions = command.delta()
                .filter(unused -> !needsStatement())
                .map(delta -> new DeltaReplay(target, source, subscription, dialect, command, scope, delta));
        if (definitions.isPresent() && !isFirstToReplay(definitions.get().key())) {
            return true;
        }
        if (definitions.isEmpty()
                || definitions.get().altersWhatIsMissing()
                || definitions.get().needsItsRole()) {
            Optional<TextReplay> text = textReplay();
            if (text.isEmpty()) {
                runAsRole.adoptWithoutReplay();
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
                || (command.is("CREATE VIEW") && scope.lacksDependencies())
                || (command.isDrop() && state.replayed().isShared());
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
        TargetOnlyObjects targetOnly = new TargetOnlyObjects(target, source, command);
        while (true) {
            try {
                attempt(recoverable, () -> targetOnly.guardDefinitions(() -> definitions.run(recoverable)));
                // The target may have had a table of the name until a moment ago, but CREATE TABLE has now succeeded.
                command.created()
                        .forEach(relation -> relation.table()
                                .filter(table -> scope.hasOrGets(table.oid()))
                                .ifPresent(table -> createdTables.add(table.oid())));
                break;
            } catch (PlanRunner.Refusal refusal) {
                if (recoverable && (removeCauseOf(refusal.failure) || definitions.adaptTo(refusal))) {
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
        if (command.is("CREATE MATERIALIZED VIEW") && ReplayScripts.populatesView(command) && withRows) {
            runStatement(textReplayOf(scripts.refresh()));
        }
        if (subscription.settings().noOwner() && command.tag().matches("ALTER .*|GRANT|REVOKE")) {
            runAsRole.adoptWithoutReplay();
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
        boolean isSafe = definitions.isWhole()
                && command.text()
                        .filter(text -> dialect.obstacle(text).isEmpty()
                                && !(!command.isDrop()
                                        && text.findAll("drop")
                                                .anyMatch(drop ->
                                                        text.hasAt(drop + 1, "if") || text.hasAt(drop + 2, "if")))
                                && !(subscription.settings().noOwner() && text.contains("owner", "to")))
                        .isPresent();
        Optional<TextReplay> text = isSafe ? textReplay() : Optional.empty();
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
                if (!text.adaptTo(failure) && !removeCauseOf(failure)) {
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
                target,
                source,
                subscription,
                scope,
                command,
                dialect.translate(script),
                changed,
                work -> rewrittenTables.guardSideEffects(() -> withSuspendedRestored(work)));
    }

    private boolean isFirstToReplay(String key) {
        wasAlreadyReplayed = !state.replayed().tryRecord(command.commit(), command.skipId(), key);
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

    private List<Long> absentTables() {
        List<Table> created = command.created().stream()
                .flatMap(relation -> relation.table().stream())
                .toList();
        if (created.isEmpty()) {
            return List.of();
        }
        List<TargetName> names =
                created.stream().map(table -> mapping.targetName(table.name())).toList();
        Set<TargetName> taken =
                new HashSet<>(TargetTables.findAll(target, names).keySet());
        new OtherSubscriptions(target, subscription)
                .usagesOfTables(names)
                .forEach(claim -> taken.add(claim.relation()));
        return created.stream()
                .filter(table -> !taken.contains(mapping.targetName(table.name())))
                .map(Table::oid)
                .toList();
    }

    /** Tries to remove the cause of a failure. Returns whether a retry may now succeed. */
    private boolean removeCauseOf(DatabaseException failure) {
        BooleanSupplier emptyRewritten = () -> rewrittenTables.empty("On the old rows: " + failure.explanation());
        if (!failure.hasState(DATA_ERROR_CLASSES)) {
            return steps.runEarly(step -> true) || emptyRewritten.getAsBoolean();
        }
        // A table that is not ready may have stale or missing rows, which can violate a foreign key between it and a
        // ready table.
        return empty(changed.notReady(), failure)
                || emptyRewritten.getAsBoolean()
                || (state.tables().readyVersion().isEmpty()
                        && (empty(changed.all(), failure) || empty(tablesReferencing(changed.all()), failure)));
    }

    private boolean empty(List<StoredTable> tables, DatabaseException failure) {
        boolean hadRows = copyRequests.empty(tables);
        if (hadRows && tables.stream().anyMatch(StoredTable::hasReaders)) {
            LOG.warn(
                    "emptied {} until copied again, because out-of-date rows prevent replaying {}. {}",
                    Lists.abbreviate(tables.stream().map(StoredTable::name).toList()),
                    command.summary(),
                    failure.explanation());
        }
        return hadRows;
    }

    private List<StoredTable> tablesReferencing(List<StoredTable> referenced) {
        Set<TargetName> names = Set.copyOf(target.query(
                REFERENCING_TABLES,
                row -> new TargetName(row.text(1), row.text(2)),
                referenced.stream().map(table -> table.targetName().sql()).toList()));
        return names.isEmpty()
                ? List.of()
                : state.tables().all().stream()
                        .filter(table -> names.contains(table.targetName()) && !table.isJoining())
                        .toList();
    }
}
