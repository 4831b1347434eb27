package org.pgtandem.internal.target.ddl;

import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.FunctionSetting;
import org.pgtandem.internal.source.ddl.RelationInfo;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.constraints.ViolatedChecks;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.util.Lists;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Executes one command on the target, with all the preparation that it needs to work there as it did on the source. */
final class CommandExecution {
    private static final Logger LOG = LoggerFactory.getLogger(CommandExecution.class);

    /** Commands that change no table and seldom need its indexes. They are first tried without restarting any copy. */
    private static final Pattern NON_DISRUPTIVE_TAGS =
            Pattern.compile("GRANT|REVOKE|COMMENT|SECURITY LABEL|REFRESH .*|ALTER DEFAULT PRIVILEGES"
                    + "|CREATE (?!(TABLE|INDEX|TRIGGER|RULE|POLICY|SCHEMA|STATISTICS)$).*|SELECT INTO");

    private static final Set<String> ANNOTATIONS = Set.of("COMMENT", "SECURITY LABEL", "ACL", "RULE");
    private static final String[] UNDEFINED_OBJECT_STATES = {DatabaseException.UNDEFINED_TABLE, "42704", "42883"};
    private static final String[] DATA_ERROR_CLASSES = {"22", "23"};

    private static final String REFERENCING_TABLES = """
            SELECT DISTINCT nspname, relname FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
            WHERE confrelid IN (SELECT to_regclass(name) FROM unnest(?::text[]) name) AND confrelid <> conrelid
            """;

