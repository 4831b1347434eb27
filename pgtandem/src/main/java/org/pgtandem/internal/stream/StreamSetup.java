package org.pgtandem.internal.stream;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.source.FullIdentities;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.source.PublishedTable;
import org.pgtandem.internal.source.Slot;
import org.pgtandem.internal.source.SourceOptions;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.source.store.SourceRegistry;
import org.pgtandem.internal.source.store.StoredStream;
import org.pgtandem.internal.source.store.StreamStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes a stream from its recorded intent to running. The plugin gets no event until the last step has marked it so; after
 * a crash before that, all this is done again with a new slot.
 */
final class StreamSetup {
    private static final Logger LOG = LoggerFactory.getLogger(StreamSetup.class);

    private final PgConnection source;
    private final StoredStream stream;

    private final Publication publication;

    StreamSetup(PgConnection source, StoredStream stream) {
        this.source = source;
        this.stream = stream;

        this.publication = new Publication(source, stream);
    }

    /** Returns where the stream begins. */
    Lsn run(PgConnection replication, PgConnection reader, PluginInvoker invoker) {
        SourceOptions settings = stream.sourceOptions();
        new SourceRegistry(source, stream.id()).register(stream.name(), "an output plugin", settings.keyless());
        if (settings.capturesDdl()) {
            new DdlCapture(source, stream).install();
        }
        Slot slot = new Slot(source, stream);
        slot.drop();
        publish(settings);
        // Creating the slot waits out every writer that began before the publication, so none can slip past it.
        Slot.Created created =
                stream.temporary() ? Slot.createTemporary(replication, stream.objectName()) : slot.create(replication);
        created.importInto(reader);
        List<StreamTable> tables = tablesUnder(reader, created.consistentPoint());
        String version = new Publication(reader, stream)
                .version()
                .orElseThrow(() -> Failures.transientFailure("our publication was dropped while we set up"));
        new StreamStore(source).deleteTables(stream.id(), "true");
        TableHistory.write(source, stream.id(), tables);
        invoker.flush(stream.id(), PluginInvoker.Place.startingAt(created.consistentPoint()));
        new StreamStore(source).markRunning(stream.id(), version);
        LOG.info("created slot {} for {} tables", stream.objectName(), tables.size());
        return created.consistentPoint();
    }

    private void publish(SourceOptions settings) {
        publication.drop();
        List<Table> tables =
                selected(source).stream().filter(table -> !table.unlogged()).toList();
        FullIdentities identities = new FullIdentities(source, stream.id());
        tables.forEach(table -> identities.ensure(table, settings.keyless()));
        publication.create();
        publication.add(tables.stream().map(PublishedTable::whole).toList());
        if (settings.capturesDdl()) {
            new DdlCapture(source, stream).publishLog();
        }
    }

    /** One that was created just now, and is not published, gets a snapshot in any case. */
    private List<StreamTable> tablesUnder(PgConnection reader, Lsn start) {
        Map<Long, Long> memberships = new Publication(reader, stream).memberships();
        return selected(reader).stream()
                .map(table -> {
                    long membership = memberships.getOrDefault(table.oid(), 0L);
                    boolean awaited = stream.snapshot() || (membership == 0 && !table.unlogged());
                    return StreamTable.of(
                            table,
                            reader.major(),
                            start,
                            awaited ? StreamTable.Standing.AWAITED : StreamTable.Standing.CURRENT,
                            membership,
                            0);
                })
                .toList();
    }

    private Collection<Table> selected(PgConnection connection) {
        return Tables.read(
                        connection,
                        stream.sourceOptions()
                                .selection()
                                .apply(Relations.withOnlyAdopted(connection, List.of()))
                                .tableOids())
                .values();
    }
}
