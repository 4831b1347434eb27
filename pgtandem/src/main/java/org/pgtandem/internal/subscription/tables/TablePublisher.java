package org.pgtandem.internal.subscription.tables;

import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.pgtandem.internal.check.FilterChecks;
import org.pgtandem.internal.mapping.Filter;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Snapshot;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.FullIdentities;
import org.pgtandem.internal.source.LivePublisher;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.source.PublishedTable;
import org.pgtandem.internal.source.Watchdog;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.target.constraints.BypassedConstraints;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.util.Lists;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Adds tables to a running subscription, or removes them. To add tables, this class has the {@link LivePublisher}
 * publish them, and then creates their schema on the target. To remove tables, it undoes what pgtandem has set up for
 * them on both databases. Every step is idempotent.
 */
public final class TablePublisher implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(TablePublisher.class);

    /**
     * Limits the locks in one transaction. All tables of one dump are created in one transaction, and each takes a few
     * locks.
     */
    private static final int TABLES_AT_ONCE = 200;

    private final ApplierControl applier;
    private final SequenceMirror sequences;
    private final CommandContext context;
    private final StoredSubscription subscription;
    private final Scope scope;
    private final Watchdog watchdog;
    private final PgConnection source;
    private final PgConnection target;
    private final SubscriptionState state;
    private final Publication publication;
    private final FullIdentities identities;

    public TablePublisher(
            CommandContext context,
            StoredSubscription subscription,
            ApplierControl applier,
            SequenceMirror sequences,
            Scope scope,
            Watchdog watchdog) {
        this.context = context;
        this.subscription = subscription;
        this.applier = applier;
        this.sequences = sequences;
        this.scope = scope;
        this.watchdog = watchdog;
        String name = CommandContext.applicationNamePrefix(subscription.id()) + "tables";
        this.source = scope.open(context.source(), name);
        this.target = scope.open(context.target(), name);
        this.state = subscription.state(target);
        this.publication = new Publication(source, subscription);
        this.identities = new FullIdentities(source, subscription.id());
    }

    /**
     * Removes tables from the publication and from the subscription.
     *
     * @param onStepForgotten called with the number of each schema step that will now never run
     */
    void removeTables(List<StoredTable> tables, Consumer<Long> onStepForgotten) {
        Map<Long, Long> memberships = publication.memberships();
        publication.remove(List.copyOf(Tables.read(
                        source,
                        tables.stream()
                                .map(StoredTable::oid)
                                .filter(memberships::containsKey)
                                .toList())
                .values()));
        context.reached(FaultPoint.TABLE_UNPUBLISHED);
        state.steps()
                .deleteDependentOn(tables.stream().map(StoredTable::oid).toList())
                .forEach(onStepForgotten);
        // Release the constraints while the tables are still listed, so that `wait` covers this work and a failure
        // repeats it.
        new BypassedConstraints(target, subscription.id())
                .release(tables.stream().map(table -> table.targetName().sql()).toList());
        new SuspendedConstraints(target, subscription.id()).release();
        for (StoredTable table : tables) {
            identities.release(table.oid()).ifPresent(LOG::info);
            subscription.state(target).lifecycle().leftPublication(table);
        }
    }

    void addTables(List<StoredTable> tables) {
        publish(tables);
        // This lock lets one job continue at a time, until its connection closes. So a foreign key or a view that spans
        // the tables of two requests is created by the later job.
        OwnSchema.lockSubscription(target, subscription.id());
        for (List<StoredTable> chunk : Lists.split(tables, TABLES_AT_ONCE)) {
            try (PgConnection reader =
                    scope.open(context.source(), CommandContext.snapshotSessionName(subscription.id()))) {
                reader.execute(Snapshot.BEGIN);
                new AddedTableSchema(context, subscription, applier, sequences, source, reader, target, chunk).run();
                reader.execute("COMMIT");
            }
            context.reached(FaultPoint.TABLE_ADMITTED);
        }
    }

    @Override
    public void close() {
        source.close();
        target.close();
    }

    private void publish(List<StoredTable> stored) {
        Map<Long, Filter> filters = stored.stream()
                .collect(Collectors.toMap(
                        StoredTable::oid, table -> table.mapping().filter()));
        List<Table> tables = readDefinitions(source, stored).values().stream()
                .filter(table -> !table.unlogged())
                .toList();
        for (Table table : tables) {
            FilterChecks.requirePublishable(source, table, filters.getOrDefault(table.oid(), Filter.NONE));
        }
        List<PublishedTable> entries = tables.stream()
                .map(table -> filters.getOrDefault(table.oid(), Filter.NONE).toPublishedTable(table))
                .toList();
        new LivePublisher(source, subscription).publishAndWait(entries, watchdog, context.faults());
    }

    static Map<Long, Table> readDefinitions(PgConnection source, List<StoredTable> tables) {
        Map<Long, Table> current =
                Tables.read(source, tables.stream().map(StoredTable::oid).toList());
        tables.stream()
                .filter(table -> !current.containsKey(table.oid()))
                .findFirst()
                .ifPresent(table -> {
                    throw table.blockedAsDropped();
                });
        return current;
    }
}