    private final PgConnection target;
    private final String id;
    private final SubscriptionState state;
    private final DdlCommand command;
    private final Mapping mapping;
    private final DdlScope scope;
    private final CopyRequests copyRequests;
    private final ChangedTables changed;
    private final PendingSteps steps;
    private final ReplayScripts scripts;
    private final CrossVersionReplay crossVersion;
    private final RunAsRole runAsRole;
    private final RewrittenTables rewrittenTables;
    private final OtherSubscriptions otherSubscriptions;
    private final TargetOnlyObjects targetOnlyObjects;
    private final Set<Long> createdTables = new HashSet<>();
    private boolean wasAlreadyReplayed;
    private boolean sequencesSet;
    private boolean ownersSynced;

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
        this.id = subscription.id();
        this.state = new SubscriptionState(target, id);
        this.command = command;
        this.mapping = mapping;
        this.scope = scope;
        this.copyRequests = copyRequests;
        this.changed = changed;
        this.rewrittenTables = new RewrittenTables(target, command, scope, copyRequests);
        this.steps = new PendingSteps(target, id, PendingSteps.Affected.by(command), copyRequests);
        this.otherSubscriptions = new OtherSubscriptions(target, subscription);
        this.scripts = new ReplayScripts(command, scope, subscription.settings(), otherSubscriptions);
        this.crossVersion = new CrossVersionReplay(target, source, id, command, scope, dialect);
        this.targetOnlyObjects = new TargetOnlyObjects(target, source, command);
        this.runAsRole = new RunAsRole(target, source, subscription, command);
    }

    ReplayOutcome run() {
        boolean nonDisruptive = NON_DISRUPTIVE_TAGS.matcher(command.tag()).matches() || command.setsFunctionSetting();
        if (!nonDisruptive) {
            copyRequests.restart(changed.notReady());
        }
        steps.runEarly(step -> !nonDisruptive || (ANNOTATIONS.contains(step.kind()) && !command.is("GRANT", "REVOKE")));
        boolean withRows = !ReplayScripts.populatesView(command) || steps.inputsAreComplete(command);
        Optional<SqlText> script = scripts.script(withRows).flatMap(crossVersion::translate);
        List<PendingSteps.TakenStep> takenSteps = nonDisruptive ? List.of() : steps.takeStepsNeedingRows();
        rewrittenTables.prepare(changed.rewritten());
        boolean replayed = script.isPresent() && execute(script.get());
        rewrittenTables.report();
        steps.reinsert(takenSteps);
        if (script.isEmpty()) {
            runAsRole.adoptWithoutReplay();
        }
        if (command.is("DROP OWNED")) {
            runAsRole.revokeOwned();
        } else if (!withRows || command.is("REFRESH MATERIALIZED VIEW")) {
            command.relations().values().stream()
                    .filter(view -> view.kind() == 'm' && (replayed || scope.isReplicated(view.oid())))
                    .forEach(view -> steps.refreshLater(view.name(), !withRows));
        }
        if (replayed) {
            correctDefaults();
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

    private void correctDefaults() {
        ViolatedChecks checks = new ViolatedChecks(target, id);
        copyRequests.restart(changed.all().stream()
                .filter(table ->
                        !copyRequests.requeued().contains(table.oid()) && !changed.correctDefaults(table, checks))
                .toList());
        if (!changed.withBypassedChecks().isEmpty()) {
            new BypassedConstraints(target, id).restoreWhereRowsAllow(changed.withBypassedChecks());
        }
    }

    /**
     * Runs the script, and retries for as long as the cause of a failure can be removed. Returns false if the script is
     * left out, because it depends on an unreplicated object or the target does not need it.
     */
    private boolean execute(SqlText script) {
        if (!state.replayed().tryRecord(command.commit(), command.skipId(), script.text())) {
            wasAlreadyReplayed = true;
            copyRequests.restart(changed.withGeneratedValues());
            return true;
        }
        // Type commands run without a savepoint. From version 17, a new value of a new enum can be used in the same
        // transaction, but not if the type or the value was created inside a savepoint.
        boolean recoverable = !command.is("CREATE TYPE", "ALTER TYPE");
        runAsRole.createRolesFor(script);
        List<Long> absent = absentTables();
        CheckedDdl statement = new CheckedDdl(
                target,
                id,
                command.tag(),
                changed.all().stream().map(table -> table.targetName().sql()).toList(),
                script);
        Consumer<SqlText> execution = text -> rewrittenTables.guardSideEffects(() -> targetOnlyObjects.guard(
                text, narrowed -> guardOtherSources(() -> runAsSourceRole(narrowed, recoverable))));
        while (true) {
            try {
                statement.run(execution, recoverable);
                createdTables.addAll(absent);
                LOG.debug("replayed {}", script);
                return true;
            } catch (DatabaseException failure) {
                if (!recoverable || failure.isTransientOrDiskFull()) {
                    throw failure;
                }
                if (!removeObstacle(failure, () -> statement.bypassCauseOf(failure, execution))) {
                    requireUnreplicated(script, failure);
                    return false;
                }
            }
        }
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
        otherSubscriptions.usagesOfTables(names).forEach(claim -> taken.add(claim.relation()));
        return created.stream()
                .filter(table -> !taken.contains(mapping.targetName(table.name())))
                .map(Table::oid)
                .toList();
    }

    /**
     * Runs the work, and blocks if it changes a table that a subscription from another source fills. Two sources may
     * each have a schema or type of the same name, which is a single object on the target.
     */
    private void guardOtherSources(Runnable work) {
        if (!command.isDrop() && !command.is("ALTER SCHEMA", "ALTER TYPE")) {
            work.run();
            return;
        }
        otherSubscriptions.runAndFindDamagedTable(work).ifPresent(claim -> {
            throw command.blocked(
                    "cannot replay " + command.tag() + ", which would change table " + claim.relation()
                            + " on the target",
                    "Subscription " + Sql.literal(claim.subscription()) + " fills that table from another source.",
                    "Make the change by hand for this source's objects alone,");
        });
    }

    private void runAsSourceRole(SqlText script, boolean recoverable) {
        SuspendedConstraints suspended = new SuspendedConstraints(target, id);
        if (!recoverable || !suspended.isActive()) {
            crossVersion.run(
                    script, recoverable, adjusted -> runAsRole.run(withFunctionSettings(adjusted), recoverable));
            return;
        }
        Set<String> words = new HashSet<>(script.names());
        command.dropped().forEach(dropped -> words.addAll(List.of(dropped.name(), dropped.identity())));
        target.inSavepoint(() -> suspended.withRestored(
                String.join(" ", words),
                () -> crossVersion.run(
                        script, false, adjusted -> runAsRole.run(withFunctionSettings(adjusted), false))));
    }

    private SqlText withFunctionSettings(SqlText script) {
        return FunctionSetting.withSourceValues(script, command.sessionContext().functionSettings());
    }

    /**
     * Tries to remove the cause of a failure. Returns whether a retry may now succeed.
     *
     * @param bypassCheck bypasses a replicated constraint if one is the cause, and returns whether it did
     */
    private boolean removeObstacle(DatabaseException failure, BooleanSupplier bypassCheck) {
        BooleanSupplier emptyRewritten = () -> rewrittenTables.empty("On the old rows: " + failure.explanation());
        if (failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
            return syncOwners() || bypassCheck.getAsBoolean() || emptyRewritten.getAsBoolean();
        }
        if (!failure.hasState(DATA_ERROR_CLASSES)) {
            return steps.runEarly(step -> true) || bypassCheck.getAsBoolean() || emptyRewritten.getAsBoolean();
        }
        // A table that is not ready may have stale or missing rows, which can violate a foreign key between it and a
        // ready table.
        return setSequences()
                || empty(changed.notReady(), failure)
                || bypassCheck.getAsBoolean()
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

    /**
     * Copies the source's owners to the objects that the statement names, at most once for a command. Returns whether a
     * retry may now succeed. The role may have received those objects by REASSIGN OWNED, which fires no event trigger.
     */
    private boolean syncOwners() {
        boolean first = !ownersSynced;
        ownersSynced = true;
        Set<String> named = new HashSet<>(command.text().map(SqlText::names).orElse(Set.of()));
        command.relations()
                .values()
                .forEach(relation -> named.addAll(
                        List.of(relation.name().schema(), relation.name().name())));
        return first
                && runAsRole.syncOwners(object -> {
                    List<String> name = SqlText.of(object.name()).nameAt(0);
                    return !name.isEmpty()
                            && named.contains(name.get(name.size() - 1))
                            && (!object.type().equals("table") || scope.resolvesOnTarget(name));
                });
    }

    /**
     * Sets the altered sequences to the values that they had on the source, and returns false if there are none or this
     * was done already. A sequence's new bounds must include its value, and the target's value may be ahead of or
     * behind the source's at this position.
     */
    private boolean setSequences() {
        List<RelationInfo> sequences = command.relations().values().stream()
                .filter(relation -> relation.sequenceValue().isPresent())
                .toList();
        if (sequencesSet || sequences.isEmpty()) {
            return false;
        }
        sequencesSet = true;
        sequences.forEach(sequence -> target.queryLongs(
                "SELECT setval(seqrelid, least(seqmax, greatest(seqmin, ?))) FROM pg_sequence WHERE seqrelid = to_regclass(?)",
                sequence.sequenceValue().orElseThrow(),
                sequence.name().sql()));
        return true;
    }

    /**
     * Rethrows the failure unless the statement can be left out. As in the initial copy, a trigger, policy or partition
     * that depends on an unselected table is left out.
     */
    private void requireUnreplicated(SqlText script, DatabaseException failure) {
        if (ExtensionCommands.isHarmlessFailure(target, command, script, failure)) {
            LOG.info("left out, because the target has no need of it: {}", script);
            return;
        }
        boolean movesPartition = (script.contains("attach", "partition") || script.contains("detach", "partition"))
                && command.relations().keySet().stream().anyMatch(oid -> !scope.isReplicated(oid));
        // The trigger records no dependencies for a GRANT. If it names a single object, the error alone shows that the
        // target lacks it.
        boolean grantsOnOneObject = command.is("GRANT", "REVOKE")
                && script.findAll(",")
                        .allMatch(index ->
                                index < script.find("on") || index > script.find(command.is("GRANT") ? "to" : "from"));
        boolean hasSeveralActions = command.is("ALTER TABLE") && script.contains(",");
        if (!failure.hasState(UNDEFINED_OBJECT_STATES)
                || hasSeveralActions
                || !(movesPartition || grantsOnOneObject || scope.lacksDependencies())) {
            throw failure;
        }
        LOG.warn("left out, because it depends on what is not replicated: {}", script);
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
