package org.pgtandem.internal.source;

import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.runtime.FaultPoint;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.source.decode.SlotReader;
import org.pgtandem.internal.source.store.SourceRegistry;

/**
 * Creates what a subscription or a stream needs on the source. {@link SourceCleanup} removes it again.
 *
 * <p>The steps have one order:
 *
 * <ol>
 *   <li>Register the subscriber and install the event triggers. The registration lets {@code drop} find everything
 *       else, even without the target.
 *   <li>Give each table a usable replica identity, because the source refuses updates to a published table that has
 *       none.
 *   <li>Create the publication and add the tables.
 *   <li>Create the slot. That waits for every transaction that wrote before the publication existed, so each change is
 *       either in the slot's snapshot or in its stream.
 * </ol>
 *
 * <p>Nothing may depend on the slot until the caller has stored its position and the publication's version. After a
 * crash before that, the caller starts over: registering can be repeated, and the slot and the publication are
 * replaced. The slot is always dropped before the publication, so it is never older than the publication.
 */
public final class Provisioner {

    private final PgConnection source;
    private final SourceSpec spec;
    private final String destination;
    private final Consumer<FaultPoint> faults;
    private final Publication publication;
    private final Slot slot;

    /**
     * Creates the provisioner for one subscriber.
     *
     * @param destination says where the changes go, for the source's record of the subscriber
     */
    public Provisioner(PgConnection source, SourceSpec spec, String destination, Consumer<FaultPoint> faults) {
        this.source = source;
        this.spec = spec;
        this.destination = destination;
        this.faults = faults;
        this.publication = new Publication(source, spec);
        this.slot = new Slot(source, spec);
    }

    /** Returns the provisioner of a subscription that replicates to a command's target. */
    public static Provisioner of(CommandContext context, PgConnection source, SourceSpec spec) {
        return new Provisioner(source, spec, context.target().toString(), context.faults());
    }

    /** Registers the subscriber, unless it is registered, and installs the event triggers if it captures DDL. */
    public void register() {
        new SourceRegistry(source, spec.id())
                .register(spec.name(), destination, spec.sourceOptions().keyless());
        if (spec.sourceOptions().capturesDdl()) {
            new DdlCapture(source, spec).install();
        }
        faults.accept(FaultPoint.SUBSCRIBER_REGISTERED);
    }

    /**
     * Registers a running subscriber again if its record is gone. The record is stored with SQL's COMMENT, so a tool
     * that strips comments removes it.
     */
    public void registerIfMissing() {
        if (new SourceRegistry(source, spec.id()).find().isEmpty()) {
            register();
            // The triggers logged no DDL for the subscriber while its record was gone. Storing an empty trigger version
            // makes that show as an interruption of DDL capture.
            new DdlCapture(source, spec).acceptInterruption("");
        }
    }

    /**
     * Drops the slot and the publication of any earlier attempt, and publishes tables. Call after {@link #register}.
     *
     * @param choose reads the tables to publish, which must be logged, from the catalog. It is called once the earlier
     *     publication is gone
     */
    public void publish(Supplier<List<PublishedTable>> choose) {
        slot.drop();
        publication.drop();
        List<PublishedTable> tables = choose.get();
        ensureIdentities(tables.stream().map(PublishedTable::table).toList());
        faults.accept(FaultPoint.IDENTITY_SET);
        createPublication(tables);
    }

    /**
     * After a gap, drops the slot and replaces the publication with an empty one. The new publication has a new
     * version, so a target that is restored from an older backup cannot mistake the new slot for its own.
     */
    public void resetAfterGap() {
        slot.drop();
        // The source may have been restored to a time before the subscriber was registered.
        register();
        publication.drop();
        createEmptyPublication();
    }

    /** Creates a publication that has no user table yet. Call after {@link #register}. */
    public void createEmptyPublication() {
        createPublication(List.of());
    }

    /**
     * Publishes, without filters, those of these tables that are logged and not published yet. Call it before the slot
     * is created or while no session writes; at other times use a {@link LivePublisher}.
     */
    public void publishMissing(Collection<Table> tables) {
        Set<Long> published = publication.memberships().keySet();
        List<Table> logged = tables.stream().filter(table -> !table.unlogged()).toList();
        ensureIdentities(logged.stream()
                .filter(table -> !published.contains(table.oid()) || !table.hasUsableIdentity())
                .toList());
        publication.add(logged.stream()
                .filter(table -> !published.contains(table.oid()))
                .map(PublishedTable::whole)
                .toList());
    }

    /**
     * Creates the slot on connections that are closed afterwards, and runs work under its snapshot.
     *
     * @param requireLeader fails if another process has taken over. It is called once the connections are open, because
     *     a new leader cannot terminate connections that did not exist when it took over
     */
    public <T> T withNewSlot(Scope scope, Endpoint endpoint, Runnable requireLeader, Function<SlotSnapshot, T> work) {
        String name = CommandContext.snapshotSessionName(spec.id());
        try (PgConnection replication = SlotReader.connectForCommands(scope, endpoint, name);
                PgConnection reader = scope.open(endpoint, name)) {
            requireLeader.run();
            return work.apply(createSlot(replication, reader, false));
        }
    }

    /**
     * Creates the slot, and begins a transaction under its snapshot on {@code reader}.
     *
     * @param temporary whether the slot ends with the replication connection
     */
    public SlotSnapshot createSlot(PgConnection replication, PgConnection reader, boolean temporary) {
        Slot.Created created =
                temporary ? Slot.createTemporary(replication, spec.objectName()) : slot.create(replication);
        faults.accept(FaultPoint.SLOT_CREATED);
        created.importInto(reader);
        return new SlotSnapshot(created, reader, new Publication(reader, spec));
    }

    /** Creates the slot for a subscriber that copies no rows, and so needs no snapshot. */
    public void createSlotWithoutCopy(Scope scope, Endpoint endpoint) {
        try (PgConnection replication = SlotReader.connectForCommands(
                scope, endpoint, CommandContext.applicationNamePrefix(spec.id()) + "slot")) {
            slot.create(replication);
        }
    }

    private void ensureIdentities(List<Table> tables) {
        FullIdentities identities = new FullIdentities(source, spec.id());
        tables.forEach(table ->
                identities.ensureUsableIdentity(table, spec.sourceOptions().keyless()));
    }

    private void createPublication(List<PublishedTable> tables) {
        publication.create();
        publication.add(tables);
        if (spec.sourceOptions().capturesDdl()) {
            new DdlCapture(source, spec).publishLog();
        }
        faults.accept(FaultPoint.PUBLICATION_CREATED);
    }
}
