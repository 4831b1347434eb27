package org.pgtandem.internal.target.follow;

import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TableMatch;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.schema.Differ;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaStatement;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.TableSizes;
import org.pgtandem.internal.source.decode.RelationMessage;
import org.pgtandem.internal.target.ddl.CopyRequests;
import org.pgtandem.internal.target.store.NewTable;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.PublishingCause;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.RunOptions;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps the stored state of tables and other relations in step with one change of the target's schema. */
final class TableFollower {
    private static final Logger LOG = LoggerFactory.getLogger(TableFollower.class);

    private final PgConnection target;
    private final StoredSubscription subscription;
    private final SubscriptionState state;
    private final SourceReading reading;
    private final CopyRequests copies;
    private final Mapping mapping;

    /** The replicated tables that the reading concerns, by id. */
    private final Map<ObjectId, StoredTable> tables = new HashMap<>();

    private final List<TableTransition> transitions = new ArrayList<>();

    /** @param oids the tables to look after, among those that the reading concerns */
    TableFollower(
            PgConnection target,
            StoredSubscription subscription,
            SourceReading reading,
            CopyRequests copies,
            List<Long> oids) {
        this.target = target;
        this.subscription = subscription;
        this.state = subscription.state(target);
        this.reading = reading;
        this.copies = copies;
        this.mapping = Mapping.IDENTITY.withFilters(state.filters().all());
        state.tables().withOids(oids).stream()
                .filter(StoredTable::isAdmitted)
                .forEach(table -> tables.put(ObjectId.ofRelation(table.oid()), table));
    }

    Optional<StoredTable> find(ObjectId id) {
        return Optional.ofNullable(tables.get(id));
    }

    /** Returns the filter of a table, old or new, with the names that its columns have on the source now. */
    Filter filterOf(Table now, SchemaModel base) {
        StoredTable stored = tables.get(ObjectId.ofRelation(now.oid()));
        if (stored != null) {
            return new TableTransition(stored, now, base, reading).filterIn(reading.model);
        }
        Relations relations = reading.changes.expected().relations();
        return relations
                .find(now.oid())
                .map(table -> mapping.filterOf(relations, table))
                .orElse(Filter.NONE);
    }

    /**
     * Requeues the tables whose rows cannot stay. Call this before the statements run.
     *
     * @param base the model from which the change starts
     * @param followed picks the tables whose counterpart on the target is certain
     */
    void begin(SchemaModel base, Predicate<ObjectId> followed) {
        tables.forEach((id, table) -> {
            Table now = reading.tables.get(table.oid());
            if (now != null && base.contains(id) && followed.test(id)) {
                TableTransition transition = new TableTransition(table, now, base, reading);
                transitions.add(transition);
                transition.reasonToCopy().ifPresent(reason -> requeue(table, reason));
            }
            if (reading.withOtherValueText.contains(table.oid())) {
                // Publishing a table again also waits for the transactions that have written values in the earlier
                // form.
                requeue(table, "the values of one of its types have another text");
                if (table.logged()) {
                    state.lifecycle().unpublished(List.of(table.oid()), PublishingCause.RUN);
                }
            }
        });
    }

    /** Stops the copies of the tables that a plan changes, and requeues those whose key may have made a row disappear. */
    void prepareFor(Differ.Plan plan, SchemaModel current, SchemaModel wanted) {
        boolean overwrites = subscription.settings().onConflict() != RunOptions.OnConflict.STOP;
        for (SchemaStatement statement : plan.statements()) {
            StoredTable table = tables.get(statement.root().id());
            if (table != null
                    && overwrites
                    && statement.subject().isKey()
                    && !wanted.contains(statement.subject().id())) {
                requeue(table, "a key that the source has dropped may have overwritten rows");
            }
        }
        Set<ObjectId> changed = plan.statements().stream()
                .filter(statement -> !statement.effect().isAnnotation())
                .map(statement -> statement.root().id())
                .collect(toSet());
        copies.restart(tables.entrySet().stream()
                .filter(each -> !each.getValue().isReady()
                        && (isAtOrBelow(each.getKey(), changed, current)
                                || isAtOrBelow(each.getKey(), changed, wanted)))
                .map(Map.Entry::getValue)
                .toList());
    }

    /** A statement on a parent table reaches its partitions and children. */
    static boolean isAtOrBelow(ObjectId table, Set<ObjectId> others, SchemaModel model) {
        return others.contains(table)
                || model.find(table).stream()
                        .flatMap(found -> model.parentTablesOf(found).stream())
                        .anyMatch(parent -> isAtOrBelow(parent.id(), others, model));
    }

    /**
     * Empties those of some tables whose rows are out of date anyway, because they may be why a statement failed. Returns
     * whether any had not been emptied before.
     */
    boolean emptyStaleTables(Predicate<ObjectId> which, String reason) {
        List<StoredTable> stale = tables.values().stream()
                .filter(table -> which.test(ObjectId.ofRelation(table.oid())))
                .filter(table -> !table.isReady() || copies.requeued().contains(table.oid()))
                .toList();
        boolean any = copies.empty(stale);
        if (any && stale.stream().anyMatch(StoredTable::hasReaders)) {
            LOG.warn(
                    "{} will be empty until copied again. {}",
                    Lists.abbreviate(stale.stream().map(StoredTable::name).toList()),
                    reason);
        }
        return any;
    }

    void requeue(StoredTable table, String reason) {
        if (table.isReady() && !copies.requeued().contains(table.oid())) {
            LOG.info("table {} will be copied again, because {}", table.name(), reason);
        }
        copies.restart(List.of(table));
    }

