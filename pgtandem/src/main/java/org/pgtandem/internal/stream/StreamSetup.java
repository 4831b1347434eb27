package org.pgtandem.internal.stream;

import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.schema.ModelEntries;
import org.pgtandem.internal.source.Provisioner;
import org.pgtandem.internal.source.PublishedTable;
import org.pgtandem.internal.source.SlotSnapshot;
import org.pgtandem.internal.source.dump.ObjectAddress;
import org.pgtandem.internal.source.dump.PgDump;
import org.pgtandem.internal.source.store.StoredStream;
import org.pgtandem.internal.source.store.StreamStore;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.output.WalPosition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes a stream that has only been recorded to the running state. The {@link Provisioner} prepares the source, and
 * this class stores the tables and the position that belong to the new slot. The plugin receives only the schema's description until the
 * last step has marked the stream as running. After a crash before that step, everything is repeated with a new slot.
 */
final class StreamSetup {
    private static final Logger LOG = LoggerFactory.getLogger(StreamSetup.class);

    /** How often the slot is created, if DDL keeps the schema from being described as of its snapshot. */
    private static final int ATTEMPTS = 3;

    private final PgConnection source;
    private final Endpoint endpoint;
    private final @Nullable Path pgBin;
    private final StoredStream stream;
    private final boolean allowsClearDdl;

    StreamSetup(
            PgConnection source, Endpoint endpoint, @Nullable Path pgBin, StoredStream stream, boolean allowsClearDdl) {
        this.pgBin = pgBin;
        this.source = source;
        this.endpoint = endpoint;
        this.stream = stream;
        this.allowsClearDdl = allowsClearDdl;
    }

    /**
     * Sets the stream up, and returns the position at which it begins. Returns empty if the caller is to try again.
     *
     * @param attempt counts from 1
     */
    Optional<Lsn> run(PgConnection replication, PgConnection reader, PluginInvoker invoker, int attempt) {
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
        PluginInvoker.ResumePoint point = PluginInvoker.ResumePoint.startingAt(start.consistentPoint());
        invoker.flush(stream.id(), point);
        boolean describes = invoker.wantsSchema() && !stream.temporary();
        WalPosition position = Events.position(point.position());
        if (describes) {
            if (!describe(reader, invoker, position, attempt == ATTEMPTS)) {
                return Optional.empty();
            }
            invoker.flush(stream.id(), point);
        }
        new StreamStore(source).markRunning(stream.id(), version);
        if (describes) {
            // Only now is it certain that no other description will replace this one.
            invoker.send(new Events.SchemaEvent(position, false, true, List.of()));
        }
        LOG.info("created slot {} for {} tables", stream.objectName(), tables.size());
        return Optional.of(point.position());
    }

    /** Sends the schema's description, without its end. Returns false if it is to be replaced by another attempt's. */
    private boolean describe(PgConnection reader, PluginInvoker invoker, WalPosition position, boolean isLastAttempt) {
        invoker.send(new Events.SchemaEvent(position, true, false, SchemaDescriber.notes(source)));
        Consumer<List<String>> output =
                entries -> invoker.send(new Events.SchemaEvent(position, false, false, entries));
        Optional<String> problem = new SchemaDescriber(
                        reader,
                        stream.sourceOptions().selection(),
                        allowsClearDdl || !MaskStore.hasMasks(source, stream.id()),
                        () -> dump(reader))
                .describe(source, output);
        if (problem.isPresent() && isLastAttempt) {
            LOG.warn("could not describe the schema, so a sink's target must get it by hand: {}", problem.get());
            output.accept(List.of(ModelEntries.note(ModelEntries.PROBLEM, Map.of("cause", problem.get()))));
        } else {
            problem.ifPresent(cause -> LOG.info("creating the slot again, to describe the schema: {}", cause));
        }
        return problem.isEmpty() || isLastAttempt;
    }

    /** A stream has no other need of pg_dump, and so goes on without it. A sink then names the objects that it cannot create. */
    private Map<ObjectAddress, String> dump(PgConnection reader) {
        try {
            return PgDump.find(pgBin, endpoint.pinnedTo(source), source.major(), source.major())
                    .definitions(CommandContext.snapshotSessionName(stream.id()), reader);
        } catch (PgtandemException failure) {
            LOG.warn(
                    "the schema's description lacks the definitions of rare kinds of object: {}",
                    failure.problem().message());
            return Map.of();
        }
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
