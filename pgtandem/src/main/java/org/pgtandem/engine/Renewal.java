package org.pgtandem.engine;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.pgtandem.catalog.Filter;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableName;
import org.pgtandem.catalog.Tables;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Scope;
import org.pgtandem.decode.SlotReader;
import org.pgtandem.source.Capture;
import org.pgtandem.source.Publication;
import org.pgtandem.source.Slot;
import org.pgtandem.state.AcceptedStore;
import org.pgtandem.state.Context;
import org.pgtandem.state.FaultPoint;
import org.pgtandem.state.FilterStore;
import org.pgtandem.state.MemberStore;
import org.pgtandem.state.RelationStore;
import org.pgtandem.state.Settings;
import org.pgtandem.state.StepStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.StoredTable;
import org.pgtandem.state.TableStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gives a subscription whose stream has a gap a new publication and slot. The target's tables stay as they are.
 *
 * <p>All tables are queued before this begins. The publication starts empty, and they come into it as added ones do, so one
 * that cannot be published blocks no more than its copy, and can be removed. As in {@link Setup}, nothing depends on the
 * slot until the last transaction, and after a crash before it all is done again.
 */
final class Renewal {
    private static final Logger LOG = LoggerFactory.getLogger(Renewal.class);

    /** The tables are published together, under a number that no user's request has. */
    private static final long REQUEST = 0;

    private final Context context;
    private final StoredSubscription subscription;
    private final Settings settings;
    private final String id;
    private final Database source;
    private final Database target;
    private final MemberStore members;

    Renewal(Context context, StoredSubscription subscription, Database source, Database target) {
        this.context = context;
        this.subscription = subscription;
        this.settings = subscription.settings();
        this.id = subscription.id();
        this.source = source;
        this.target = target;
        this.members = new MemberStore(target, id);
    }

    void run(Scope scope) {
        Slot slot = new Slot(source, subscription);
        slot.drop();
        // The source may have gone back to before it knew of us.
        Setup.register(context, subscription, source);
        replacePublication();
        try (Database replication = SlotReader.connectForCommands(scope, context.source(), Context.readerName(id));
                Database reader = scope.open(context.source(), Context.readerName(id))) {
            // Whoever replaces a frozen run ends this connection, and cannot end those that were not open yet.
            target.requireAlive();
            Slot.Created created = slot.create(replication);
            context.reached(FaultPoint.SLOT_CREATED);
            created.importInto(reader);
            target.inTransaction(() -> {
                Relations relations = new Relations(reader, new TableStore(target, id).oids());
                matchTables(reader, relations);
                matchOtherRelations(reader, relations);
                if (comparesSchemas()) {
                    new AcceptedStore(target, id).noteGap();
                }
                FullResync.planTheRest(reader, target, subscription);
                Setup.markRunning(reader, target, subscription, created);
            });
        }
        context.reached(FaultPoint.TABLES_LISTED);
        LOG.info("created slot {} anew; each table is stale until it has been copied again", subscription.objectName());
    }

    /** Its version changes too, so no older backup of the target can take the new slot for its own. */
    private void replacePublication() {
        Publication publication = new Publication(source, subscription);
        publication.drop();
        publication.create();
        if (settings.capturesDdl()) {
            new Capture(source, subscription).publishLog();
        }
        context.reached(FaultPoint.PUBLICATION_CREATED);
    }

    /** Tables that are new in the gap are left to the audit, and other changes to a table to its copy. */
    private void matchTables(Database reader, Relations relations) {
        List<StoredTable> listed = new TableStore(target, id).all();
        Map<Long, Table> present = Tables.read(
                reader,
                listed.stream()
                        .map(StoredTable::oid)
                        .filter(oid -> relations
                                .find(oid)
                                .filter(Relation::isLeafTable)
                                .isPresent())
                        .toList());
        members.republish(present.keySet(), REQUEST);
        Map<TableName, Relation> unlisted = relations.all().stream()
                .filter(relation -> relation.isLeafTable() && !present.containsKey(relation.oid()))
                .collect(Collectors.toMap(Relation::name, relation -> relation));
        for (StoredTable table : listed) {
            Relation namesake = unlisted.get(table.name());
            if (!present.containsKey(table.oid()) && namesake != null) {
                replace(reader, table, namesake.oid());
            } else if (!present.containsKey(table.oid())) {
                dropped(table);
            }
        }
    }

    /** For a table that was dropped and made again. The filter stays, since it may be what keeps rows off the target. */
    private void replace(Database reader, StoredTable gone, long oid) {
        Table table = Tables.read(reader, oid).orElseThrow();
        Filter filter = gone.layout().filter();
        forget(gone);
        new FilterStore(target, id).save(filter.isNone() ? Map.of() : Map.of(oid, filter));
        members.join(
                table, Layout.of(table, reader.major(), filter), gone.sizeBytes(), gone.estimatedRows(), REQUEST, true);
    }

    /**
     * The target's table is never dropped, since after a change of history it may hold the only copy of its rows. Either
     * the comparison of the schemas names it, or its own copy blocks.
     */
    private void dropped(StoredTable table) {
        if (comparesSchemas()) {
            forget(table);
            new AcceptedStore(target, id).noteTable(table.name());
        }
    }

    private void forget(StoredTable table) {
        target.execute("DROP TABLE IF EXISTS "
                + new TableStore(target, id).stagingTable(table).sql());
        members.forgetDropped(List.of(table.oid()));
        new StepStore(target, id).forgetThoseThatNeed(List.of(table.oid()));
    }

    /** By name, since another history may have given an OID to another relation. */
    private void matchOtherRelations(Database reader, Relations relations) {
        RelationStore store = new RelationStore(target, id);
        store.forget(store.targets().keySet().stream()
                .filter(oid -> relations.find(oid).isEmpty())
                .toList());
        store.add(new SchemaSteps(context, subscription, source, reader, target)
                .otherRelations(settings.selection()
                        .exactly(relations, members.withParents(new TableStore(target, id).oids()))));
    }

    /** Without triggers the stream never had any DDL, so the audit misses no more than ever. */
    private boolean comparesSchemas() {
        return settings.capturesDdl() && !settings.noSchema();
    }
}
