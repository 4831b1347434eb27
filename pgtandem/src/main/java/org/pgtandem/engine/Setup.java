package org.pgtandem.engine;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.catalog.Filter;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.Selection;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.Tables;
import org.pgtandem.check.FilterChecks;
import org.pgtandem.connect.Both;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Scope;
import org.pgtandem.decode.SlotReader;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.schema.AdoptedObjects;
import org.pgtandem.schema.Baseline;
import org.pgtandem.source.Capture;
import org.pgtandem.source.FullIdentities;
import org.pgtandem.source.Ledger;
import org.pgtandem.source.Publication;
import org.pgtandem.source.Slot;
import org.pgtandem.source.TableSizes;
import org.pgtandem.state.Context;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.FilterStore;
import org.pgtandem.state.MemberStore;
import org.pgtandem.state.Neighbours;
import org.pgtandem.state.PositionStore;
import org.pgtandem.state.RelationStore;
import org.pgtandem.state.RoleStore;
import org.pgtandem.state.Settings;
import org.pgtandem.state.Step;
import org.pgtandem.state.StepStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.SubscriptionStore;
import org.pgtandem.state.TableStore;
import org.pgtandem.state.Upstream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes a subscription from its recorded intent to running.
 *
 * <p>Nothing depends on the slot until the last transaction, which stores the list of tables, the schema's steps and
 * the position together. After a crash before it, all this is done again with a new slot.
 */
final class Setup {
    private static final Logger LOG = LoggerFactory.getLogger(Setup.class);

    /**
     * The application's DDL can make a round fail, or create tables that it has missed. The last round blocks on a
     * failure, and goes on without such tables.
     */
    private static final int MOST_ROUNDS = 3;

    private final Context context;
    private final StoredSubscription subscription;
    private final Settings settings;
    private final Scope scope;
    private final Database source;
    private final Database target;
    private final Publication publication;
    private final Map<Long, Filter> filters = new HashMap<>();
    private List<Long> adopted = List.of();

    Setup(Context context, StoredSubscription subscription, Scope scope, Database source, Database target) {
        this.context = context;
        this.subscription = subscription;
        this.settings = subscription.settings();
        this.scope = scope;
        this.source = source;
        this.target = target;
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
                if (Failures.isPassing(failure)) {
                    throw failure;
                }
                LOG.debug("setting up starts over", failure);
            }
        }
        tryOnce(true);
    }

    /** Makes the subscription known on the source, unless it is. */
    static void register(Context context, StoredSubscription subscription, Database source) {
        Settings settings = subscription.settings();
        new Ledger(source, subscription.id())
                .register(subscription.name(), context.target().toString(), settings.keyless());
        if (settings.capturesDdl()) {
            new Capture(source, subscription).install();
        }
        context.reached(FaultPoint.SUBSCRIBER_REGISTERED);
    }

    /** The source's record is a comment, which somebody's tool may have removed. */
    static void registerIfForgotten(Context context, StoredSubscription subscription, Database source) {
        if (new Ledger(source, subscription.id()).find().isEmpty()) {
            register(context, subscription, source);
            // The triggers have logged nothing for it meanwhile.
            new Capture(source, subscription).acceptInterruption("");
        }
    }

    private boolean tryOnce(boolean last) {
        Slot slot = new Slot(source, subscription);
        slot.drop();
        publish();
        // Creating the slot waits out every writer that began before the publication, so none can slip past it.
        String readerName = Context.readerName(subscription.id());
        try (Database replication = SlotReader.connectForCommands(scope, context.source(), readerName);
                Database reader = scope.open(context.source(), readerName)) {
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
            SchemaSteps schema = new SchemaSteps(context, subscription, source, reader, target);
            List<Step> steps = schema.forAll(created.snapshot(), chosen, copiesLargeObjects(reader, settings));
            target.inTransaction(() -> {
                new Neighbours(target, subscription)
                        .requireUnclaimed(tables.stream().map(Table::name).toList());
                storeTables(reader, tables, memberships);
                new RelationStore(target, subscription.id()).expect(schema.otherRelations(chosen));
                new StepStore(target, subscription.id()).insert(steps);
                new MemberStore(target, subscription.id()).saveAddedParents(parents);
                if (Baseline.isKept(settings)) {
                    new Baseline(new Both<>(reader, target), subscription).acceptAll();
                    new RoleStore(target, subscription.id()).renamedOn(reader);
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
        Map<Long, Filter> named = new FilterStore(target, subscription.id()).all();
        chosen.tables().forEach(table -> filters.put(table.oid(), Filter.among(named, chosen.relations(), table)));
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
        publication.add(tables, filters);
        if (settings.capturesDdl()) {
            new Capture(source, subscription).publishLog();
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

    private void storeTables(Database reader, List<Table> tables, Map<Long, Long> memberships) {
        Map<Long, TableSizes.Size> sizes =
                TableSizes.read(reader, tables.stream().map(Table::oid).toList());
        TableStore store = new TableStore(target, subscription.id());
        for (Table table : tables) {
            TableSizes.Size size = requireNonNull(sizes.get(table.oid()));
            store.insert(
                    table,
                    Layout.of(table, source.major(), filterOf(table)),
                    memberships.getOrDefault(table.oid(), 0L),
                    size.bytes(),
                    size.rows());
        }
    }

    /** Call inside a transaction on the target, with a reader that is under the slot's snapshot. */
    static void markRunning(Database reader, Database target, StoredSubscription subscription, Slot.Created created) {
        String version = new Publication(reader, subscription)
                .version()
                .orElseThrow(() -> Failures.passing("our publication was dropped while we set up"));
        new PositionStore(target, subscription.id())
                .startAt(
                        created.consistentPoint(),
                        Instant.ofEpochMilli(reader.number("SELECT (extract(epoch FROM now()) * 1000)::int8")));
        new SubscriptionStore(target)
                .markRunning(
                        subscription.id(),
                        version,
                        copiesLargeObjects(reader, subscription.settings()) ? List.of("large objects") : List.of());
    }

    private Filter filterOf(Table table) {
        return filters.getOrDefault(table.oid(), Filter.NONE);
    }

    private static boolean copiesLargeObjects(Database reader, Settings settings) {
        return settings.selection().includes().isEmpty()
                && reader.holds("SELECT true FROM pg_largeobject_metadata LIMIT 1");
    }
}
