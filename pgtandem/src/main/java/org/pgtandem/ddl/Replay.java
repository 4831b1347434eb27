package org.pgtandem.ddl;

import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Sql;
import org.pgtandem.schema.CodeOwner;
import org.pgtandem.state.AcceptedStore;
import org.pgtandem.state.EventTriggers;
import org.pgtandem.state.HeldBack;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.SubscriptionStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Replays commands on the target, inside the applier's transaction and on its thread. */
public final class Replay {
    private static final Logger LOG = LoggerFactory.getLogger(Replay.class);

    private final StoredSubscription subscription;
    private final Supplier<Database> source;
    private final int sourceMajor;
    private final Consumer<List<Long>> cancel;
    private final DdlHistory history = new DdlHistory();

    /**
     * @param source asked for only when what was recorded of a command does not suffice
     * @param cancel ends the attempts to copy these tables
     */
    public Replay(
            StoredSubscription subscription, Supplier<Database> source, int sourceMajor, Consumer<List<Long>> cancel) {
        this.subscription = subscription;
        this.source = source;
        this.sourceMajor = sourceMajor;
        this.cancel = cancel;
    }

    public DdlLog newLog(int xid, Lsn commit) {
        return new DdlLog(subscription.id(), xid, commit);
    }

    public DdlHistory history() {
        return history;
    }

    /** @param requeued the tables that are now to be copied */
    public record Result(boolean carried, Set<Long> requeued) {}

    /** Call with all earlier rows written. */
    public Result run(Database target, Command command) {
        try {
            return EventTriggers.withoutCarried(target, () -> replay(target, command));
        } catch (DatabaseException failure) {
            if (failure.isPassing()) {
                throw failure;
            }
            throw command.blocked(
                    "could not replay " + command.tag() + " on the target, at " + command.commit(),
                    failure.explanation() + ".",
                    (failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)
                                    ? "It runs as role "
                                            + Sql.readable(
                                                    command.circumstances().role())
                                            + (subscription.settings().noOwner()
                                                    ? ", for which --no-owner puts ours, or the one named "
                                                            + CodeOwner.PREFIX + "*"
                                                    : "")
                                            + ". If the statement takes a superuser, or that role is one or can become one,"
                                            + " connect to the target as a superuser. Otherwise grant that role the"
                                            + " privilege that is named, and let ours act for it"
                                    : "Remove the cause on the target")
                            + "; it is then retried. Or make the change by hand");
        }
    }

    private Result replay(Database target, Command command) {
        String id = subscription.id();
        HeldBack held = new HeldBack(target, id);
        held.requireNoneLive();

        Reach reach = new Reach(target, id, command);
        Copies copies = new Copies(target, id, cancel);
        ChangedTables changed = new ChangedTables(target, command, reach);
        Dialect dialect = new Dialect(sourceMajor, target.major());
        Execution execution = new Execution(target, source, subscription, dialect, command, reach, copies, changed);
        Outcome outcome = decide(target, command, reach, execution);
        if (outcome != Outcome.CARRIED) {
            copies.restart(changed.withMadeValues());
        }
        copies.restart(reach.membersAmong(command.droppedRelations()).stream()
                .filter(table -> !table.isReady())
                .toList());
        new Bookkeeper(target, id, sourceMajor, command, reach, copies, changed).record(outcome, execution);
        // Only now is a new or renamed table known as ours.
        held.take();
        history.add(command, outcome);

        return new Result(outcome == Outcome.CARRIED, copies.requeued());
    }

    private Outcome decide(Database target, Command command, Reach reach, Execution execution) {
        if (new SubscriptionStore(target).skipsDdl(subscription.id(), command.key())) {
            LOG.warn("skipped {}, as asked", command.summary());
            // What the user has chosen to go without must not block a second time, as drift.
            new AcceptedStore(target, subscription.id())
                    .noteSkip(command.text().map(SqlText::names).orElse(Set.of()));
            return Outcome.SKIPPED;
        }
        command.failure().ifPresent(cause -> {
            throw command.blocked(
                    "our trigger on the source could not record a " + command.tag(), "The source said: " + cause + ".");
        });
        if (reach.includesCommand()) {
            return execution.run();
        }
        command.created().stream()
                .filter(relation -> relation.selected() && !relation.isTable() && relation.kind() != 'S')
                .forEach(relation ->
                        LOG.warn("left out {}, because it depends on what is not replicated", relation.name()));
        return Outcome.LEFT_OUT;
    }
}
