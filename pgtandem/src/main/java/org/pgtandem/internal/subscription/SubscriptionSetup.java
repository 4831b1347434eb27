package org.pgtandem.internal.subscription;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toCollection;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.check.FilterChecks;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Provisioner;
import org.pgtandem.internal.source.PublishedTable;
import org.pgtandem.internal.source.SlotSnapshot;
import org.pgtandem.internal.source.TableSizes;
import org.pgtandem.internal.source.dump.AdoptedObjects;
import org.pgtandem.internal.subscription.tables.SchemaPlanner;
import org.pgtandem.internal.target.schema.Baseline;
import org.pgtandem.internal.target.store.NewTable;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.target.store.TableLifecycle;
import org.pgtandem.internal.target.store.Upstream;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sets up a subscription that is stored but not yet running. The {@link Provisioner} prepares the source. This class
 * chooses the tables, and stores on the target the state that belongs to the new slot.
 *
 * <p>Nothing depends on the slot until the last transaction, which stores the list of tables, the schema steps and the
 * position together. After a crash before that transaction, everything is done again with a new slot.
 */
final class SubscriptionSetup {
    private static final Logger LOG = LoggerFactory.getLogger(SubscriptionSetup.class);

    /**
     * How often the setup is tried. The application's DDL can make an attempt fail, or create tables that it has
     * not published. In the last attempt a failure blocks, and such tables are left out.
     */
    private static final int MAX_DUMPS = 10;

    private static final int MAX_ATTEMPTS = 3;

    private final CommandContext context;
    private final StoredSubscription subscription;
    private final SubscriptionSettings settings;
    private final Scope scope;
    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionState state;
    private final Provisioner provisioner;
    private final Mapping mapping;
    private final Map<Long, Filter> filters = new HashMap<>();
    private List<Long> adopted = List.of();

    SubscriptionSetup(
            CommandContext context,
            StoredSubscription subscription,
            Scope scope,
            PgConnection source,
            PgConnection target) {
        this.context = context;
        this.subscription = subscription;
        this.settings = subscription.settings();
        this.mapping = Mapping.of(context);
        this.scope = scope;
        this.source = source;
        this.target = target;
        this.state = subscription.state(target);
        this.provisioner = Provisioner.of(context, source, subscription);
    }

    void run() {
        Upstream.save(source, target, subscription.id());
        // Check for a replication loop again: two runs in opposite directions that start together both pass the
        // preflight checks.
        Upstream.findLoop(source, target).ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
        provisioner.register();
        for (int attempt = 1; attempt < MAX_ATTEMPTS; attempt++) {
            try {
                if (tryOnce(false)) {
                    return;
                }
            } catch (DatabaseException | PgtandemException failure) {
                if (Failures.isTransient(failure)) {
                    throw failure;
                }
                LOG.debug("setting up starts over", failure);
            }
        }
        tryOnce(true);
    }

    private boolean tryOnce(boolean lastAttempt) {
        provisioner.publish(this::chooseTables);
        return provisioner.withNewSlot(
                scope, context.source(), target::requireAlive, start -> tryStore(start, lastAttempt));
    }

    /**
     * Stores the tables, the schema steps and the position. Returns false, having stored nothing, if some tables were
     * created too late to be published and this is not the last attempt.
     */
    private boolean tryStore(SlotSnapshot start, boolean lastAttempt) {
        PgConnection reader = start.reader();
        Map<Long, Long> memberships = start.memberships();
        Selection.Chosen selected = settings.selection().apply(new Relations(reader, adopted));
        List<Table> tables = Tables.read(reader, selected.tableOids()).values().stream()
                .filter(table -> table.unlogged() || memberships.containsKey(table.oid()))
                // A table that the event triggers have published meanwhile would lack its parent's filter.
                .filter(table -> filters.containsKey(table.oid())
                        || filters.values().stream().allMatch(Filter::isNone))
                .collect(toCollection(ArrayList::new));
        if (tables.size() < selected.tables().size() && !lastAttempt) {
            return false;
        }
        List<Long> parents = selectedParents(selected.relations());
        SchemaPlanner schema = new SchemaPlanner(context, subscription, source, reader, target);
        List<SchemaStep> steps = planWithoutChangingTables(schema, start, selected, tables, parents);
        Selection.Chosen chosen = chooseExactly(selected, tables, parents);
        target.inTransaction(() -> {
            new OtherSubscriptions(target, subscription)
                    .requireNotWrittenByOthers(tables.stream()
                            .map(table -> mapping.targetName(table.name()))
                            .toList());
            storeTables(reader, tables, memberships);
            state.relations().expect(schema.otherRelations(chosen));
            state.steps().insert(steps);
            state.members().saveAddedParents(parents);
            if (Baseline.isNeeded(settings)) {
                new Baseline(new BothSides<>(reader, target), subscription).acceptAll();
                state.roles().renamedOn(reader);
            }
            markRunning(target, subscription, start);
        });
        context.reached(FaultPoint.TABLES_LISTED);
        LOG.info("created slot {} for {} tables", subscription.objectName(), tables.size());
        return true;
    }

