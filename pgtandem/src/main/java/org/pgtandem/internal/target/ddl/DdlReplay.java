package org.pgtandem.internal.target.ddl;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.pgtandem.internal.mapping.MappedDdl;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.pg.storage.UserEventTriggers;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.DdlLog;
import org.pgtandem.internal.source.ddl.NewTables;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.schema.CodeOwner;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Replays commands on the target, inside the applier's transaction and on its thread. */
public final class DdlReplay {
    private static final Logger LOG = LoggerFactory.getLogger(DdlReplay.class);

    private final StoredSubscription subscription;
    private final Mapping mapping;
    private final Supplier<PgConnection> source;
    private final int sourceMajor;
    private final Consumer<List<Long>> cancelCopies;
    private final DdlHistory history = new DdlHistory();

    /**
     * @param source called only when what the trigger recorded about a command is not enough
     * @param cancelCopies cancels the running copies of the given tables
     */
    public DdlReplay(
            StoredSubscription subscription,
            Mapping mapping,
            Supplier<PgConnection> source,
            int sourceMajor,
            Consumer<List<Long>> cancelCopies) {
        this.subscription = subscription;
        this.mapping = mapping;
        this.source = source;
        this.sourceMajor = sourceMajor;
        this.cancelCopies = cancelCopies;
    }

    public DdlLog newLog(int xid, Lsn commit) {
        return new DdlLog(subscription.id(), xid, commit);
    }

    public DdlHistory history() {
        return history;
    }

    /** @param requeued the source OIDs of the tables that now have to be copied */
    public record Result(boolean replayed, Set<Long> requeued) {}

    /** Replays a command, and updates the stored state to match. All earlier rows must have been written. */
    public Result run(PgConnection target, DdlCommand command) {
        try {
            // Planning our queries of the catalog anew for each command would take longer than most commands do.
            target.execute("SET LOCAL plan_cache_mode = force_generic_plan");
            Result result = UserEventTriggers.withoutReplicated(target, () -> replay(target, mapping.ddl(command)));
            target.execute("SET LOCAL plan_cache_mode = force_custom_plan");
            return result;
        } catch (DatabaseException failure) {
            if (failure.isTransientOrDiskFull()) {
                throw failure;
            }
            throw command.blocked(
                    "could not replay " + command.tag() + " on the target, at " + command.commit(),
                    failure.explanation() + ".",
                    (failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)
                                    ? "It runs as role "
                                            + Sql.readable(
                                                    command.sessionContext().role())
                                            + (subscription.settings().noOwner()
                                                    ? ", which --no-owner replaces with our role, or with the role named "
                                                            + CodeOwner.PREFIX + "*"
                                                    : "")
                                            + ". If the statement takes a superuser, or that role is one or can become one,"
                                            + " connect to the target as a superuser. Otherwise grant that role the"
                                            + " privilege that is named, and let ours act for it"
                                    : "Remove the cause on the target")
                            + "; it is then retried. Or make the change by hand");
        }
    }

    /**
     * Replays the commands that make some new tables as one. Returns empty, having changed nothing, if they have to be
     * replayed one by one.
     */
    public Optional<Result> tryRunMerged(PgConnection target, NewTables tables) {
        if (subscription.state(target).replayed().isShared()) {
            return Optional.empty();
        }
        List<Result> results = new ArrayList<>();
        try {
            DdlCommand merged = tables.merged();
            if (new SubscriptionStore(target).skipsDdl(subscription.id(), merged.skipId())) {
                return Optional.empty();
            }
            target.inSavepoint(() -> results.add(run(target, merged)));
        } catch (PgtandemException failure) {
            if (Failures.isTransient(failure)) {
                throw failure;
            }
            LOG.debug("could not create the new tables together", failure);
            return Optional.empty();
        }
        tables.commands().forEach(command -> history.addCreation(command));
        return Optional.of(results.get(0));
    }

    private Result replay(PgConnection target, MappedDdl mapped) {
        DdlCommand command = mapped.command();
        String id = subscription.id();
        SuspendedConstraints suspended = new SuspendedConstraints(target, id);
        suspended.requireAllSuspended();

        DdlScope scope = new DdlScope(target, id, command);
        CopyRequests copyRequests = new CopyRequests(target, id, cancelCopies);
        ChangedTables changed = new ChangedTables(target, command, scope);
        Dialect dialect = new Dialect(sourceMajor, target.major());
        CommandExecution execution = new CommandExecution(
                new ReplayContext(target, source, subscription, dialect, command, scope),
                mapping,
                copyRequests,
                changed);
        ReplayOutcome outcome = executeOrSkip(target, mapped, scope, execution);
        if (outcome != ReplayOutcome.CARRIED) {
            copyRequests.restart(changed.withGeneratedValues());
        }
        copyRequests.restart(scope.replicatedTablesAmong(command.droppedRelations()).stream()
                .filter(table -> !table.isReady())
                .toList());
        new DdlStateUpdater(target, id, mapping, sourceMajor, command, scope, copyRequests, changed)
                .record(outcome, execution);
        // This comes after the state update, because only then is a new or renamed table known to be replicated.
        suspended.suspend();
        history.add(command, outcome);

        return new Result(outcome == ReplayOutcome.CARRIED, copyRequests.requeued());
    }

    private ReplayOutcome executeOrSkip(
            PgConnection target, MappedDdl mapped, DdlScope scope, CommandExecution execution) {
        DdlCommand command = mapped.command();
        if (new SubscriptionStore(target).skipsDdl(subscription.id(), command.skipId())) {
            LOG.warn("skipped {}, as requested", command.summary());
            // Recording the skip keeps the resulting schema difference from blocking a second time, as drift.
            subscription
                    .state(target)
                    .baseline()
                    .recordSkip(command.text().map(SqlText::names).orElse(Set.of()));
            return ReplayOutcome.SKIPPED;
        }
        command.failure().ifPresent(cause -> {
            throw command.blocked(
                    "our trigger on the source could not record a " + command.tag(),
                    "The source reported: " + cause + ".");
        });
        if (scope.includesCommand()) {
            if (!mapped.replayable()) {
                throw command.blocked(
                        "cannot replay " + command.tag() + " on a target whose tables have other names",
                        "Its text has the source's names.");
            }
            return command.delta()
                    .map(delta -> new DeferredIndexes(target, subscription.id())
                            .around(delta.before(), delta.after(), execution::run))
                    .orElseGet(execution::run);
        }
        command.created().stream()
                .filter(relation -> relation.selected() && !relation.isTable() && relation.kind() != 'S')
                .forEach(relation ->
                        LOG.warn("left out {}, because it depends on what is not replicated", relation.name()));
        return ReplayOutcome.LEFT_OUT;
    }
}
