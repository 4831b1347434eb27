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
 * Adds tables to a running subscription, or removes them. It has the {@link LivePublisher} publish them and then gives
 * them their schema on the target, or it undoes what was done for them on both sides. Every step can be repeated.
 */
public final class TablePublisher implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(TablePublisher.class);

    /** Each table's definition takes a few locks, and those of one dump are all made in one transaction. */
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
        String name = CommandContext.sessionPrefix(subscription.id()) + "roster";
        this.source = scope.open(context.source(), name);
        this.target = scope.open(context.target(), name);
        this.state = subscription.state(target);
        this.publication = new Publication(source, subscription);
        this.identities = new FullIdentities(source, subscription.id());
    }

    /** @param onStepForgotten told the number of each step that will now never run */
    void seeOut(List<StoredTable> tables, Consumer<Long> onStepForgotten) {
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
                .forgetThoseThatNeed(tables.stream().map(StoredTable::oid).toList())
                .forEach(onStepForgotten);
        // While the tables are still listed, so that `wait` covers this, and a failure repeats it.
        new BypassedConstraints(target, subscription.id())
                .release(tables.stream().map(table -> table.targetName().sql()).toList());
        new SuspendedConstraints(target, subscription.id()).release();
        for (StoredTable table : tables) {
            identities.release(table.oid()).ifPresent(LOG::info);
            subscription.state(target).lifecycle().left(table);
        }
    }

    void seeIn(List<StoredTable> tables) {
        publish(tables);
        // One at a time, until this connection closes: a key or view over tables of two requests comes with the later.
        OwnSchema.lockFor(target, subscription.id());
        for (List<StoredTable> some : Lists.split(tables, TABLES_AT_ONCE)) {
            try (PgConnection reader = scope.open(context.source(), CommandContext.readerName(subscription.id()))) {
                reader.execute(Snapshot.BEGIN);
                new AddedTableSchema(context, subscription, applier, sequences, source, reader, target, some).run();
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
        List<Table> tables = read(source, stored).values().stream()
                .filter(table -> !table.unlogged())
                .toList();
        for (Table table : tables) {
            FilterChecks.requirePublishable(source, table, filters.getOrDefault(table.oid(), Filter.NONE));
        }
        List<PublishedTable> entries = tables.stream()
                .map(table -> filters.getOrDefault(table.oid(), Filter.NONE).appliedTo(table))
                .toList();
        new LivePublisher(source, subscription).publishAndWait(entries, watchdog, context.faults());
    }

    static Map<Long, Table> read(PgConnection source, List<StoredTable> tables) {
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