    /**
     * Plans the schema. A table that DDL has altered or dropped since the snapshot cannot be dumped, and is removed from the
     * list. The audit adds it later if it still exists, so that migrations of some tables do not hold up all the others.
     */
    private List<SchemaStep> planWithoutChangingTables(
            SchemaPlanner schema,
            SlotSnapshot start,
            Selection.Chosen selected,
            List<Table> tables,
            List<Long> parents) {
        for (int attempt = 1; ; attempt++) {
            try {
                return schema.planAll(
                        start.name(),
                        chooseExactly(selected, tables, parents),
                        copiesLargeObjects(start.reader(), settings));
            } catch (PgtandemException failure) {
                if (attempt == MAX_DUMPS
                        || !tables.removeIf(table -> schema.changedTables().contains(table.oid()))) {
                    throw failure;
                }
                LOG.debug("reading the schema again, without the tables that DDL has changed", failure);
            }
        }
    }

    private Selection.Chosen chooseExactly(Selection.Chosen selected, List<Table> tables, List<Long> parents) {
        return settings.selection()
                .chooseExactly(
                        selected.relations(),
                        Stream.concat(tables.stream().map(Table::oid), parents.stream())
                                .toList());
    }

    private List<PublishedTable> chooseTables() {
        adopted = AdoptedObjects.find(source, target).relations();
        Selection.Chosen chosen = settings.selection().apply(new Relations(source, adopted));
        Mapping filtering = mapping.withFilters(state.filters().all());
        chosen.tables().forEach(table -> filters.put(table.oid(), filtering.filterOf(chosen.relations(), table)));
        List<Table> tables = Tables.read(source, chosen.tableOids()).values().stream()
                .filter(table -> !table.unlogged())
                .toList();
        tables.forEach(table -> FilterChecks.requirePublishable(source, table, filterOf(table)));
        return tables.stream()
                .map(table -> filterOf(table).toPublishedTable(table))
                .toList();
    }

    /**
     * Returns the partitioned tables that are themselves selected. Their future partitions are replicated whatever
     * their names.
     */
    private List<Long> selectedParents(Relations relations) {
        Set<Relation> excluded = settings.selection().excluded(relations);
        return settings.selection().included(relations).stream()
                .filter(relation -> relation.kind() == 'p' && !excluded.contains(relation))
                .map(Relation::oid)
                .toList();
    }

    private void storeTables(PgConnection reader, List<Table> tables, Map<Long, Long> memberships) {
        Map<Long, TableSizes.Size> sizes =
                TableSizes.read(reader, tables.stream().map(Table::oid).toList());
        TableLifecycle lifecycle = subscription.state(target).lifecycle();
        for (Table table : tables) {
            TableSizes.Size size = requireNonNull(sizes.get(table.oid()));
            lifecycle.selected(
                    new NewTable(table, mapping.table(table, source.major(), filterOf(table)), size),
                    memberships.getOrDefault(table.oid(), 0L));
        }
    }

    /**
     * Stores the new slot's start position and marks the subscription as running. Call this inside a transaction on the
     * target.
     */
    static void markRunning(PgConnection target, StoredSubscription subscription, SlotSnapshot start) {
        PgConnection reader = start.reader();
        String version = start.publicationVersion();
        subscription
                .state(target)
                .position()
                .startAt(
                        start.consistentPoint(),
                        Instant.ofEpochMilli(reader.queryLong("SELECT (extract(epoch FROM now()) * 1000)::int8")));
        new SubscriptionStore(target)
                .markRunning(
                        subscription.id(),
                        version,
                        copiesLargeObjects(reader, subscription.settings()) ? List.of("large objects") : List.of());
    }

    private Filter filterOf(Table table) {
        return filters.getOrDefault(table.oid(), Filter.NONE);
    }

    private static boolean copiesLargeObjects(PgConnection reader, SubscriptionSettings settings) {
        return settings.selection().includes().isEmpty()
                && reader.queryBoolean("SELECT true FROM pg_largeobject_metadata LIMIT 1");
    }
}
