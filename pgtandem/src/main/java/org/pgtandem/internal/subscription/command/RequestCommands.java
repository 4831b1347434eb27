package org.pgtandem.internal.subscription.command;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.FailureOrigin;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * The commands that need only the target. Each stores a request for the {@code run} process, and returns without
 * waiting.
 */
public final class RequestCommands {
    private final PgConnection target;
    private final SubscriptionStore store;
    private final StoredSubscription subscription;
    private final SubscriptionState state;

    public RequestCommands(PgConnection target, String name) {
        this.target = target;
        this.store = new SubscriptionStore(target);
        this.subscription = store.require(name);
        this.state = subscription.state(target);
        subscription.requireActive();
    }

    public void setPaused(boolean paused) {
        store.setPaused(subscription.id(), paused);
    }

    public void resyncSequences() {
        new Fence(target).requireNoCutoverOf(subscription.id());
        state.requests().add(RequestStore.Kind.SEQUENCES, Map.of());
    }

    /**
     * Requests a new copy of all tables, and returns their names. This needs no source, so it works while a failover is
     * still in progress.
     */
    public List<String> resyncAll() {
        resyncSequences();
        RequestStore requests = state.requests();
        // While the slot is being created, everything is still to be copied anyway.
        if (subscription.phase() == StoredSubscription.Phase.RUNNING
                && !subscription.settings().onlySequences()) {
            target.inTransaction(() -> {
                requests.add(RequestStore.Kind.ALL, Map.of());
                requests.add(RequestStore.Kind.SCHEMA, Map.of());
                state.problems().clear(ProblemStore.WAL_LIMIT);
            });
        }
        return requests.tablesAfterPendingRequests().values().stream()
                .map(TableName::toString)
                .toList();
    }

    /**
     * Skips the DDL or conflict that blocks the stream, or else accepts the first open difference. Returns what was
     * skipped or accepted.
     */
    public Problem skip() {
        return state.problems().all().stream()
                .filter(ProblemStore.Entry::blocking)
                .filter(entry -> entry.origin().ddlSkipId().isPresent()
                        || entry.problem().conflict().isPresent())
                .findFirst()
                .map(this::skipBlockingChange)
                .orElseGet(this::acceptFirst);
    }

    /** Accepts the differences with these names, and returns them. If any name is wrong, none is accepted. */
    public List<Problem> accept(List<String> names) {
        DifferenceStore differences = state.differences();
        List<DifferenceStore.Entry> known = Stream.concat(
                        differences.unresolved().stream(), differences.accepted().stream())
                .toList();
        List<String> fullNames =
                names.stream().map(name -> resolve(name, known)).distinct().toList();
        target.inTransaction(() -> fullNames.forEach(differences::accept));
        state.requests().notifyRun();
        return known.stream()
                .filter(entry -> fullNames.contains(entry.name()))
                .map(entry -> Problem.of(entry.toString(), null, null))
                .toList();
    }

    private Problem acceptFirst() {
        DifferenceStore.Entry first =
                state.differences().unresolved().stream().findFirst().orElseThrow(this::nothingToSkip);
        return accept(List.of(first.name())).get(0);
    }

    /**
     * Returns the full name of the difference that the user means. A suffix such as {@code public.orders} is enough if
     * it is unambiguous.
     */
    private static String resolve(String given, List<DifferenceStore.Entry> known) {
        List<String> all =
                known.stream().map(DifferenceStore.Entry::name).distinct().toList();
        List<String> matching = all.contains(given)
                ? List.of(given)
                : all.stream()
                        .filter(name -> name.endsWith(" " + given) || name.endsWith("." + given))
                        .toList();
        if (matching.size() != 1) {
            throw PgtandemException.refused(
                    (matching.isEmpty() ? "no known difference is called " : "several differences match ")
                            + Sql.literal(given),
                    all.isEmpty() ? null : Lists.abbreviateAsLines(matching.isEmpty() ? all : matching),
                    all.isEmpty() ? "`pgtandem verify` looks for differences." : "Give one of these names, in quotes.");
        }
        return matching.get(0);
    }

    private Problem skipBlockingChange(ProblemStore.Entry entry) {
        Optional<String> ddlSkipId = entry.origin().ddlSkipId();
        if (ddlSkipId.isPresent()) {
            store.skipDdl(subscription.id(), ddlSkipId.get());
        } else if (!skipTransaction(entry)) {
            throw nothingToSkip();
        }
        state.requests().notifyRun();
        return entry.problem();
    }

    /**
     * Marks the conflicting transaction to be skipped. Returns false if the applier has passed it since the error was
     * stored.
     */
    private boolean skipTransaction(ProblemStore.Entry entry) {
        FailureOrigin origin = entry.origin();
        if (origin.hasCommit()) {
            return state.position().skip(origin.commit());
        }
        // The commit LSN of a buffered change is not known, so its transaction is identified by its xid.
        OptionalLong table = origin.bufferedTable();
        long xid = entry.problem().conflict().orElseThrow().transaction();
        return table.isPresent()
                && state.tables().notReady().stream().anyMatch(each -> each.oid() == table.getAsLong())
                && state.conflicts().skipBufferedTransaction(table.getAsLong(), xid);
    }

    private PgtandemException nothingToSkip() {
        return PgtandemException.refused(
                "no conflict or DDL is blocking subscription " + Sql.literal(subscription.name()),
                null,
                "See `pgtandem status`.");
    }
}