    /** Stores the layouts under which rows are written to a relaxed schema. */
    void finishRelaxed(SchemaModel relaxed, Optional<RelationMessage> message) {
        for (TableTransition table : transitions) {
            if (relaxed.contains(table.id)) {
                TableLayout layout = message.filter(arrived -> arrived.oid() == table.stored.oid())
                        .flatMap(arrived -> table.layoutIn(relaxed, arrived))
                        .orElseGet(() -> table.layoutIn(relaxed));
                save(table, relaxed, withTargetsTypes(layout, table.filterIn(relaxed)), table.stored.storage());
            }
        }
        // A dropped table keeps getting rows, and may have had to give up its name.
        tables.forEach((id, table) -> relaxed.find(id)
                .filter(unused -> reading.changes.dropped.contains(id))
                .ifPresent(kept -> state.lifecycle()
                        .definitionChanged(
                                table.oid(),
                                withTargetsTypes(
                                        table.layout().renamed(new TableName(kept.schema(), kept.name())),
                                        table.mapping().filter()),
                                table.storage())));
    }

    /** Stores the source's definitions, forgets what it has dropped, and queues its new tables. */
    void finish(SchemaModel result) {
        for (TableTransition table : transitions) {
            Table now = table.now();
            TableMapping mapped = mapping.table(now, reading.sourceMajor, table.filterIn(reading.model));
            save(table, result, mapped, now.storage());
            if (now.unlogged() == table.stored.logged()) {
                requeue(table.stored, "it was made logged or unlogged");
                state.lifecycle().persistenceChanged(now.oid(), !now.unlogged());
                publishIfLogged(now);
            }
        }
        List<Long> dropped = ObjectId.relationOids(reading.changes.dropped);
        if (!dropped.isEmpty()) {
            state.lifecycle().dropped(dropped);
            state.relations().forget(dropped);
            state.problems().clearForFinishedWork();
        }
        reading.changes.newTables.forEach(this::add);
    }

    /** Records the views, sequences and parent tables that a change has created, which have new OIDs on the target. */
    void recordRelations(SchemaModel result) {
        Set<Long> replicated = Set.copyOf(state.tables().oids());
        Map<Long, Long> known = state.relations().targetOids();
        Map<Long, TargetName> added = result.roots().stream()
                .filter(root -> root.id().isRelation() && root.kind() != Kind.COMPOSITE)
                .filter(root -> !replicated.contains(root.id().oid())
                        && !known.containsKey(root.id().oid()))
                .collect(toMap(
                        root -> root.id().oid(),
                        root -> mapping.targetName(new TableName(root.schema(), root.name()))));
        // Forgetting comes first, so that a materialized view that was rebuilt is refreshed.
        state.relations().forget(added.keySet());
        state.relations().add(added);
    }

    private void save(TableTransition table, SchemaModel result, TableMapping mapped, Table.Storage storage) {
        StoredTable stored = table.stored;
        if (!mapped.equals(stored.mapping()) || !storage.equals(stored.storage())) {
            state.lifecycle().definitionChanged(stored.oid(), mapped, storage);
        }
        if (!table.hasMissingValues(target, result)) {
            requeue(stored, "its older rows have other values in a new column on the target");
        } else if (!mapped.equals(stored.mapping()) && (!stored.isReady() || !fitsTarget(mapped))) {
            requeue(stored, "the target's table does not match it");
        }
    }

    /** In a relaxed schema a column may have its new type already, and a type may have a new or a temporary name. */
    private TableMapping withTargetsTypes(TableLayout layout, Filter filter) {
        Map<String, String> types = TargetTables.find(target, mapping.targetName(layout.name())).stream()
                .flatMap(table -> table.columns().stream())
                .collect(toMap(Column::name, Column::type));
        return mapping.table(
                new TableLayout(
                        layout.name(),
                        layout.columns(),
                        IntStream.range(0, layout.columns().size())
                                .mapToObj(index -> types.getOrDefault(
                                        layout.columns().get(index),
                                        layout.types().get(index)))
                                .toList(),
                        layout.generated(),
                        layout.key(),
                        layout.signature(),
                        layout.lineage()),
                filter);
    }

    private boolean fitsTarget(TableMapping mapped) {
        return TargetTables.find(target, mapped.targetName())
                .filter(found ->
                        TableMatch.incompatibilities(mapped.layout(), found).isEmpty())
                .isPresent();
    }

    private void add(Relation relation) {
        Table table = reading.tables.get(relation.oid());
        if (table == null || table.partitioned()) {
            state.members().saveAddedParents(List.of(relation.oid()));
            return;
        }
        LOG.info("table {} is new on the source, and is added", table.name());
        Filter filter = filterOf(table, SchemaModel.EMPTY);
        new OtherSubscriptions(target, subscription)
                .requireNotWrittenByOthers(List.of(mapping.targetName(table.name())));
        state.lifecycle()
                .selected(
                        new NewTable(
                                table,
                                mapping.table(table, reading.sourceMajor, filter),
                                reading.sizes.getOrDefault(table.oid(), new TableSizes.Size(0, 0))),
                        0);
        copies.markQueued(table.oid());
        publishIfLogged(table);
    }

    private void publishIfLogged(Table table) {
        if (!table.unlogged()) {
            state.lifecycle()
                    .unpublished(List.of(table.oid()), PublishingCause.ofDdl(reading.snapshot.firstUnseenXid()));
        }
    }
}
