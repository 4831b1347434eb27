package org.pgtandem.internal.subscription.command;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.ddl.DdlLog;
import org.pgtandem.internal.subscription.audit.SchemaAudit;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/** The commands that need only the target: each leaves word for the run, and returns. */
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

    /** Returns the tables. It needs no source, so it can be asked for while a failover is still under way. */
    public List<String> resyncAll() {
        resyncSequences();
        RequestStore requests = state.requests();
        // While a slot is being made, everything is yet to be copied anyway.
        if (subscription.phase() == StoredSubscription.Phase.RUNNING
                && !subscription.settings().onlySequences()) {
            target.inTransaction(() -> {
                requests.add(RequestStore.Kind.ALL, Map.of());
                state.problems().clear(ProblemStore.WAL_LIMIT);
            });
        }
        return requests.membersOnceDone().values().stream()
                .map(TableName::toString)
                .toList();
    }

    /** Returns what is passed over: what blocks the stream, or else the first open difference. */
    public Problem skip() {
        return state.problems().all().stream()
                .filter(ProblemStore.Entry::blocking)
                .map(ProblemStore.Entry::problem)
                .filter(each -> isDdl(each) || each.conflict().isPresent())
                .findFirst()
                .map(this::passOver)
                .orElseGet(this::acceptFirst);
    }

    /** Accepts one difference for each name, or none if a name is wrong. Returns them. */
    public List<Problem> accept(List<String> names) {
        DifferenceStore differences = state.differences();
        List<DifferenceStore.Entry> known = Stream.concat(differences.open().stream(), differences.accepted().stream())
                .toList();
        List<String> meant =
                names.stream().map(name -> resolve(name, known)).distinct().toList();
        target.inTransaction(() -> meant.forEach(differences::accept));
        state.requests().announce();
        return known.stream()
                .filter(entry -> meant.contains(entry.name()))
                .map(entry -> Problem.of(entry.toString(), null, null))
                .toList();
    }

    private Problem acceptFirst() {
        DifferenceStore.Entry first =
                state.differences().open().stream().findFirst().orElseThrow(this::nothingToSkip);
        return accept(List.of(first.name())).get(0);
    }

    /** The whole name of a difference. Its end is enough where that tells it from the others, as in {@code public.orders}. */
    private static String resolve(String given, List<DifferenceStore.Entry> known) {
        List<String> all =
                known.stream().map(DifferenceStore.Entry::name).distinct().toList();
        List<String> fitting = all.contains(given)
                ? List.of(given)
                : all.stream()
                        .filter(name -> name.endsWith(" " + given) || name.endsWith("." + given))
                        .toList();
        if (fitting.size() != 1) {
            throw PgtandemException.refused(
                    (fitting.isEmpty() ? "no known difference is called " : "several differences go by ")
                            + Sql.literal(given),
                    all.isEmpty() ? null : Lists.lines(fitting.isEmpty() ? all : fitting),
                    all.isEmpty() ? "`pgtandem verify` looks for differences." : "Give one of these names, in quotes.");
        }
        return fitting.get(0);
    }

    private Problem passOver(Problem problem) {
        if (isDdl(problem)) {
            store.skipDdl(subscription.id(), problem.key().orElseThrow());
        } else if (!skipTransaction(problem)) {
            throw nothingToSkip();
        }
        state.requests().announce();
        return problem;
    }

    /** Returns false if the run has got past it since. Only a change that was kept aside has no position. */
    private boolean skipTransaction(Problem problem) {
        if (problem.position().isPresent()) {
            return state.position().skip(Lsn.parse(problem.position().get()));
        }
        long xid = problem.conflict().orElseThrow().transaction();
        return state.tables().notReady().stream()
                .filter(table -> problem.table().equals(Optional.of(table.name().toString())))
                .findFirst()
                .map(table -> state.conflicts().skipKept(table.oid(), xid))
                .orElse(false);
    }

    private static boolean isDdl(Problem problem) {
        return problem.key()
                .filter(key -> key.startsWith(DdlLog.KEY_PREFIX) && !key.equals(SchemaAudit.DIFFERENCES_KEY))
                .isPresent();
    }

    private PgtandemException nothingToSkip() {
        return PgtandemException.refused(
                "no conflict or DDL is blocking subscription " + Sql.literal(subscription.name()),
                null,
                "See `pgtandem status`.");
    }
}
