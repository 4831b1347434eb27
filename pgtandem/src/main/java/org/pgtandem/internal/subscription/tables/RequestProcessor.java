package org.pgtandem.internal.subscription.tables;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.pgtandem.internal.mapping.Filter;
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
import org.pgtandem.internal.target.store.NewTable;
import org.pgtandem.internal.target.store.ProblemReporter;
import org.pgtandem.internal.target.store.ProblemStore;
import org.pgtandem.internal.target.store.PublishingCause;
import org.pgtandem.internal.target.store.RequestStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.TableLifecycle;
import org.pgtandem.internal.util.Lists;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Turns requests into changes of the tables' stored states. Requests are processed in order, each in its own
 * transaction.
 */
public final class RequestProcessor {
    private static final Logger LOG = LoggerFactory.getLogger(RequestProcessor.class);

    private final CommandContext context;
    private final StoredSubscription subscription;
    private final PgConnection source;

    private final SubscriptionState state;
    private final ProblemReporter reporter;
    private final TableLifecycle lifecycle;

    /** @param lifecycle must use the same connection as {@code state} */
    public RequestProcessor(
            CommandContext context,
            StoredSubscription subscription,
            PgConnection source,
            SubscriptionState state,
            TableLifecycle lifecycle,
            ProblemReporter reporter) {
        this.context = context;
        this.subscription = subscription;
        this.source = source;
        this.state = state;
        this.lifecycle = lifecycle;
        this.reporter = reporter;
    }

    /** Processes all pending requests that name tables, and returns the tables whose states have changed. */
    public List<Long> processAll() {
        List<Long> all = new ArrayList<>();
        for (RequestStore.Request request : state.requests().pending()) {
            if (!request.tables().isEmpty()) {
                process(request, all::addAll);
            }
        }
        return all;
    }

    /**
     * Adds tables that are new on the source, without a request. Tables that were removed from the subscription are
     * left out.
     */
    public void addNewTables(List<Relation> found) {
        Map<Long, TableName> named = found.stream().collect(Collectors.toMap(Relation::oid, Relation::name));
        Consumer<TableLifecycle> add = prepareAdd(new RequestStore.Request(0, RequestStore.Kind.ADD, named));
        lifecycle.applyRequest(
                lifecycleInPause -> {
                    named.keySet().removeAll(state.members().removed());
                    add.accept(lifecycleInPause);
                },
                changed -> changed.stream()
                        .filter(named::containsKey)
                        .forEach(oid -> LOG.info("table {} is new on the source, and is added", named.get(oid))));
    }

    private void process(RequestStore.Request request, Consumer<List<Long>> onChanged) {
        // The source is queried first, so that the applier pauses only for the work on the target.
        Consumer<TableLifecycle> transition = switch (request.kind()) {
            case RESYNC, REPAIR -> prepareResync(request);
            case ADD, REPLACE -> prepareAdd(request);
            case REMOVE ->
                lifecycleInPause -> lifecycleInPause.removed(
                        request.tables().keySet(), PublishingCause.ofRequest(request.number()));
            case WAIT, ALL, SEQUENCES, SCHEMA, SNAPSHOTS -> lifecycleInPause -> {};
        };
        lifecycle.applyRequest(
                lifecycleInPause -> {
                    if (state.requests().remove(request.number())) {
                        transition.accept(lifecycleInPause);
                    }
                },
                changed -> {
                    context.reached(FaultPoint.REQUEST_TAKEN);
                    changed.forEach(oid -> reporter.clear(ProblemStore.tableSubject(oid)));
                    LOG.info(
                            "request to {} {}",
                            request.kind().name().toLowerCase(Locale.ROOT),
                            Lists.abbreviate(request.tables().values()));
                    onChanged.accept(changed);
                });
    }

    private Consumer<TableLifecycle> prepareResync(RequestStore.Request request) {
        Map<Long, Long> memberships = new Publication(source, subscription).memberships();
        return lifecycleInPause -> {
            lifecycleInPause.resyncRequested(request.tables().keySet(), request.kind() == RequestStore.Kind.REPAIR);
            lifecycleInPause.unpublished(
                    state.tables().withOids(request.tables().keySet()).stream()
                            .filter(table -> table.logged()
                                    && memberships.getOrDefault(table.oid(), 0L) != table.publicationRelOid())
                            .map(StoredTable::oid)
                            .toList(),
                    PublishingCause.ofRequest(request.number()));
        };
    }

    private Consumer<TableLifecycle> prepareAdd(RequestStore.Request request) {
        Relations relations = new Relations(source, request.tables().keySet());
        Mapping mapping = Mapping.of(context).withFilters(state.filters().all());
        Map<Long, Table> current = Tables.read(source, request.tables().keySet());
        Map<Long, TableSizes.Size> sizes = TableSizes.read(source, current.keySet());
        return lifecycleInPause -> {
            List<NewTable> wanted = new ArrayList<>();
            request.tables().forEach((oid, name) -> {
                Table table = current.get(oid);
                TableSizes.Size size = sizes.get(oid);
                Optional<Relation> relation = relations.find(oid);
                if (table == null || size == null || relation.isEmpty()) {
                    LOG.warn("table {} was dropped on the source before it could be added", name);
                } else {
                    Filter filter = mapping.filterOf(relations, relation.get());
                    wanted.add(new NewTable(table, mapping.table(table, source.major(), filter), size));
                }
            });
            lifecycleInPause.addRequested(
                    wanted, PublishingCause.ofRequest(request.number()), request.kind() == RequestStore.Kind.REPLACE);
        };
    }
}
