package org.pgtandem.internal.target.ddl;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.RelationInfo;
import org.pgtandem.internal.target.constraints.BypassedConstraints;

/** Prepares the copies and the pending steps that one command concerns, has its change made, and brings them up to date. */
final class CommandExecution {
    /** Commands that change no table and seldom need its indexes. They are first tried without restarting any copy. */
    private static final Pattern NON_DISRUPTIVE_TAGS =
            Pattern.compile("GRANT|REVOKE|COMMENT|SECURITY LABEL|REFRESH .*|ALTER DEFAULT PRIVILEGES"
                    + "|CREATE (?!(TABLE|INDEX|TRIGGER|RULE|POLICY|SCHEMA|STATISTICS)$).*|SELECT INTO");

    private static final Set<String> ANNOTATIONS = Set.of("COMMENT", "SECURITY LABEL", "ACL", "RULE");

    private final ReplayContext context;
    private final PgConnection target;
    private final DdlCommand command;
    private final Mapping mapping;
    private final CopyRequests copyRequests;
    private final ChangedTables changed;
    private final Set<Long> createdTables = new HashSet<>();
    private boolean wasAlreadyReplayed;

    CommandExecution(ReplayContext context, Mapping mapping, CopyRequests copyRequests, ChangedTables changed) {
        this.context = context;
        this.target = context.target();
        this.command = context.command();
        this.mapping = mapping;
        this.copyRequests = copyRequests;
        this.changed = changed;
    }

    ReplayOutcome run() {
        String id = context.subscription().id();
        PendingSteps steps = new PendingSteps(target, id, PendingSteps.Affected.by(command), copyRequests);
        boolean nonDisruptive = NON_DISRUPTIVE_TAGS.matcher(command.tag()).matches() || command.setsFunctionSetting();
        if (!nonDisruptive) {
            copyRequests.restart(changed.notReady());
        }
        steps.runEarly(step -> !nonDisruptive || (ANNOTATIONS.contains(step.kind()) && !command.is("GRANT", "REVOKE")));
        boolean withRows = !command.populatesView() || steps.inputsAreComplete(command);
        List<PendingSteps.TakenStep> takenSteps = nonDisruptive ? List.of() : steps.takeStepsNeedingRows();
        RewrittenTables rewritten = new RewrittenTables(target, command, context.scope(), copyRequests);
        rewritten.prepare(changed.rewritten());
        List<Long> absent = absentTables();
        ChangeReplay change = new ChangeReplay(
                context, changed, rewritten, new StaleRows(context, copyRequests, changed, steps, rewritten), withRows);
        boolean replayed = change.run();
        rewritten.report();
        steps.reinsert(takenSteps);
        if (command.is("DROP OWNED")) {
            context.runAsRole().revokeOwned();
        } else if (!withRows || command.is("REFRESH MATERIALIZED VIEW")) {
            command.relations().values().stream()
                    .filter(view ->
                            view.kind() == 'm' && (replayed || context.scope().isReplicated(view.oid())))
                    .forEach(view -> steps.refreshLater(view.name(), !withRows));
        }
        wasAlreadyReplayed = change.wasAlreadyReplayed();
        if (wasAlreadyReplayed) {
            copyRequests.restart(changed.withGeneratedValues());
        } else if (replayed) {
            createdTables.addAll(change.usedDefinitions() ? newReplicatedTables() : absent);
            copyRequests.restart(changed.withOtherMissingValues());
            command.delta().ifPresent(delta -> new BypassedConstraints(target, id).restoreValidated(delta.validated()));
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

    private List<Long> newReplicatedTables() {
        return command.created().stream()
                .filter(relation ->
                        relation.table().isPresent() && context.scope().hasOrGets(relation.oid()))
                .map(RelationInfo::oid)
                .toList();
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
        context.otherSubscriptions().usagesOfTables(names).forEach(claim -> taken.add(claim.relation()));
        return created.stream()
                .filter(table -> !taken.contains(mapping.targetName(table.name())))
                .map(Table::oid)
                .toList();
    }
}
