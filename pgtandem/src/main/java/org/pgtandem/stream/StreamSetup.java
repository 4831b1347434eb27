package org.pgtandem.stream;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.Tables;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Failures;
import org.pgtandem.source.Capture;
import org.pgtandem.source.FullIdentities;
import org.pgtandem.source.Ledger;
import org.pgtandem.source.Publication;
import org.pgtandem.source.Slot;
import org.pgtandem.state.Settings;
import org.pgtandem.state.StoredStream;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.StreamStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes a stream from its recorded intent to running. The plugin gets no event until the last step has marked it so; after
 * a crash before that, all this is done again with a new slot.
 */
final class StreamSetup {
    private static final Logger LOG = LoggerFactory.getLogger(StreamSetup.class);

    private final Database source;
    private final StoredStream stream;
    private final StoredSubscription subscription;
    private final Publication publication;

    StreamSetup(Database source, StoredStream stream) {
        this.source = source;
        this.stream = stream;
        this.subscription = stream.subscription();
        this.publication = new Publication(source, subscription);
    }

    /** Returns where the stream begins. */
    Lsn run(Database replication, Database reader, Outlet outlet) {
        Settings settings = subscription.settings();
        new Ledger(source, stream.id()).register(subscription.name(), "an output plugin", settings.keyless());
        if (settings.capturesDdl()) {
            new Capture(source, subscription).install();
        }
        Slot slot = new Slot(source, subscription);
        slot.drop();
        publish(settings);
        // Creating the slot waits out every writer that began before the publication, so none can slip past it.
        Slot.Created created = stream.temporary()
                ? Slot.createTemporary(replication, subscription.objectName())
                : slot.create(replication);
        created.importInto(reader);
        List<Followed> tables = tablesUnder(reader, created.consistentPoint());
        String version = new Publication(reader, subscription)
                .version()
                .orElseThrow(() -> Failures.passing("our publication was dropped while we set up"));
        new StreamStore(source).deleteTables(stream.id(), "true");
        TableBook.write(source, stream.id(), tables);
        outlet.flush(stream.id(), Outlet.Place.startingAt(created.consistentPoint()));
        new StreamStore(source).markRunning(stream.id(), version);
        LOG.info("created slot {} for {} tables", subscription.objectName(), tables.size());
        return created.consistentPoint();
    }

    private void publish(Settings settings) {
        publication.drop();
        List<Table> tables =
                selected(source).stream().filter(table -> !table.unlogged()).toList();
        FullIdentities identities = new FullIdentities(source, stream.id());
        tables.forEach(table -> identities.ensure(table, settings.keyless()));
        publication.create();
        publication.add(tables, Map.of());
        if (settings.capturesDdl()) {
            new Capture(source, subscription).publishLog();
        }
    }

    /** One that was created just now, and is not published, gets a snapshot in any case. */
    private List<Followed> tablesUnder(Database reader, Lsn start) {
        Map<Long, Long> memberships = new Publication(reader, subscription).memberships();
        return selected(reader).stream()
                .map(table -> {
                    long membership = memberships.getOrDefault(table.oid(), 0L);
                    boolean awaited = stream.snapshot() || (membership == 0 && !table.unlogged());
                    return Followed.of(
                            table,
                            reader.major(),
                            start,
                            awaited ? Followed.Standing.AWAITED : Followed.Standing.CURRENT,
                            membership,
                            0);
                })
                .toList();
    }

    private Collection<Table> selected(Database database) {
        return Tables.read(
                        database,
                        subscription
                                .settings()
                                .selection()
                                .apply(Relations.withOnlyAdopted(database, List.of()))
                                .tableOids())
                .values();
    }
}
