package org.pgtandem.internal.target.ddl;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a command's own statement on the target, as the role that ran it. This is for what {@link DeltaReplay} cannot do. */
final class TextReplay {
    private static final Logger LOG = LoggerFactory.getLogger(TextReplay.class);

    private static final String[] UNDEFINED_OBJECT_STATES = {DatabaseException.UNDEFINED_TABLE, "42704", "42883"};

    private final PgConnection target;
    private final DdlCommand command;
    private final DdlScope scope;
    private final RunAsRole runAsRole;
    private final OtherSubscriptions otherSubscriptions;
    private final SqlText script;
    private final CheckedDdl statement;
    private final Consumer<SqlText> execution;
    private boolean recoverable = true;
    private boolean privilegesSynced;

    /** @param guard runs an attempt, and makes it fail if it has done more than it may */
    TextReplay(ReplayContext context, SqlText script, ChangedTables changed, Consumer<Runnable> guard) {
        this.target = context.target();
        this.command = context.command();
        this.scope = context.scope();
        this.script = script;
        this.runAsRole = context.runAsRole();
        this.otherSubscriptions = context.otherSubscriptions();
        this.statement = new CheckedDdl(target, context.subscription().id(), command.tag(), changed.sqlNames(), script);
        TargetOnlyObjects targetOnly = context.targetOnlyObjects();
        this.execution = text -> guard.accept(() ->
                targetOnly.guardStatement(text, () -> guardOtherSources(() -> runAsRole.run(text, false))));
    }

    String key() {
        return script.text();
    }

    /** Runs the statement once. If it is recoverable, the transaction stays usable after a failure. */
    void run(boolean isRecoverable) {
        this.recoverable = isRecoverable;
        runAsRole.createRolesFor(script);
        statement.run(this::execute, recoverable);
        LOG.debug("replayed {}", script);
    }

    /** Removes the cause of a failure if that loses nothing. Returns whether a retry may now succeed. */
    boolean adaptTo(DatabaseException failure) {
        return (failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)
                        && (syncPrivileges() || runAsRole.switchToOurRole(script)))
                || statement.bypassCauseOf(failure, this::execute);
    }

    /**
     * Whether a failure shows only that the target has no need of the statement. As in the first copy, what depends on an
     * unselected table is left out.
     */
    boolean canBeLeftOut(DatabaseException failure) {
        if (ExtensionCommands.isHarmlessFailure(target, command, script, failure)) {
            LOG.info("left out, because the target has no need of it: {}", script);
            return true;
        }
        if (command.is("ALTER FOREIGN DATA WRAPPER")
                && script.contains("owner", "to")
                && failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
            LOG.warn(
                    "left out, because the role is no superuser on the target; the owners are compared later: {}",
                    script);
            return true;
        }
        boolean movesPartition = (script.contains("attach", "partition") || script.contains("detach", "partition"))
                && command.relations().keySet().stream().anyMatch(oid -> !scope.isReplicated(oid));
        boolean hasSeveralActions = command.is("ALTER TABLE") && script.contains(",");
        if (!failure.hasState(UNDEFINED_OBJECT_STATES)
                || hasSeveralActions
                || !(movesPartition || scope.lacksDependencies())) {
            return false;
        }
        LOG.warn("left out, because it depends on what is not replicated: {}", script);
        return true;
    }

    private void execute(SqlText text) {
        if (recoverable) {
            target.inSavepoint(() -> execution.accept(text));
        } else {
            execution.accept(text);
        }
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

    /**
     * Gives the statement's role what it has got on the source without an event trigger firing, at most once for a command:
     * objects by REASSIGN OWNED, memberships, and privileges on the database. Returns whether there was anything.
     */
    private boolean syncPrivileges() {
        if (privilegesSynced) {
            return false;
        }
        privilegesSynced = true;
        Set<String> named = new HashSet<>(command.names());
        command.relations()
                .values()
                .forEach(relation -> named.addAll(
                        List.of(relation.name().schema(), relation.name().name())));
        boolean ownersDiffered = runAsRole.syncOwners(object -> {
            List<String> name = SqlText.of(object.name()).nameAt(0);
            return !name.isEmpty()
                    && named.contains(name.get(name.size() - 1))
                    && (!object.type().equals("table") || scope.resolvesOnTarget(name));
        });
        return runAsRole.syncRights() || ownersDiffered;
    }
}
