package org.pgtandem.internal.subscription.tables;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.source.TableSizes;
import org.pgtandem.internal.target.store.MemberStore;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.util.Lists;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns requests into changes of the tables' stored states, one at a time and in order, each in one transaction. */
public final class RequestProcessor {
    private static final Logger LOG = LoggerFactory.getLogger(RequestProcessor.class);

    /** Runs work at a moment when these tables' states may change. The work fills the list. */
    public interface Gate {
        void pass(List<Long> changed, Runnable work);
    }

    private final CommandContext context;
    private final StoredSubscription subscription;
    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionState state;
    private final ProblemReporter reporter;
    private final RequestStore requests;
    private final TableStore tables;
    private final MemberStore members;

    public RequestProcessor(
            CommandContext context,
            StoredSubscription subscription,
            PgConnection source,
            PgConnection target,
            ProblemReporter reporter) {
        this.context = context;
        this.subscription = subscription;
        this.source = source;
        this.target = target;
        this.state = subscription.state(target);
        this.reporter = reporter;
        this.requests = state.requests();
        this.tables = state.tables();
        this.members = state.members();
    }

    /** Returns the tables whose states have changed. */
    public List<Long> takeAll(Gate gate) {
        List<Long> all = new ArrayList<>();
        for (RequestStore.Request request : requests.pending()) {
            if (!request.tables().isEmpty()) {
                all.addAll(take(request, gate));
            }
        }
        return all;
    }

    /** Adds tables that nobody has asked for by name, unless they have been removed. Returns those that were new. */
    public List<Long> adopt(List<Relation> found, Gate gate) {
        Map<Long, TableName> named = found.stream().collect(Collectors.toMap(Relation::oid, Relation::name));
        Supplier<List<Long>> change = add(new RequestStore.Request(0, RequestStore.Kind.ADD, named));
        List<Long> changed = new ArrayList<>();
        gate.pass(
                changed,
                () -> target.inTransaction(() -> {
                    named.keySet().removeAll(members.removed());
                    changed.addAll(change.get());
                }));
        changed.forEach(oid -> LOG.info("table {} is new on the source, and is added", named.get(oid)));
        return changed;
    }

    private List<Long> take(RequestStore.Request request, Gate gate) {
        // What has to be asked of the source is asked first, so that the applier pauses only for the target.
        Supplier<List<Long>> change = switch (request.kind()) {
            case RESYNC, REPAIR -> resync(request);
            case ADD, REPLACE -> add(request);
            case REMOVE -> () -> remove(request);
            case WAIT, ALL, SEQUENCES, SNAPSHOTS -> List::of;
        };
        List<Long> changed = new ArrayList<>();
        gate.pass(
                changed,
                () -> target.inTransaction(() -> {
                    if (requests.remove(request.number())) {
                        changed.addAll(change.get());
                    }
                }));
        context.reached(FaultPoint.REQUEST_TAKEN);
        changed.forEach(oid -> reporter.clear(ProblemStore.ofTable(oid)));
        LOG.info(
                "request to {} {}",
                request.kind().name().toLowerCase(Locale.ROOT),
                Lists.some(request.tables().values()));
        return changed;
    }

    private Supplier<List<Long>> resync(RequestStore.Request request) {
        Map<Long, Long> memberships = new Publication(source, subscription).memberships();
        return () -> {
            List<Long> group = tables.requeue(request.tables().keySet());
            if (request.kind() == RequestStore.Kind.REPAIR) {
                tables.markToBeMended(request.tables().keySet());
            }
            members.republish(
                    tables.some(request.tables().keySet()).stream()
                            .filter(table ->
                                    table.streams() && memberships.getOrDefault(table.oid(), 0L) != table.membership())
                            .map(StoredTable::oid)
                            .toList(),
                    request.number());
            return group;
        };
    }

    private Supplier<List<Long>> add(RequestStore.Request request) {
        Relations relations = new Relations(source, request.tables().keySet());
        Mapping mapping = Mapping.of(context)
                .withFilters(subscription.state(target).filters().all());
        Map<Long, Table> current = Tables.read(source, request.tables().keySet());
        Map<Long, TableSizes.Size> sizes = TableSizes.read(source, current.keySet());
        boolean replace = request.kind() == RequestStore.Kind.REPLACE;
        return () -> {
            List<Long> joined = new ArrayList<>();
            request.tables().forEach((oid, name) -> {
                Table table = current.get(oid);
                TableSizes.Size size = sizes.get(oid);
                Optional<Relation> relation = relations.find(oid);
                if (table == null || size == null || relation.isEmpty()) {
                    LOG.warn("table {} was dropped on the source before it could be added", name);
                } else if (members.join(
                        table,
                        mapping.table(table, source.major(), mapping.filterOf(relations, relation.get())),
                        size.bytes(),
                        size.rows(),
                        request.number(),
                        replace)) {
                    joined.add(oid);
                    if (!replace) {
                        tables.requeue(List.of(oid));
                    }
                }
            });
            // Tables whose rows are replaced switch together, as in a resync.
            return replace ? tables.requeue(joined) : joined;
        };
    }

    private List<Long> remove(RequestStore.Request request) {
        List<Long> oids = List.copyOf(request.tables().keySet());
        members.leave(oids, request.number());

        return oids;
    }
}
