package org.pgtandem.internal.stream;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.source.Provisioner;
import org.pgtandem.internal.source.PublishedTable;
import org.pgtandem.internal.source.SlotSnapshot;
import org.pgtandem.internal.source.store.StoredStream;
import org.pgtandem.internal.source.store.StreamStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes a stream that has only been recorded to the running state. The {@link Provisioner} prepares the source, and
 * this class stores the tables and the position that belong to the new slot. The plugin receives no event until the
 * last step has marked the stream as running. After a crash before that step, everything is repeated with a new slot.
 */
final class StreamSetup {
    private static final Logger LOG = LoggerFactory.getLogger(StreamSetup.class);

    private final PgConnection source;
    private final StoredStream stream;

    StreamSetup(PgConnection source, StoredStream stream) {
        this.source = source;
        this.stream = stream;
    }

    /** Sets the stream up, and returns the position at which it begins. */
    Lsn run(PgConnection replication, PgConnection reader, PluginInvoker invoker) {
        Provisioner provisioner = new Provisioner(source, stream, "an output plugin", point -> {});
        provisioner.register();
        provisioner.publish(() -> selectedTables(source).stream()
                .filter(table -> !table.unlogged())
                .map(PublishedTable::whole)
                .toList());
        SlotSnapshot start = provisioner.createSlot(replication, reader, stream.temporary());
        List<StreamTable> tables = tablesAsOf(start);
        String version = start.publicationVersion();
        new StreamStore(source).deleteTables(stream.id(), "true");
        TableHistory.write(source, stream.id(), tables);
        invoker.flush(stream.id(), PluginInvoker.ResumePoint.startingAt(start.consistentPoint()));
        new StreamStore(source).markRunning(stream.id(), version);
        LOG.info("created slot {} for {} tables", stream.objectName(), tables.size());
        return start.consistentPoint();
    }

    /**
     * Returns the selected tables as of the slot's snapshot. A table that was created too late to be published needs a
     * snapshot, even if the stream has no initial snapshot.
     */
    private List<StreamTable> tablesAsOf(SlotSnapshot snapshot) {
        PgConnection reader = snapshot.reader();
        Lsn start = snapshot.consistentPoint();
        Map<Long, Long> memberships = snapshot.memberships();
        return selectedTables(reader).stream()
                .map(table -> {
                    long membership = memberships.getOrDefault(table.oid(), 0L);
                    boolean awaited = stream.snapshot() || (membership == 0 && !table.unlogged());
                    return StreamTable.of(
                            table,
                            reader.major(),
                            start,
                            awaited ? StreamTable.State.AWAITED : StreamTable.State.CURRENT,
                            membership,
                            0);
                })
                .toList();
    }

    private Collection<Table> selectedTables(PgConnection connection) {
        return Tables.read(
                        connection,
                        stream.sourceOptions()
                                .selection()
                                .apply(Relations.withOnlyAdopted(connection, List.of()))
                                .tableOids())
                .values();
    }
}
