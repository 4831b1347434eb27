package org.pgtandem.internal.subscription;

import java.util.List;
import java.util.Map;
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
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.Provisioner;
import org.pgtandem.internal.source.SlotSnapshot;
import org.pgtandem.internal.source.TableSizes;
import org.pgtandem.internal.subscription.tables.SchemaPlanner;
import org.pgtandem.internal.target.store.MemberStore;
import org.pgtandem.internal.target.store.NewTable;
import org.pgtandem.internal.target.store.PublishingCause;
import org.pgtandem.internal.target.store.RelationStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Creates a new publication and slot for a subscription whose stream has a gap. The target's tables are not changed.
 *
 * <p>All tables have been queued before this begins. The publication starts empty, and the tables join it in the same
 * way as added tables. So a table that cannot be published blocks only its own copy, and can be removed. As in
 * {@link SubscriptionSetup}, nothing depends on the slot until the last transaction. After a crash before that
 * transaction, everything is done again.
 */
final class SlotRecreation {
    private static final Logger LOG = LoggerFactory.getLogger(SlotRecreation.class);

    private final CommandContext context;
    private final StoredSubscription subscription;
    private final SubscriptionSettings settings;
    private final String id;
    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionState state;
    private final MemberStore members;

    SlotRecreation(CommandContext context, StoredSubscription subscription, PgConnection source, PgConnection target) {
        this.context = context;
        this.subscription = subscription;
        this.settings = subscription.settings();
        this.id = subscription.id();
        this.source = source;
        this.target = target;
        this.state = new SubscriptionState(target, id);
        this.members = state.members();
    }

    void run(Scope scope) {
        Provisioner provisioner = Provisioner.of(context, source, subscription);
        provisioner.resetAfterGap();
        provisioner.withNewSlot(scope, context.source(), target::requireAlive, start -> {
            target.inTransaction(() -> store(start));
            return true;
        });
        context.reached(FaultPoint.TABLES_LISTED);
        LOG.info("created slot {} anew; each table is stale until it has been copied again", subscription.objectName());
    }

    private void store(SlotSnapshot start) {
        PgConnection reader = start.reader();
        Relations relations = new Relations(reader, state.tables().oids());
        // The source may have another history now, in which an OID means another object or an object was never made.
        state.model().forgetAll();
        matchTables(reader, relations);
        matchOtherRelations(reader, relations);
        if (comparesSchemas()) {
            state.baseline().recordGap();
        }
        FullResync.planLargeObjectsAndViews(reader, target, subscription);
        SubscriptionSetup.markRunning(target, subscription, start);
    }

    /**
     * Matches the stored tables with those that the source has now. The auditor handles tables that were created during
     * the gap, and a table's copy handles changes to its definition.
     */
    private void matchTables(PgConnection reader, Relations relations) {
        List<StoredTable> listed = state.tables().all();
        Map<Long, Table> present = Tables.read(
                reader,
                listed.stream()
                        .map(StoredTable::oid)
                        .filter(oid -> relations
                                .find(oid)
                                .filter(Relation::isLeafTable)
                                .isPresent())
                        .toList());
        state.lifecycle().unpublished(present.keySet(), PublishingCause.RUN);
        Map<TableName, Relation> unlisted = relations.all().stream()
                .filter(relation -> relation.isLeafTable() && !present.containsKey(relation.oid()))
                .collect(Collectors.toMap(Relation::name, relation -> relation));
        for (StoredTable table : listed) {
            Relation sameName = unlisted.get(table.name());
            if (!present.containsKey(table.oid()) && sameName != null) {
                replace(reader, table, sameName.oid());
            } else if (!present.containsKey(table.oid())) {
                handleDropped(table);
            }
        }
    }

    /**
     * Replaces a table that was dropped and created again under the same name. The new table inherits the filter, which
     * may be there to keep certain rows off the target.
     */
    private void replace(PgConnection reader, StoredTable oldTable, long oid) {
        Table table = Tables.read(reader, oid).orElseThrow();
        Filter filter = oldTable.mapping().filter();
        forget(oldTable);
        state.filters().save(filter.isNone() ? Map.of() : Map.of(oid, filter));
        TableSizes.Size size = new TableSizes.Size(oldTable.sizeBytes(), oldTable.estimatedRows());
        state.lifecycle()
                .added(
                        new NewTable(table, Mapping.of(context).table(table, reader.major(), filter), size),
                        PublishingCause.RUN,
                        true);
    }

    /**
     * Handles a table that the source no longer has. The target's table is never dropped, because after the source's
     * history has changed it may hold the only copy of its rows. The schema comparison reports the table. If schemas
     * are not compared, the table's copy blocks instead.
     */
    private void handleDropped(StoredTable table) {
        if (comparesSchemas()) {
            forget(table);
            state.baseline().recordTable(table.name());
        }
    }

    private void forget(StoredTable table) {
        state.tables().dropStagingTable(table);
        state.lifecycle().dropped(List.of(table.oid()));
        state.steps().deleteDependentOn(List.of(table.oid()));
    }

    /**
     * Matches the relations other than replicated tables by name, because a different history may have assigned an OID
     * to a different relation.
     */
    private void matchOtherRelations(PgConnection reader, Relations relations) {
        RelationStore store = state.relations();
        store.forget(store.targetOids().keySet().stream()
                .filter(oid -> relations.find(oid).isEmpty())
                .toList());
        store.add(new SchemaPlanner(context, subscription, source, reader, target)
                .otherRelations(settings.selection()
                        .chooseExactly(
                                relations, members.withParents(state.tables().oids()))));
    }

    /**
     * Returns whether the schemas must be compared for DDL that was lost in the gap. Without event triggers the stream
     * never contains DDL, so the gap hides nothing more from the auditor.
     */
    private boolean comparesSchemas() {
        return settings.capturesDdl() && !settings.noSchema();
    }
}
