package org.pgtandem.internal.subscription;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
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
import org.pgtandem.internal.source.FullIdentities;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.source.Slot;
import org.pgtandem.internal.source.TableSizes;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.source.decode.SlotReader;
import org.pgtandem.internal.source.dump.AdoptedObjects;
import org.pgtandem.internal.source.store.SourceRegistry;
import org.pgtandem.internal.subscription.tables.SchemaPlanner;
import org.pgtandem.internal.target.schema.Baseline;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.target.store.Upstream;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes a subscription from its recorded intent to running.
 *
 * <p>Nothing depends on the slot until the last transaction, which stores the list of tables, the schema's steps and
 * the position together. After a crash before it, all this is done again with a new slot.
 */
final class SubscriptionSetup {
    private static final Logger LOG = LoggerFactory.getLogger(SubscriptionSetup.class);

    /**
     * The application's DDL can make a round fail, or create tables that it has missed. The last round blocks on a
     * failure, and goes on without such tables.
     */
    private static final int MOST_ROUNDS = 3;

    private final CommandContext context;
    private final StoredSubscription subscription;
    private final SubscriptionSettings settings;
    private final Scope scope;
    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionState state;
    private final Publication publication;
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
        this.publication = new Publication(source, subscription);
    }

    void run() {
        Upstream.note(source, target, subscription.id());
        // Two runs that begin together both pass their checks.
        Upstream.loop(source, target).ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
        register(context, subscription, source);
        for (int round = 1; round < MOST_ROUNDS; round++) {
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

    /** Makes the subscription known on the source, unless it is. */
    static void register(CommandContext context, StoredSubscription subscription, PgConnection source) {
        SubscriptionSettings settings = subscription.settings();
        new SourceRegistry(source, subscription.id())
                .register(subscription.name(), context.target().toString(), settings.keyless());
        if (settings.capturesDdl()) {
            new DdlCapture(source, subscription).install();
        }
        context.reached(FaultPoint.SUBSCRIBER_REGISTERED);
    }

    /** The source's record is a comment, which somebody's tool may have removed. */
    static void registerIfForgotten(CommandContext context, StoredSubscription subscription, PgConnection source) {
        if (new SourceRegistry(source, subscription.id()).find().isEmpty()) {
            register(context, subscription, source);
            // The triggers have logged nothing for it meanwhile.
            new DdlCapture(source, subscription).acceptInterruption("");
        }
    }

    private boolean tryOnce(boolean last) {
        Slot slot = new Slot(source, subscription);
        slot.drop();
        publish();
        // Creating the slot waits out every writer that began before the publication, so none can slip past it.
        String readerName = CommandContext.readerName(subscription.id());
        try (PgConnection replication = SlotReader.connectForCommands(scope, context.source(), readerName);
                PgConnection reader = scope.open(context.source(), readerName)) {
            // Whoever replaces a frozen run ends this connection, and cannot end those that were not open yet.
            target.requireAlive();
            Slot.Created created = slot.create(replication);
            context.reached(FaultPoint.SLOT_CREATED);
            created.importInto(reader);
            Map<Long, Long> memberships = new Publication(reader, subscription).memberships();
            Selection.Chosen selected = settings.selection().apply(new Relations(reader, adopted));
            List<Table> tables = Tables.read(reader, selected.tableOids()).values().stream()
                    .filter(table -> table.unlogged() || memberships.containsKey(table.oid()))
                    // One that the triggers have published meanwhile would be without its parent's filter.
                    .filter(table -> filters.containsKey(table.oid())
                            || filters.values().stream().allMatch(Filter::isNone))
                    .toList();
            if (tables.size() < selected.tables().size() && !last) {
                return false;
            }
            List<Long> parents = wholeParents(selected.relations());
            Selection.Chosen chosen = settings.selection()
                    .exactly(
                            selected.relations(),
                            Stream.concat(tables.stream().map(Table::oid), parents.stream())
                                    .toList());
            SchemaPlanner schema = new SchemaPlanner(context, subscription, source, reader, target);
            List<SchemaStep> steps = schema.forAll(created.snapshot(), chosen, copiesLargeObjects(reader, settings));
            target.inTransaction(() -> {
                new OtherSubscriptions(target, subscription)
                        .requireUnclaimed(tables.stream()
                                .map(table -> mapping.targetName(table.name()))
                                .toList());
                storeTables(reader, tables, memberships);
                state.relations().expect(schema.otherRelations(chosen));
                state.steps().insert(steps);
                state.members().saveAddedParents(parents);
                if (Baseline.isKept(settings)) {
                    new Baseline(new BothSides<>(reader, target), subscription).acceptAll();
                    state.roles().renamedOn(reader);
                }
                markRunning(reader, target, subscription, created);
            });
            context.reached(FaultPoint.TABLES_LISTED);
            LOG.info("created slot {} for {} tables", subscription.objectName(), tables.size());
            return true;
        }
    }

    private void publish() {
        publication.drop();
        adopted = AdoptedObjects.find(source, target).relations();
        Selection.Chosen chosen = settings.selection().apply(new Relations(source, adopted));
        Mapping filtering = mapping.withFilters(state.filters().all());
        chosen.tables().forEach(table -> filters.put(table.oid(), filtering.filterOf(chosen.relations(), table)));
        List<Table> tables = Tables.read(source, chosen.tableOids()).values().stream()
                .filter(table -> !table.unlogged())
                .toList();
        FullIdentities identities = new FullIdentities(source, subscription.id());
        for (Table table : tables) {
            FilterChecks.requirePublishable(source, table, filterOf(table));
            identities.ensure(table, settings.keyless());
        }
        context.reached(FaultPoint.IDENTITY_SET);
        publication.create();
        publication.add(
                tables.stream().map(table -> filterOf(table).appliedTo(table)).toList());
        if (settings.capturesDdl()) {
            new DdlCapture(source, subscription).publishLog();
        }
        context.reached(FaultPoint.PUBLICATION_CREATED);
    }

    /** The partitioned tables that are selected themselves, whose later partitions are wanted under any name. */
    private List<Long> wholeParents(Relations relations) {
        Set<Relation> excluded = settings.selection().excluded(relations);
        return settings.selection().included(relations).stream()
                .filter(relation -> relation.kind() == 'p' && !excluded.contains(relation))
                .map(Relation::oid)
                .toList();
    }

    private void storeTables(PgConnection reader, List<Table> tables, Map<Long, Long> memberships) {
        Map<Long, TableSizes.Size> sizes =
                TableSizes.read(reader, tables.stream().map(Table::oid).toList());
        TableStore store = state.tables();
        for (Table table : tables) {
            TableSizes.Size size = requireNonNull(sizes.get(table.oid()));
            store.insert(
                    table,
                    mapping.table(table, source.major(), filterOf(table)),
                    memberships.getOrDefault(table.oid(), 0L),
                    size.bytes(),
                    size.rows());
        }
    }

    /** Call inside a transaction on the target, with a reader that is under the slot's snapshot. */
    static void markRunning(
            PgConnection reader, PgConnection target, StoredSubscription subscription, Slot.Created created) {
        String version = new Publication(reader, subscription)
                .version()
                .orElseThrow(() -> Failures.transientFailure("our publication was dropped while we set up"));
        subscription
                .state(target)
                .position()
                .startAt(
                        created.consistentPoint(),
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
