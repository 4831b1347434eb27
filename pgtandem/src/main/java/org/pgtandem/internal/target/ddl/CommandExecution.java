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

/** Carries one command out on the target, with all that must happen first for it to work there as it did on the source. */
final class CommandExecution {
    private static final Logger LOG = LoggerFactory.getLogger(CommandExecution.class);

    /** Commands that change no table, and seldom need its indexes. They are tried without disturbing any copy. */
    private static final Pattern GENTLE =
            Pattern.compile("GRANT|REVOKE|COMMENT|SECURITY LABEL|REFRESH .*|ALTER DEFAULT PRIVILEGES"
                    + "|CREATE (?!(TABLE|INDEX|TRIGGER|RULE|POLICY|SCHEMA|STATISTICS)$).*|SELECT INTO");

    private static final Set<String> ANNOTATIONS = Set.of("COMMENT", "SECURITY LABEL", "ACL", "RULE");
    private static final String[] UNDEFINED = {DatabaseException.UNDEFINED_TABLE, "42704", "42883"};
    private static final String[] BAD_ROWS = {"22", "23"};

    private static final String REFERRING = """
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
    private final CrossVersionReplay versions;
    private final RunAsRole runAsRole;
    private final RewrittenTables rewrittenTables;
    private final OtherSubscriptions otherSubscriptions;
    private final TargetOnlyObjects targetOnlyObjects;
    private final Set<Long> made = new HashSet<>();
    private boolean ranBySibling;
    private boolean sequencesSet;
    private boolean ownersFollowed;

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
        this.steps = new PendingSteps(target, id, command, copyRequests);
        this.otherSubscriptions = new OtherSubscriptions(target, subscription);
        this.scripts = new ReplayScripts(command, scope, subscription.settings(), otherSubscriptions);
        this.versions = new CrossVersionReplay(target, source, id, command, scope, dialect);
        this.targetOnlyObjects = new TargetOnlyObjects(target, source, command);
        this.runAsRole = new RunAsRole(target, source, subscription, command);
    }

    ReplayOutcome run() {
        boolean gentle = GENTLE.matcher(command.tag()).matches() || command.setsFunctionsSettings();
        if (!gentle) {
            copyRequests.restart(changed.notReady());
        }
        steps.runEarly(step -> !gentle || (ANNOTATIONS.contains(step.kind()) && !command.is("GRANT", "REVOKE")));
        boolean withRows = !ReplayScripts.fillsView(command) || steps.inputsAreComplete();
        Optional<SqlText> script = scripts.script(withRows).flatMap(versions::translate);
        List<PendingSteps.Pinned> pinned = gentle ? List.of() : steps.pin();
        rewrittenTables.prepare(changed.rewritten());
        boolean carried = script.isPresent() && execute(script.get());
        rewrittenTables.report();
        steps.putBack(pinned);
        if (script.isEmpty()) {
            runAsRole.passOver();
        }
        if (command.is("DROP OWNED")) {
            runAsRole.revokeOwned();
        } else if (!withRows || command.is("REFRESH MATERIALIZED VIEW")) {
            command.relations().values().stream()
                    .filter(view -> view.kind() == 'm' && (carried || scope.has(view.oid())))
                    .forEach(view -> steps.refreshLater(view.name(), !withRows));
        }
        if (carried) {
            correctDefaults();
        }
        return carried ? ReplayOutcome.CARRIED : ReplayOutcome.LEFT_OUT;
    }

    /** The new tables that this has made. Another may have been there already, and so need not be empty, or ours. */
    Set<Long> made() {
        return made;
    }

    /** If so, that subscription may be far ahead, and the command's names may mean other things by now. */
    boolean ranBySibling() {
        return ranBySibling;
    }

    private void correctDefaults() {
        ViolatedChecks checks = new ViolatedChecks(target, id);
        copyRequests.restart(changed.all().stream()
                .filter(table ->
                        !copyRequests.requeued().contains(table.oid()) && !changed.correctDefaults(table, checks))
                .toList());
        if (!changed.withChecksSetAside().isEmpty()) {
            new BypassedConstraints(target, id).putBackWhereRowsAllow(changed.withChecksSetAside());
        }
    }

    /** Returns false if it turns out to need what is not replicated. */
    private boolean execute(SqlText script) {
        if (!state.replayed().claim(command.commit(), command.key(), script.text())) {
            ranBySibling = true;
            copyRequests.restart(changed.withMadeValues());
            return true;
        }
        // From 17 an enum's new value can be used at once if the type is new, but not if either was made in a
        // savepoint.
        boolean recoverable = !command.is("CREATE TYPE", "ALTER TYPE");
        runAsRole.createRolesFor(script);
        List<Long> absent = absentTables();
        CheckedDdl statement = new CheckedDdl(
                target,
                id,
                command.tag(),
                changed.all().stream().map(table -> table.targetName().sql()).toList(),
                script);
        Consumer<SqlText> execution = text -> rewrittenTables.watch(() ->
                targetOnlyObjects.spare(text, rest -> sparingStrangers(() -> runAsCaller(rest, recoverable))));
        while (true) {
            try {
                statement.run(execution, recoverable);
                made.addAll(absent);
                LOG.debug("replayed {}", script);
                return true;
            } catch (DatabaseException failure) {
                if (!recoverable || failure.isPassing()) {
                    throw failure;
                }
                if (!removeObstacle(failure, () -> statement.setAsideCauseOf(failure, execution))) {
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
        otherSubscriptions.claimsOnTables(names).forEach(claim -> taken.add(claim.relation()));
        return created.stream()
                .filter(table -> !taken.contains(mapping.targetName(table.name())))
                .map(Table::oid)
                .toList();
    }

    /** Two sources may each have a schema or a type of one name, and the target has only one. */
    private void sparingStrangers(Runnable work) {
        if (!command.isDrop() && !command.is("ALTER SCHEMA", "ALTER TYPE")) {
            work.run();
            return;
        }
        otherSubscriptions.harmedBy(work).ifPresent(claim -> {
            throw command.blocked(
                    "cannot replay " + command.tag() + ", which would change table " + claim.relation()
                            + " on the target",
                    "Subscription " + Sql.literal(claim.subscription()) + " fills that table from another source.",
                    "Make the change by hand for this source's objects alone,");
        });
    }

    private void runAsCaller(SqlText script, boolean recoverable) {
        SuspendedConstraints held = new SuspendedConstraints(target, id);
        if (!recoverable || !held.isOn()) {
            versions.run(script, recoverable, adjusted -> runAsRole.run(withFunctionSettings(adjusted), recoverable));
            return;
        }
        Set<String> words = new HashSet<>(script.names());
        command.dropped().forEach(dropped -> words.addAll(List.of(dropped.name(), dropped.identity())));
        target.inSavepoint(() -> held.lendTo(
                String.join(" ", words),
                () -> versions.run(script, false, adjusted -> runAsRole.run(withFunctionSettings(adjusted), false))));
    }

    private SqlText withFunctionSettings(SqlText script) {
        return FunctionSetting.withSourcesValues(
                script, command.sessionContext().functionSettings());
    }

    /**
     * Returns whether anything was done that may let the command through.
     *
     * @param setAsideCheck does so if a carried constraint is the cause
     */
    private boolean removeObstacle(DatabaseException failure, BooleanSupplier setAsideCheck) {
        BooleanSupplier emptyRewritten = () -> rewrittenTables.empty("On the old rows: " + failure.explanation());
        if (failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
            return followOwners() || setAsideCheck.getAsBoolean() || emptyRewritten.getAsBoolean();
        }
        if (!failure.hasState(BAD_ROWS)) {
            return steps.runEarly(step -> true) || setAsideCheck.getAsBoolean() || emptyRewritten.getAsBoolean();
        }
        // Until it is ready, a table's rows may be stale or missing. A key between it and a ready one cannot hold.
        return setSequences()
                || empty(changed.notReady(), failure)
                || setAsideCheck.getAsBoolean()
                || emptyRewritten.getAsBoolean()
                || (state.tables().readyVersion().isEmpty()
                        && (empty(changed.all(), failure) || empty(referringTo(changed.all()), failure)));
    }

    private boolean empty(List<StoredTable> tables, DatabaseException failure) {
        boolean hadRows = copyRequests.empty(tables);
        if (hadRows && tables.stream().anyMatch(StoredTable::hasReaders)) {
            LOG.warn(
                    "emptied {} until copied again, because rows that are out of date stand in the way of {}. {}",
                    Lists.some(tables.stream().map(StoredTable::name).toList()),
                    command.summary(),
                    failure.explanation());
        }
        return hadRows;
    }

    /** The role may have been given what the statement names by REASSIGN OWNED, which fires no trigger. */
    private boolean followOwners() {
        boolean first = !ownersFollowed;
        ownersFollowed = true;
        Set<String> named = new HashSet<>(command.text().map(SqlText::names).orElse(Set.of()));
        command.relations()
                .values()
                .forEach(relation -> named.addAll(
                        List.of(relation.name().schema(), relation.name().name())));
        return first
                && runAsRole.followOwners(object -> {
                    List<String> name = SqlText.of(object.name()).nameAt(0);
                    return !name.isEmpty()
                            && named.contains(name.get(name.size() - 1))
                            && (!object.type().equals("table") || scope.finds(name));
                });
    }

    /** New bounds must include a sequence's value, and the target's may be ahead of the source's at this point, or behind. */
    private boolean setSequences() {
        List<RelationInfo> sequences = command.relations().values().stream()
                .filter(relation -> relation.value().isPresent())
                .toList();
        if (sequencesSet || sequences.isEmpty()) {
            return false;
        }
        sequencesSet = true;
        sequences.forEach(sequence -> target.queryLongs(
                "SELECT setval(seqrelid, least(seqmax, greatest(seqmin, ?))) FROM pg_sequence WHERE seqrelid = to_regclass(?)",
                sequence.value().orElseThrow(),
                sequence.name().sql()));
        return true;
    }

    /** A trigger, policy or partition that needs an unselected table is left out, as in the first copy. */
    private void requireUnreplicated(SqlText script, DatabaseException failure) {
        if (ExtensionCommands.isNeedless(target, command, script, failure)) {
            LOG.info("left out, because the target has no need of it: {}", script);
            return;
        }
        boolean movesPartition = (script.contains("attach", "partition") || script.contains("detach", "partition"))
                && command.relations().keySet().stream().anyMatch(oid -> !scope.has(oid));
        // Of a function or a type that the target lacks, a GRANT tells no more than that.
        boolean grantsOnOne = command.is("GRANT", "REVOKE")
                && script.places(",")
                        .allMatch(place ->
                                place < script.find("on") || place > script.find(command.is("GRANT") ? "to" : "from"));
        boolean losesMore = command.is("ALTER TABLE") && script.contains(",");
        if (!failure.hasState(UNDEFINED) || losesMore || !(movesPartition || grantsOnOne || scope.lacksNeeds())) {
            throw failure;
        }
        LOG.warn("left out, because it depends on what is not replicated: {}", script);
    }

    private List<StoredTable> referringTo(List<StoredTable> some) {
        Set<TargetName> names = Set.copyOf(target.query(
                REFERRING,
                row -> new TargetName(row.text(1), row.text(2)),
                some.stream().map(table -> table.targetName().sql()).toList()));
        return names.isEmpty()
                ? List.of()
                : state.tables().all().stream()
                        .filter(table -> names.contains(table.targetName()) && !table.isJoining())
                        .toList();
    }
}
